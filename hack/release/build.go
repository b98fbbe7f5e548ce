package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// upstreamUI is the package whose dist/app Argo CD embeds and serves.
const upstreamUI = ".build/argo-cd/ui"

type platform struct{ os, arch string }

func (p platform) String() string { return p.os + "/" + p.arch }

var platformForm = regexp.MustCompile(`^(linux|darwin|windows)/([a-z0-9]+)$`)

func parsePlatforms(list string) ([]platform, error) {
	var platforms []platform
	for name := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
		parts := platformForm.FindStringSubmatch(strings.ToLower(name))
		if parts == nil {
			return nil, fmt.Errorf("%q is no platform: write linux, darwin or windows, a slash and an architecture, as in linux/arm64", name)
		}
		if p := (platform{parts[1], parts[2]}); !slices.Contains(platforms, p) {
			platforms = append(platforms, p)
		}
	}
	if len(platforms) == 0 {
		return nil, fmt.Errorf("the list of platforms is empty: name one, such as linux/amd64")
	}
	return platforms, nil
}

type builder struct{ ldflags, uiFrom string }

func (b builder) build(p platform, output string) error {
	args := []string{"hack/build-with-progress.sh", output, "./cmd/argocd", "-ldflags", b.ldflags}
	if b.uiFrom != "" {
		dir, err := os.MkdirTemp("", "ui")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		overlay, err := writeUIOverlay(b.uiFrom, dir)
		if err != nil {
			return err
		}
		args = append(args, "-overlay", overlay)
	}
	cmd := exec.Command("sh", args...)
	cmd.Env = append(os.Environ(), "GOOS="+p.os, "GOARCH="+p.arch)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("building for %s: %w", p, err)
	}
	return nil
}

// writeUIOverlay shows the compiler the UI of a binary as if it were in upstream's tree. The tree
// itself stays as it is, so that the next plain build does not pick the UI up.
func writeUIOverlay(binary, dir string) (string, error) {
	files, err := readUI(binary, "dist/app/")
	if err != nil {
		return "", err
	}
	replace := map[string]string{}
	for name, content := range files {
		stored := filepath.Join(dir, fmt.Sprint(len(replace)))
		if err := os.WriteFile(stored, content, 0o600); err != nil {
			return "", err
		}
		replace[filepath.Join(upstreamUI, name)] = stored
	}
	fmt.Printf("Embedding the %d files of the web UI in %s\n", len(files), binary)
	encoded, err := json.Marshal(map[string]any{"Replace": replace})
	if err != nil {
		return "", err
	}
	overlay := filepath.Join(dir, "overlay.json")
	return overlay, os.WriteFile(overlay, encoded, 0o600)
}
