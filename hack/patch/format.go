package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// patch is one file of patches/.
type patch struct {
	name   string
	header string
	files  map[string]fileDiff // by path under .build
}

type fileDiff struct {
	version string // of the module that the line numbers refer to
	edits   []edit
}

// edit replaces the lines removed, which begin at index start of the untouched file.
type edit struct {
	start          int
	context        *string // the line before start
	removed, added []string
}

var hunkHeader = regexp.MustCompile(`^@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@`)

func parsePatch(name, text string) (patch, error) {
	p := patch{name: name, files: map[string]fileDiff{}}
	lines, path := splitLines(text), ""
	for i := 0; i < len(lines); i++ {
		switch line := lines[i]; {
		case strings.HasPrefix(line, "--- "):
			var version string
			path, version, _ = strings.Cut(strings.TrimPrefix(line, "--- a/"), "\t")
			p.files[path] = fileDiff{version: version}
			i++ // the +++ line repeats the path
		case path == "":
			p.header += line + "\n"
		default:
			e, length, err := parseHunk(lines[i:])
			if err != nil {
				return p, fmt.Errorf("%s, line %d: %w", name, i+1, err)
			}
			diff := p.files[path]
			diff.edits = append(diff.edits, e)
			p.files[path] = diff
			i += length - 1
		}
	}
	return p, nil
}

func parseHunk(lines []string) (e edit, length int, err error) {
	m := hunkHeader.FindStringSubmatch(lines[0])
	if m == nil {
		return e, 0, fmt.Errorf("expected a hunk header, found %q", lines[0])
	}
	first, before, after := number(m[1]), number(m[2]), number(m[3])
	e.start = first
	if before > 0 {
		e.start--
	}
	for length = 1; before > 0 || after > 0; length++ {
		if length == len(lines) {
			return e, 0, fmt.Errorf("hunk %q is cut off", lines[0])
		}
		switch line := lines[length]; {
		case strings.HasPrefix(line, "+"):
			e.added = append(e.added, line[1:])
			after--
		case strings.HasPrefix(line, "-"):
			e.removed = append(e.removed, line[1:])
			before--
		case length == 1:
			context := strings.TrimPrefix(line, " ")
			e.context = &context
			e.start++
			before--
			after--
		default:
			return e, 0, fmt.Errorf("hunk %q has more than its one leading line of context", lines[0])
		}
	}
	return e, length, nil
}

// number reads a count of a hunk header, where an omitted one means 1.
func number(digits string) int {
	if n, err := strconv.Atoi(digits); err == nil {
		return n
	}
	return 1
}

func (p patch) String() string {
	var b strings.Builder
	b.WriteString(p.header)
	for _, path := range sortedKeys(p.files) {
		diff, shift := p.files[path], 0
		fmt.Fprintf(&b, "--- a/%s\t%s\n+++ b/%s\n", path, diff.version, path)
		for _, e := range diff.edits {
			var context []string
			if e.context != nil {
				context = []string{*e.context}
			}
			start := e.start - len(context)
			fmt.Fprintf(&b, "@@ -%s +%s @@\n",
				lineRange(start, len(context)+len(e.removed)), lineRange(start+shift, len(context)+len(e.added)))
			writeLines(&b, " ", context)
			writeLines(&b, "-", e.removed)
			writeLines(&b, "+", e.added)
			shift += len(e.added) - len(e.removed)
		}
	}
	return b.String()
}

func lineRange(start, count int) string {
	if count > 0 {
		start++
	}
	return fmt.Sprintf("%d,%d", start, count)
}

func writeLines(b *strings.Builder, prefix string, lines []string) {
	for _, line := range lines {
		b.WriteString(prefix + line + "\n")
	}
}

func splitLines(text string) []string {
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
