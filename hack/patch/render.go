package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// line is a line of a patched file and where it came from.
type line struct {
	text  string
	index int    // in the untouched file; for an inserted line, of the line that follows it there
	patch string // empty for upstream's own lines
}

// render applies every patch's edits of one file. A hunk applies at its exact line or not at all:
// with a single line of context, searching for it nearby would put calls in wrong places.
func render(path, version string, original []string, patches []patch) ([]line, error) {
	type ownedEdit struct {
		edit
		patch string
	}
	var edits []ownedEdit
	for _, p := range patches {
		diff, ok := p.files[path]
		if ok && diff.version != version {
			return nil, fmt.Errorf("%s does not apply: it is for %s of %s, and go.mod requires %s. Run `make rebase-patches`",
				p.name, diff.version, path, version)
		}
		for _, e := range diff.edits {
			if !e.matches(original) {
				return nil, fmt.Errorf("%s does not apply: line %d of %s is not what the patch expects", p.name, e.start+1, path)
			}
			edits = append(edits, ownedEdit{e, p.name})
		}
	}
	slices.SortStableFunc(edits, func(a, b ownedEdit) int {
		return cmp.Or(a.start-b.start, len(a.removed)-len(b.removed))
	})

	var out []line
	next, previous := 0, ""
	copyUpTo := func(end int) {
		for ; next < end; next++ {
			out = append(out, line{text: original[next], index: next})
		}
	}
	for _, e := range edits {
		if e.start < next {
			return nil, fmt.Errorf("%s does not apply: %s also changes line %d of %s", e.patch, previous, e.start+1, path)
		}
		copyUpTo(e.start)
		for _, text := range e.added {
			out = append(out, line{text: text, index: e.start, patch: e.patch})
		}
		next, previous = e.start+len(e.removed), e.patch
	}
	copyUpTo(len(original))
	return out, nil
}

func (e edit) matches(original []string) bool {
	end := e.start + len(e.removed)
	if end > len(original) || !slices.Equal(original[e.start:end], e.removed) {
		return false
	}
	return e.context == nil || e.start > 0 && original[e.start-1] == *e.context
}

func joinLines(lines []line) string {
	var b strings.Builder
	for _, l := range lines {
		b.WriteString(l.text + "\n")
	}
	return b.String()
}
