package cloud_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud"
)

var clouds *cloud.Cloud

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	dir, err := os.MkdirTemp("", "cloud-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if clouds, err = cloud.Start(dir); err != nil {
		return err
	}
	cloud.ScrubProcess(clouds.Env())
	m.Run()
	return clouds.Close()
}

// becomePod returns a function that takes the results of an identity helper.
func becomePod(t *testing.T) func([]string, error) []string {
	return func(env []string, err error) []string {
		t.Helper()
		require.NoError(t, err)
		cloud.Setenv(t, env)
		return env
	}
}

func authenticate(t *testing.T, provider, cluster, token string) (string, []string, error) {
	return clouds.Authenticate(t.Context(), cloud.ClusterRef{Provider: provider, Name: cluster}, token)
}

type reply struct {
	status int
	header http.Header
	body   string
}

func newRequest(t *testing.T, method, url, token, body string) *http.Request {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	require.NoError(t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return request
}

func send(t *testing.T, request *http.Request) reply {
	t.Helper()
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(t, errors.Join(err, response.Body.Close()))
	return reply{response.StatusCode, response.Header, string(body)}
}

func get(t *testing.T, url, token string) reply {
	t.Helper()
	return send(t, newRequest(t, http.MethodGet, url, token, ""))
}
