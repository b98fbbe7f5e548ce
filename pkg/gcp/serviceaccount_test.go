package gcp_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/gcp"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/cloudtest"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/google"
)

const (
	accountAnnotation  = "iam.gke.io/gcp-service-account"
	providerAnnotation = "argocd-keyless/gcp-workload-identity-provider"
)

// withAccount returns a process whose hub has a new ServiceAccount, and that account's config.
func withAccount(annotations map[string]string) (process, gcp.Config) {
	p, hub, account := newProcess(), cloudtest.NewHub(clouds), cloudtest.NewAccount()
	p.Env.Hub = hub
	hub.Annotate(account, annotations)
	return p, gcp.Config{ServiceAccountRef: &account}
}

func principalOf(config gcp.Config) string {
	return google.WorkloadPrincipal(config.ServiceAccountRef.Namespace, config.ServiceAccountRef.Name)
}

func TestServiceAccountOnGKE(t *testing.T) {
	podAccount := becomeWorkload(t)
	p, config := withAccount(nil)
	assert.Equal(t, principalOf(config), p.user(t, config), "with no annotation it is its own principal")

	bound := newAccount()
	p, config = withAccount(map[string]string{accountAnnotation: bound})
	clouds.Google.AllowImpersonation(principalOf(config), bound)
	for range 3 {
		assert.Equal(t, bound, p.user(t, config))
	}
	assert.Equal(t, 1, clouds.Google.Count(google.TokenExchange, principalOf(config)))

	config.ImpersonateServiceAccount = newAccount(bound)
	assert.Equal(t, config.ImpersonateServiceAccount, p.user(t, config))
	assert.Empty(t, clouds.Google.Calls(podAccount))
}

func TestServiceAccountOutsideGKE(t *testing.T) {
	for annotation, provider := range map[string]string{
		providerAnnotation: google.Provider,
		"gcp.auth.fluxcd.io/workload-identity-provider": strings.TrimPrefix(google.Provider, "//iam.googleapis.com/"),
	} {
		p, config := withAccount(map[string]string{annotation: provider})
		want := google.FederatedPrincipal(google.Provider, config.ServiceAccountRef.Subject())
		assert.Equal(t, want, p.user(t, config))
		token, err := p.try(t, config)
		if assert.NoError(t, err) {
			assert.Equal(t, []string{want}, token.Identities)
		}
	}
}

func TestServiceAccountFailures(t *testing.T) {
	unbound := newAccount("someone@example.com")
	for name, test := range map[string]struct {
		annotations map[string]string
		reason      diagnosis.Reason
		mention     string
	}{
		"not on GKE":       {nil, diagnosis.ServiceAccountUnusable, providerAnnotation},
		"a URL":            {map[string]string{providerAnnotation: "https://example.com/token"}, diagnosis.ServiceAccountUnusable, "workloadIdentityPools/POOL"},
		"not an address":   {map[string]string{accountAnnotation: "a/b"}, diagnosis.ServiceAccountUnusable, accountAnnotation},
		"unknown provider": {map[string]string{providerAnnotation: google.Provider + "2"}, diagnosis.CloudIdentityRejected, google.Provider + "2"},
		"not bound":        {map[string]string{providerAnnotation: google.Provider, accountAnnotation: unbound}, diagnosis.GoogleAccountNotBound, "roles/iam.workloadIdentityUser"},
	} {
		t.Run(name, func(t *testing.T) {
			p, config := withAccount(test.annotations)
			_, err := p.try(t, config)
			cloudtest.RequireFailure(t, clouds, err, test.reason, test.mention, config.ServiceAccountRef.Namespace)
		})
	}
}
