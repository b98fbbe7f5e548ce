package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// The outcomes of a test, as test2json names them.
const (
	passed  = "pass"
	failed  = "fail"
	skipped = "skip"
)

// outcomes holds the outcome of each test and subtest of a package.
type outcomes map[string]string

func (o outcomes) String() string {
	counts := map[string]int{}
	for _, outcome := range o {
		counts[outcome]++
	}
	return fmt.Sprintf("%d / %d", counts[passed], counts[failed])
}

func isWithin(test, parent string) bool { return strings.HasPrefix(test+"/", parent+"/") }

// regressions lists the innermost tests that passed before and do not now. A subtest that is merely
// absent does not count, since some have random names.
func regressions(before, after outcomes) []string {
	var broken []string
	for test, was := range before {
		if now, ran := after[test]; was == passed && now != passed && (ran || !strings.Contains(test, "/")) {
			broken = append(broken, test)
		}
	}
	slices.Sort(broken)
	return slices.DeleteFunc(slices.Clone(broken), func(parent string) bool {
		return slices.ContainsFunc(broken, func(test string) bool { return test != parent && isWithin(test, parent) })
	})
}

// judge returns the broken tests that have no stated reason, and the reasons that cover no test.
func judge(broken []string, reasons map[string]string) (unmeant, stale []string) {
	unmeant = slices.Clone(broken)
	for listed := range reasons {
		covered := func(test string) bool { return isWithin(test, listed) }
		if !slices.ContainsFunc(broken, covered) {
			stale = append(stale, listed)
		}
		unmeant = slices.DeleteFunc(unmeant, covered)
	}
	slices.Sort(stale)
	return unmeant, stale
}

func topLevel(tests []string) []string {
	var parents []string
	for _, test := range tests {
		if parent, _, _ := strings.Cut(test, "/"); !slices.Contains(parents, parent) {
			parents = append(parents, parent)
		}
	}
	return parents
}

// readIntended returns, by package and test, why the patches are meant to break that test.
func readIntended(path string) (map[string]map[string]string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var intended map[string]map[string]string
	if err := yaml.UnmarshalStrict(text, &intended); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for name, reasons := range intended {
		for test, reason := range reasons {
			if strings.TrimSpace(reason) == "" {
				return nil, fmt.Errorf("%s: say why %s of %s changes", path, test, name)
			}
		}
	}
	return intended, nil
}
