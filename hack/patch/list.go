package main

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

const (
	listPage = "docs/patches.md"
	listHead = "| Patch | Purpose | Drop when |\n|---|---|---|\n"
)

var (
	headerFields = regexp.MustCompile(`^Purpose: (.+?) Upstream: .+? Drop when: (.+)$`)
	listTable    = regexp.MustCompile(regexp.QuoteMeta(listHead) + `(?:\|.*\n)*`)
)

// listedPage returns the page with its table of patches made anew from their headers.
func (w workspace) listedPage() (string, error) {
	patches, err := w.readPatches()
	if err != nil {
		return "", err
	}
	table := listHead
	for _, p := range patches {
		header := strings.NewReplacer("|", `\|`, "<", `\<`).Replace(strings.Join(strings.Fields(p.header), " "))
		fields := headerFields.FindStringSubmatch(header)
		if fields == nil || p.header == headerTemplate {
			return "", fmt.Errorf("patches/%s must open with Purpose:, Upstream: and Drop when:, each filled in", p.name)
		}
		table += fmt.Sprintf("| [%s](../patches/%s) | %s | %s |\n", strings.TrimSuffix(p.name, ".patch"), p.name, fields[1], fields[2])
	}
	page, err := os.ReadFile(w.path(listPage))
	if err != nil {
		return "", err
	}
	if !listTable.Match(page) {
		return "", fmt.Errorf("%s has no table that starts with\n%s", listPage, listHead)
	}
	return listTable.ReplaceAllLiteralString(string(page), table), nil
}

func (w workspace) list() error {
	page, err := w.listedPage()
	if err != nil {
		return err
	}
	return writeFile(w.path(listPage), page)
}
