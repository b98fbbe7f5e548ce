package policy

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

const (
	maxBytes = 256 << 10
	// maxPatterns bounds what YAML aliases can multiply a small text into.
	maxPatterns = 50_000

	strictKey key = "strict"
	forbidKey key = "forbidPodIdentity"
	rulesKey  key = "rules"
	nameKey   key = "name"
)

// Parse always returns a Policy. If the text cannot be used, it is one that has a Problem and denies
// whatever the text was meant to govern.
func Parse(text string) *Policy {
	var r reader
	if err := r.readText(text); err != nil {
		return broken(text, err, r.unknownSetting)
	}
	return &r.policy
}

var (
	comment      = regexp.MustCompile(`(?m)(^|\s)#.*$`)
	switchedOff  = regexp.MustCompile(`(?i)\w+["']?\s*:\s*["']?(false|no|off)\b`)
	saysStrict   = regexp.MustCompile(`(?i)\bstrict`)
	saysForbid   = regexp.MustCompile(`(?i)\bforbid`)
	saysForAdmin = regexp.MustCompile(`(?i)\badmin[_-]?owned|\badmin\w*["']?\s*:`)
)

// broken goes by the words in the text, not by the last good policy, so that a process which has
// just started agrees with the others. An unknown setting could be a misspelt strict.
func broken(text string, problem error, unknownSetting bool) *Policy {
	text = switchedOff.ReplaceAllString(comment.ReplaceAllString(text, ""), "")
	forbid := saysForbid.MatchString(text)
	return &Policy{
		problem: problem, strict: unknownSetting || forbid || saysStrict.MatchString(text),
		forbidPodIdentity: forbid, governsAdmins: saysForAdmin.MatchString(text),
	}
}

type reader struct {
	policy         Policy
	patterns       int
	unknownSetting bool
}

func (r *reader) readText(text string) error {
	if len(text) > maxBytes {
		return fmt.Errorf("it is over the limit of %d KiB", maxBytes>>10)
	}
	var document, another yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	if err := decoder.Decode(&another); !errors.Is(err, io.EOF) && (err != nil || !isNull(another.Content[0])) {
		return errors.New("it has more than one YAML document")
	}
	settings, err := members(document.Content[0], "the policy", []key{strictKey, forbidKey, rulesKey})
	if err != nil {
		r.unknownSetting = true
		return err
	}
	return r.readSettings(settings)
}

func (r *reader) readSettings(settings map[key]*yaml.Node) (err error) {
	p := &r.policy
	if p.strict, err = readSwitch(strictKey, settings[strictKey]); err != nil {
		return err
	}
	if p.forbidPodIdentity, err = readSwitch(forbidKey, settings[forbidKey]); err != nil {
		return err
	}
	if p.forbidPodIdentity && !p.strict {
		return at(settings[forbidKey], "%s needs strict: true", forbidKey)
	}
	for i, node := range items(settings[rulesKey]) {
		read, err := r.readRule(node, i+1)
		if err != nil {
			return err
		}
		p.rules = append(p.rules, read)
		p.governsAdmins = p.governsAdmins || read.allowed[adminOwned] != nil
	}
	return nil
}

func (r *reader) readRule(node *yaml.Node, number int) (rule, error) {
	read := rule{label: "number " + strconv.Itoa(number), allowed: map[key][]pattern{}}
	keys := slices.Sorted(maps.Keys(ruleKeys))
	fields, err := members(node, "a rule", append(keys, nameKey))
	if err != nil {
		return read, err
	}
	if name := fields[nameKey]; !isNull(name) {
		read.label = strconv.Quote(name.Value)
	}
	for _, k := range keys {
		if read.allowed[k], err = r.readPatterns(k, fields[k]); err != nil {
			return read, err
		}
	}
	switch {
	case read.allowed[projects] == nil && read.allowed[adminOwned] == nil:
		return read, at(node, "the rule is for nobody: give it projects, or adminOwned: true")
	case read.allowed[providers] == nil:
		return read, at(node, "the rule allows nothing: give it providers")
	}
	return read, nil
}

func (r *reader) readPatterns(k key, node *yaml.Node) ([]pattern, error) {
	compile := ruleKeys[k]
	if compile == nil {
		if on, err := readSwitch(k, node); !on {
			return nil, err
		}
		return []pattern{matchAny}, nil
	}
	var patterns []pattern
	for _, item := range items(node) {
		text := strings.TrimSpace(item.Value)
		if r.patterns++; r.patterns > maxPatterns {
			return nil, fmt.Errorf("its lists are over the limit of %d entries", maxPatterns)
		}
		if item.Kind != yaml.ScalarNode || isNull(item) || text == "" || len(text) > 2048 {
			return nil, at(item, "each entry of %s must be text of 1 to 2048 characters", k)
		}
		compiled, err := compile(text)
		if text == everything && k != awsProfiles {
			compiled = matchAny
		} else if err != nil {
			return nil, at(item, "an entry of %s %v", k, err)
		}
		patterns = append(patterns, compiled)
	}
	return patterns, nil
}
