package policy_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/entry"
	"github.com/argocd-keyless/argocd-keyless/pkg/gcp"
	"github.com/argocd-keyless/argocd-keyless/pkg/policy"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/cloudtest"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/google"
)

var clouds *cloud.Cloud

func TestMain(m *testing.M) { cloudtest.Main(m, &clouds) }

const (
	allowTeam = `{strict: true, rules: [{projects: team-a, providers: [gcp, static], servers: "127.0.0.1:*", podIdentity: true, insecure: true}]}`
	allowNone = "strict: true"
)

var withGoogle = entry.Additions{GCPAuthConfig: &gcp.Config{}}

// enforce guards the process with a policy, and returns a function that replaces its text.
func enforce(t *testing.T, text string) (replace func(string)) {
	var current atomic.Value
	current.Store(text)
	guard := policy.NewGuard()
	guard.Follow(t.Context(), func() (string, error) { return current.Load().(string), nil })
	entry.SetGuard(guard)
	t.Cleanup(func() { entry.SetGuard(nil) })
	return func(text string) { current.Store(text) }
}

// newTenantServer counts its requests, and keeps those for /watch open.
func newTenantServer(t *testing.T) (url string, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.URL.Path == "/watch" {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

func configure(cluster entry.Cluster) (*rest.Config, error) {
	config := &rest.Config{Host: cluster.Server, BearerToken: "stored", TLSClientConfig: rest.TLSClientConfig{Insecure: true}}
	return config, cluster.Configure(config)
}

func open(t *testing.T, cluster entry.Cluster) func(ctx context.Context, path string) (io.Reader, error) {
	config, err := configure(cluster)
	require.NoError(t, err)
	if config.AuthProvider != nil {
		config.WrapTransport = nil // as after a round trip through a kubeconfig
	}
	client, err := rest.HTTPClientFor(config)
	require.NoError(t, err)
	return func(ctx context.Context, path string) (io.Reader, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, cluster.Server+path, nil)
		require.NoError(t, err)
		response, err := client.Do(request)
		if err != nil {
			return nil, err
		}
		t.Cleanup(func() { _ = response.Body.Close() })
		return response.Body, nil
	}
}

func TestATightenedPolicyStopsOpenClients(t *testing.T) {
	for name, additions := range map[string]entry.Additions{"native": withGoogle, "static": {}} {
		t.Run(name, func(t *testing.T) {
			cloudtest.Become(clouds.Google.WorkloadIdentity(google.Email("hub", cloudtest.Name("pod"))))(t)
			replace := enforce(t, allowTeam)
			url, requests := newTenantServer(t)
			tenant := open(t, entry.Cluster{Server: url, Project: "team-a", Additions: additions})
			admin := open(t, entry.Cluster{Server: url, Additions: additions})
			watch, err := tenant(t.Context(), "/watch")
			require.NoError(t, err)
			tenantSession, end := policy.Revocable(t.Context())
			defer end()
			adminSession, end := policy.Revocable(t.Context())
			defer end()
			_, err = tenant(tenantSession, "/")
			require.NoError(t, err)
			_, err = admin(adminSession, "/watch")
			require.NoError(t, err)

			replace(allowNone)
			_, err = io.ReadAll(watch)
			assert.Equal(t, diagnosis.PolicyDenied, reasonOf(err), "%v", err)
			<-tenantSession.Done()
			assert.Equal(t, diagnosis.PolicyDenied, reasonOf(context.Cause(tenantSession)))
			_, err = tenant(t.Context(), "/")
			assert.Equal(t, diagnosis.PolicyDenied, reasonOf(err), "%v", err)
			assert.EqualValues(t, 3, requests.Load())

			replace(allowTeam)
			open(t, entry.Cluster{Server: url})
			assert.NoError(t, adminSession.Err())
			_, err = tenant(t.Context(), "/")
			assert.NoError(t, err, "the same client works again")
		})
	}
}

func TestARefusalComesBeforeTheToken(t *testing.T) {
	account := google.Email("hub", cloudtest.Name("pod"))
	cloudtest.Become(clouds.Google.WorkloadIdentity(account))(t)
	replace := enforce(t, allowTeam)
	url, requests := newTenantServer(t)
	cluster := entry.Cluster{Server: url, Project: "team-a", Additions: withGoogle}
	unused := open(t, cluster)
	replace(allowNone)
	_, err := configure(cluster)
	assert.Equal(t, diagnosis.PolicyDenied, reasonOf(err))
	_, err = unused(t.Context(), "/")
	assert.Equal(t, diagnosis.PolicyDenied, reasonOf(err))
	assert.Empty(t, clouds.Google.Calls(account))
	assert.Zero(t, requests.Load())
}

func TestAServerThatRBACTakesForAProjectsIsThatProjects(t *testing.T) {
	enforce(t, "")
	for _, server := range []string{"team-a/", "team-a/?x"} {
		_, err := configure(entry.Cluster{Server: server, Additions: withGoogle})
		assert.ErrorContains(t, err, `project "team-a" may not use gcpAuthConfig`)
	}
}

func TestClosedUntilThePolicyIsKnown(t *testing.T) {
	guard := policy.NewGuard()
	assert.ErrorContains(t, guard.Check(use("")), "has not read argocd-cm")
	assert.Equal(t, diagnosis.PolicyInvalid, reasonOf(guard.Check(use(podGoogle, ofAdmin))))

	var readable atomic.Bool
	guard.Follow(t.Context(), func() (string, error) {
		if readable.Load() {
			return allowNone, nil
		}
		return "", errors.New("not found")
	})
	assert.ErrorContains(t, guard.Check(use(podGoogle, ofAdmin)), "argocd-cm cannot be read: not found")
	for _, state := range []bool{true, false} {
		readable.Store(state)
		assert.NoError(t, guard.Check(use(podGoogle, ofAdmin)))
		assert.Equal(t, diagnosis.PolicyDenied, reasonOf(guard.Check(use(""))), "the last policy stays when argocd-cm goes")
	}
}
