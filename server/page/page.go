// Package page serves the Cluster access page: as an extension of Argo CD's UI, or alone in a build
// that does not have that UI. The scripts hold no data. They get it from the API, as the user.
package page

import (
	_ "embed" // hack/page writes the bundle during `make patched`
	"errors"
	"io"
	"io/fs"
	"net/http"
)

var (
	//go:embed bundle/extension.js
	extension string
	//go:embed bundle/standalone.js
	standalone string
	//go:embed index.html
	index string
)

// WriteExtension starts extensions.js with the page. The operator's own extensions follow it.
func WriteExtension(w io.Writer) {
	_, _ = io.WriteString(w, extension)
}

// Index takes the result of reading the stock UI's index.html, and supplies ours if there is none.
func Index(stock []byte, err error) ([]byte, error) {
	if errors.Is(err, fs.ErrNotExist) {
		return []byte(index), nil
	}
	return stock, err
}

// Route serves the script that our index.html loads.
func Route(mux *http.ServeMux) {
	mux.HandleFunc("/cluster-access.js", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/javascript")
		w.Header().Set("Cache-Control", "no-cache")
		_, _ = io.WriteString(w, standalone)
	})
}
