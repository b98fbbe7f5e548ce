package page

import (
	"io/fs"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

func TestIndexGivesWayToTheStockUI(t *testing.T) {
	ui := fstest.MapFS{"index.html": {Data: []byte("stock")}}
	got, err := Index(ui.ReadFile("index.html"))
	require.NoError(t, err)
	require.Equal(t, "stock", string(got))

	got, err = Index(fstest.MapFS{}.ReadFile("index.html"))
	require.NoError(t, err)
	require.Contains(t, string(got), "cluster-access.js")

	_, err = Index(nil, fs.ErrPermission)
	require.ErrorIs(t, err, fs.ErrPermission)
}
