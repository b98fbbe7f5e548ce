package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// makeWithoutNode runs make in the checkout, with only what the Makefile itself needs on PATH.
func makeWithoutNode(t *testing.T, args ...string) (string, error) {
	t.Helper()
	bin := t.TempDir()
	for _, name := range []string{"awk", "echo"} {
		path, err := exec.LookPath(name)
		require.NoError(t, err)
		require.NoError(t, os.Symlink(path, filepath.Join(bin, name)))
	}
	command := exec.CommandContext(t.Context(), "make", args...)
	command.Dir, command.Env = "../..", []string{"PATH=" + bin}
	output, err := command.CombinedOutput()
	return string(output), err
}

func TestBuildBundlesThePageAndCallsNoNode(t *testing.T) {
	commands, err := makeWithoutNode(t, "--dry-run", "build")
	require.NoError(t, err, commands)
	require.Contains(t, commands, "go run ./hack/page")
	require.NotRegexp(t, `\b(node|npm|npx)\b`, commands)
}

func TestSkippingTheBrowserTestsIsSaidAndFailsInCI(t *testing.T) {
	commands, err := makeWithoutNode(t, "--dry-run", "test")
	require.NoError(t, err, commands)
	require.Contains(t, commands, "SKIPPING the browser tests")

	output, err := makeWithoutNode(t, "page-test-tools")
	require.NoError(t, err, output)
	output, err = makeWithoutNode(t, "page-test-tools", "CI=true")
	require.Error(t, err)
	require.Contains(t, output, "need node, npm and chromium")
}
