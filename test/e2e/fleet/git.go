package fleet

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// Git is a repository with one branch. Parallel tests share it by using different directories.
type Git struct {
	// URL is the repository's address for the repo server.
	URL string

	dir string
	env []string
	mu  sync.Mutex
}

func (f *Fleet) startGit(context.Context) error {
	home := filepath.Join(f.Dir, "git")
	env, err := f.Environment(home)
	if err != nil {
		return err
	}
	dir := filepath.Join(home, "apps")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	f.Git = &Git{URL: "file://" + dir, dir: dir, env: env}
	if _, err := f.Git.run("init"); err != nil {
		return err
	}
	_, err = f.Git.Commit(nil)
	return err
}

// Commit writes the files, given by path, and returns the new revision. Empty content removes a file.
func (g *Git) Commit(files map[string]string) (string, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for path, content := range files {
		if !filepath.IsLocal(path) {
			return "", fmt.Errorf("path %q is outside the repository", path)
		}
		var err error
		if content == "" {
			err = os.Remove(filepath.Join(g.dir, path))
		} else {
			err = writeFile(filepath.Join(g.dir, path), []byte(content))
		}
		if err != nil {
			return "", err
		}
	}
	if _, err := g.run("add", "--all"); err != nil {
		return "", err
	}
	if _, err := g.run("commit", "--allow-empty", "--message=Update the apps"); err != nil {
		return "", err
	}
	return g.run("rev-parse", "HEAD")
}

func (g *Git) run(args ...string) (string, error) {
	settings := []string{
		"-c", "user.name=fleet", "-c", "user.email=fleet@example.com", "-c", "init.defaultBranch=main",
		"-c", "gc.auto=0", "-c", "maintenance.auto=false", // these would outlive the command
	}
	cmd := exec.Command("git", append(settings, args...)...)
	cmd.Dir, cmd.Env = g.dir, g.env
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, output)
	}
	return strings.TrimSpace(string(output)), nil
}
