package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
)

var showPage = step{
	title: "Find the Cluster access page",
	run: func(ctx context.Context, d *demo) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.pageURL(), nil)
		if err != nil {
			return err
		}
		request.Header.Set("Accept", "text/html")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		if body, _ := io.ReadAll(response.Body); !strings.Contains(string(body), "<script") {
			return fmt.Errorf("%s answered %s, with no page", d.pageURL(), response.Status)
		}
		d.say("Every cluster's state and diagnosis, in a browser: %s", d.pageURL())
		return nil
	},
}

func (d *demo) pageURL() string { return d.argo.URL + "/cluster-access" }
