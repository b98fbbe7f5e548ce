package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// copySource leaves node_modules behind.
func copySource(t *testing.T) string {
	t.Helper()
	source := filepath.Join(t.TempDir(), "src")
	require.NoError(t, os.CopyFS(source, os.DirFS("../../ui-patches/src")))
	return source
}

func TestBundlesWithoutNodeOrItsPackages(t *testing.T) {
	t.Setenv("PATH", "")
	output := t.TempDir()
	require.NoError(t, bundleAll(copySource(t), output))

	extension, err := os.ReadFile(filepath.Join(output, "extension.js"))
	require.NoError(t, err)
	require.Contains(t, string(extension), "window.React")
	standalone, err := os.ReadFile(filepath.Join(output, "standalone.js"))
	require.NoError(t, err)
	require.Contains(t, string(standalone), "Diagnose now")
	require.NotContains(t, string(standalone), "window.React")
}

func TestRefusesAPartOfReactThatTheRuntimeLacks(t *testing.T) {
	source := copySource(t)
	code := "import * as React from 'react'; console.log(React.useContext);"
	require.NoError(t, os.WriteFile(filepath.Join(source, "standalone/main.tsx"), []byte(code), 0o600))
	require.ErrorContains(t, bundleAll(source, t.TempDir()), "useContext")
}
