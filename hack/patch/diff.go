package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// diffText returns the edits that turn one text into another.
func diffText(before, after string) ([]edit, error) {
	dir, err := os.MkdirTemp("", "patch")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	err = errors.Join(writeFile(filepath.Join(dir, "before"), before), writeFile(filepath.Join(dir, "after"), after))
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("git", "diff", "--no-index", "--no-ext-diff", "--no-color", "--minimal", "--inter-hunk-context=0",
		"--src-prefix=a/", "--dst-prefix=b/", "-U0", "before", "after")
	cmd.Dir = dir
	out, err := cmd.Output()
	if err != nil && len(out) == 0 { // status 1 only says that the texts differ
		return nil, fmt.Errorf("git diff: %w", err)
	}
	p, err := parsePatch("git diff", string(out))
	return p.files["before"].edits, err
}
