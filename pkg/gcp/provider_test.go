package gcp_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/gcp"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/cloudtest"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/google"
)

func TestEverySourceOfDefaultCredentials(t *testing.T) {
	bound, keyed, federated, pod := newAccount(), newAccount(), newAccount(), cloudtest.Name("pod")
	subject := "system:serviceaccount:argocd:" + pod
	for name, test := range map[string]struct {
		become func(*testing.T)
		user   string
	}{
		"Workload Identity":          {cloudtest.Become(clouds.Google.WorkloadIdentity(bound)), bound},
		"no annotation":              {cloudtest.Become(clouds.Google.UnboundPod("argocd", pod)), google.WorkloadPrincipal("argocd", pod)},
		"key file":                   {cloudtest.Become(clouds.Google.KeyFile(keyed)), keyed},
		"federation":                 {cloudtest.Become(clouds.Google.Federated(subject, "")), google.FederatedPrincipal(google.Provider, subject)},
		"federation with an account": {cloudtest.Become(clouds.Google.Federated(subject, federated)), federated},
	} {
		t.Run(name, func(t *testing.T) {
			test.become(t)
			p := newProcess()
			assert.Equal(t, test.user, p.user(t, gcp.Config{}), "an account's address takes both scopes")

			target := newAccount(test.user)
			assert.Equal(t, target, p.user(t, gcp.Config{ImpersonateServiceAccount: target}))
		})
	}
}

func TestGcloudsFileComesAfterTheVariableAndBeforeTheMetadataServer(t *testing.T) {
	p, bound, gcloud, named := newProcess(), becomeWorkload(t), newAccount(), newAccount()
	t.Setenv("HOME", t.TempDir())
	assert.Equal(t, bound, p.user(t, gcp.Config{}))

	folder := filepath.Join(os.Getenv("HOME"), ".config", "gcloud")
	require.NoError(t, os.MkdirAll(folder, 0o700))
	writeKey(t, filepath.Join(folder, "application_default_credentials.json"), gcloud)
	assert.Equal(t, gcloud, p.user(t, gcp.Config{}))

	cloudtest.Become(clouds.Google.KeyFile(named))(t)
	assert.Equal(t, named, p.user(t, gcp.Config{}))
}

func writeKey(t *testing.T, path, account string) {
	t.Helper()
	env, err := clouds.Google.KeyFile(account)
	require.NoError(t, err)
	key, err := os.ReadFile(cloud.Getenv(env, credentialsVariable))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, key, 0o600))
}

func TestKeyFileThatAppearsOrChangesIsNoticed(t *testing.T) {
	p, path := newProcess(), filepath.Join(t.TempDir(), "key.json")
	t.Setenv(credentialsVariable, path)
	_, err := p.try(t, gcp.Config{})
	cloudtest.RequireFailure(t, clouds, err, diagnosis.TokenFileUnreadable, path)
	for _, account := range []string{newAccount(), newAccount()} {
		writeKey(t, path, account)
		assert.Equal(t, account, p.user(t, gcp.Config{}))
	}
}

func TestImpersonationThroughDelegates(t *testing.T) {
	hub, p := becomeWorkload(t), newProcess()
	first := newAccount(hub)
	second := newAccount(first)
	target := newAccount(second)
	config := gcp.Config{ImpersonateServiceAccount: target, Delegates: []string{"projects/-/serviceAccounts/" + first, "serviceAccount:" + second}}
	assert.Equal(t, target, p.user(t, config))
	token, err := p.try(t, config)
	require.NoError(t, err)
	assert.Equal(t, []string{hub, first, second, target}, token.Identities)
	assert.WithinRange(t, token.Expiry, p.Clock.Now().Add(time.Hour), time.Now().Add(time.Hour))

	_, err = p.try(t, gcp.Config{ImpersonateServiceAccount: target})
	assert.ErrorContains(t, err, "PERMISSION_DENIED", "an entry without the delegates must not get the cached token")
}

func TestScopes(t *testing.T) {
	hub, p := becomeWorkload(t), newProcess()
	target := newAccount(hub)
	assert.Equal(t, hub, p.user(t, gcp.Config{}))
	assert.Equal(t, hub, p.user(t, gcp.Config{Scopes: []string{"userinfo.email", google.ScopeCloudPlatform, "cloud-platform"}}))
	assert.Len(t, clouds.Google.Calls(hub), 1, "the same scopes in other words")

	narrow := []string{"cloud-platform"}
	assert.Equal(t, google.UniqueID(hub), p.user(t, gcp.Config{Scopes: narrow}))
	assert.Equal(t, target, p.user(t, gcp.Config{ImpersonateServiceAccount: target}))
	assert.Equal(t, google.UniqueID(target), p.user(t, gcp.Config{ImpersonateServiceAccount: target, Scopes: narrow}))
}

func TestClustersOfOneIdentityShareItsCalls(t *testing.T) {
	hub, p := becomeWorkload(t), newProcess()
	targets := []string{"", newAccount(hub), newAccount(hub)}
	var clusters sync.WaitGroup
	for i := range 200 {
		clusters.Go(func() {
			_, err := p.try(t, gcp.Config{ImpersonateServiceAccount: targets[i%len(targets)]})
			assert.NoError(t, err)
		})
	}
	clusters.Wait()
	assert.Equal(t, 1, clouds.Google.Count(google.MetadataToken, hub))
	assert.Equal(t, 2, clouds.Google.Count(google.GenerateAccessToken, hub))
}

func TestTokenLastsOnlyAsLongAsTheMetadataServerSays(t *testing.T) {
	hub, p := becomeWorkload(t), newProcess()
	clouds.Google.SetLifetime(hub, 4*time.Minute)
	token, err := p.try(t, gcp.Config{})
	require.NoError(t, err)
	assert.WithinRange(t, token.Expiry, p.Clock.Now().Add(3*time.Minute), p.Clock.Now().Add(4*time.Minute))
}

func TestPodTokenThatIAMNoLongerKnowsIsReplaced(t *testing.T) {
	hub, p := becomeWorkload(t), newProcess()
	p.user(t, gcp.Config{})
	clouds.Google.Revoke(hub)

	config := gcp.Config{ImpersonateServiceAccount: newAccount(hub)}
	_, err := p.try(t, config)
	cloudtest.RequireFailure(t, clouds, err, diagnosis.CloudIdentityRejected, "UNAUTHENTICATED")
	p.Clock.Step(time.Second)
	assert.Equal(t, config.ImpersonateServiceAccount, p.user(t, config))
}

func TestWhichServersHavePublicCertificates(t *testing.T) {
	for server, want := range map[string]bool{
		"https://34.1.2.3":                                              false,
		"https://gke-1a.europe-west1.GKE.goog:443":                      true,
		"https://connectgateway.googleapis.com/v1/projects/1":           true,
		"https://us-east1-connectgateway.googleapis.com/v1/projects/1":  true,
		"https://connectgateway.googleapis.com.example/v1/projects/1":   false,
		"https://example.com/connectgateway.googleapis.com/a.gke.goog/": false,
	} {
		assert.Equal(t, want, gcp.UsesPublicRoots(server), server)
	}
}
