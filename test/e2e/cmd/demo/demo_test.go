//go:build linux

package main

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const asDemo = "KEYLESS_RUN_AS_DEMO"

// The test binary doubles as the demo, which saves linking it once more.
func TestMain(m *testing.M) {
	if os.Getenv(asDemo) != "" {
		main()
		return
	}
	m.Run()
}

type runningDemo struct {
	*exec.Cmd
	tmp    string
	lines  *bufio.Scanner
	output strings.Builder
}

func startDemo(t *testing.T, args ...string) *runningDemo {
	t.Helper()
	// Not t.TempDir, whose name is too long for the repo server's socket.
	tmp, err := os.MkdirTemp("", "demo-")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(tmp)) })

	d := &runningDemo{Cmd: exec.CommandContext(t.Context(), os.Args[0], args...), tmp: tmp}
	d.Env = append(os.Environ(), asDemo+"=1", "TMPDIR="+tmp)
	output, err := d.StdoutPipe()
	require.NoError(t, err)
	d.Stderr, d.lines = d.Stdout, bufio.NewScanner(output)
	require.NoError(t, d.Start())
	return d
}

// readUntil reports whether a line with the text came before the output's end.
func (d *runningDemo) readUntil(text string) bool {
	for d.lines.Scan() {
		d.output.WriteString(d.lines.Text() + "\n")
		if strings.Contains(d.lines.Text(), text) {
			return true
		}
	}
	return false
}

// children lists the processes that work in the demo's folder, as all of the fleet's do.
func (d *runningDemo) children() (found []string) {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range links {
		if dir, _ := os.Readlink(link); strings.HasPrefix(dir, d.tmp) {
			found = append(found, filepath.Dir(link))
		}
	}
	return found
}

func (d *runningDemo) requireGone(t *testing.T, exitCode int) {
	t.Helper()
	for d.readUntil("") {
		continue
	}
	_ = d.Wait() // the exit code is checked instead
	require.Equal(t, exitCode, d.ProcessState.ExitCode(), d.output.String())
	assert.Empty(t, d.children())
	left, err := os.ReadDir(d.tmp)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestDemoPassesAndLeavesNothing(t *testing.T) {
	d := startDemo(t, "--exit")
	require.True(t, d.readUntil("API servers are ready"), d.output.String())
	require.NoError(t, d.Process.Signal(syscall.SIGPIPE), "as a write to a closed socket does")
	require.True(t, d.readUntil("All steps passed"), d.output.String())
	d.requireGone(t, 0)
}

func TestInterruptedDemoLeavesNothing(t *testing.T) {
	d := startDemo(t)
	require.True(t, d.readUntil("API servers are ready"), d.output.String())
	require.NotEmpty(t, d.children())
	require.NoError(t, d.Process.Signal(syscall.SIGINT))
	d.requireGone(t, 1)
}
