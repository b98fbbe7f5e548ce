package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestThePageListsEveryPatch(t *testing.T) {
	w := workspace{root: "../.."}
	page, err := w.listedPage()
	require.NoError(t, err)
	require.Equal(t, page, read(t, w.path(listPage)), "run `make patch-list`")
}

func TestListFollowsTheHeaders(t *testing.T) {
	w := newWorkspace(t)
	require.NoError(t, writeFile(w.path(listPage), "Before\n\n"+listHead+"| dropped | x | y |\n\nAfter\n"))
	replace(t, w.path(".build/m/f.go"), "one\n", "one\nfirst\n")
	require.NoError(t, w.save("0001-a", nil))
	require.ErrorContains(t, w.list(), "0001-a.patch must open with")

	replace(t, w.path("patches/0001-a.patch"), headerTemplate, "Purpose: Do a|b\n  twice.\nUpstream: does not.\nDrop when: it does.\n\n")
	require.NoError(t, w.list())
	require.Equal(t, "Before\n\n"+listHead+`| [0001-a](../patches/0001-a.patch) | Do a\|b twice. | it does. |`+"\n\nAfter\n", read(t, w.path(listPage)))
}
