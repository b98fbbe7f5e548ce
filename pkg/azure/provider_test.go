package azure_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/argocd-keyless/argocd-keyless/pkg/azure"
	"github.com/argocd-keyless/argocd-keyless/pkg/credential"
	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud"
	emulated "github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/azure"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/cloudtest"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/emu"
)

const tokenFileVariable = "AZURE_FEDERATED_TOKEN_FILE"

var clouds *cloud.Cloud

func TestMain(m *testing.M) { cloudtest.Main(m, &clouds) }

type process struct{ cloudtest.Process }

func newProcess() process { return process{cloudtest.NewProcess()} }

func (p process) try(t *testing.T, config azure.Config) (*credential.Token, error) {
	if err := config.Validate(""); err != nil {
		return nil, err
	}
	return azure.NewSource(config, cloudtest.Name("host"), p.Env).Token(t.Context())
}

// requireAcceptedAs checks the config's token as AKS would.
func (p process) requireAcceptedAs(t *testing.T, app emulated.App, config azure.Config) {
	t.Helper()
	token, err := p.try(t, config)
	require.NoError(t, err)
	user, _, err := clouds.Azure.Authenticate("prod", string(token.Value))
	require.NoError(t, err)
	require.Equal(t, app.ObjectID(), user)
	require.Equal(t, app.ClientID, token.Identity())
}

func newApp() emulated.App { return emulated.NewApp(cloudtest.Name("app")) }

func becomeWorkload(t *testing.T) emulated.App {
	app := newApp()
	cloudtest.Become(clouds.Azure.WorkloadIdentity(app))(t)
	return app
}

func mountToken(t *testing.T, token string) {
	require.NoError(t, os.WriteFile(os.Getenv(tokenFileVariable), []byte(token), 0o600))
}

func TestWorkloadIdentityInEveryCloud(t *testing.T) {
	for in, names := range map[emulated.Cloud][]string{
		emulated.Public:       {"AzurePublic", "AzurePublicCloud", "AzureCloud", "public"},
		emulated.USGovernment: {"AzureUSGovernment", "AzureUSGovernmentCloud", "usgovernment"},
		emulated.China:        {"AzureChina", "AzureChinaCloud", "china"},
	} {
		t.Run(names[0], func(t *testing.T) {
			p, app := newProcess(), newApp()
			app.Cloud = in
			cloudtest.Become(clouds.Azure.WorkloadIdentity(app))(t)
			p.requireAcceptedAs(t, app, azure.Config{})

			t.Setenv("AZURE_AUTHORITY_HOST", ((in + 1) % 3).Authority())
			for _, name := range names {
				p.requireAcceptedAs(t, app, azure.Config{Cloud: name})
			}
			assert.Equal(t, 1, clouds.Azure.Count(emulated.ClientAssertion, app.ClientID), "clusters of one identity share a token")
		})
	}
}

func TestTheClustersIDsBeatTheEnvironment(t *testing.T) {
	p, pod, other := newProcess(), becomeWorkload(t), newApp()
	other.TenantID = emu.RequestID()
	clouds.Azure.TrustSubject(other, emu.PodSubject(pod.ClientID))
	p.requireAcceptedAs(t, pod, azure.Config{})
	p.requireAcceptedAs(t, other, azure.Config{ClientID: other.ClientID, TenantID: other.TenantID})
	p.requireAcceptedAs(t, pod, azure.Config{})
}

func TestARefreshReadsTheRotatedFile(t *testing.T) {
	p, app := newProcess(), becomeWorkload(t)
	p.requireAcceptedAs(t, app, azure.Config{})
	rotated := "system:serviceaccount:argocd:rotated"
	app.Subjects = []string{rotated}
	clouds.Azure.PutApp(app)
	mountToken(t, clouds.Azure.FederatedToken(rotated, emulated.Audience, time.Hour)+"\n")
	clouds.Azure.Revoke(app.ClientID)
	clouds.Azure.SetLifetime(app.ClientID, 3*time.Hour)
	p.Clock.Step(61 * time.Minute)
	p.requireAcceptedAs(t, app, azure.Config{})
}

func TestManagedIdentity(t *testing.T) {
	p, system, assigned := newProcess(), newApp(), newApp()
	cloudtest.Become(clouds.Azure.ManagedIdentity(system, assigned))(t)
	tunnels := len(clouds.Tunnels())
	p.requireAcceptedAs(t, system, azure.Config{})
	p.requireAcceptedAs(t, assigned, azure.Config{ClientID: assigned.ClientID, TenantID: assigned.TenantID})
	t.Setenv("AZURE_CLIENT_ID", assigned.ClientID)
	p.requireAcceptedAs(t, assigned, azure.Config{})
	p.requireAcceptedAs(t, system, azure.Config{ClientID: system.ClientID})
	assert.Len(t, clouds.Tunnels(), tunnels, "it needs no way out to Entra")

	_, err := p.try(t, azure.Config{TenantID: emu.RequestID()})
	cloudtest.RequireFailure(t, clouds, err, diagnosis.AzureApplicationNotFound, assigned.TenantID)
	stranger := newApp()
	_, err = p.try(t, azure.Config{ClientID: stranger.ClientID})
	cloudtest.RequireFailure(t, clouds, err, diagnosis.NoCloudIdentity, stranger.ClientID, "Identity not found")
}

func TestServiceAccount(t *testing.T) {
	const clientAnnotation, tenantAnnotation = "azure.workload.identity/client-id", "azure.workload.identity/tenant-id"
	p, hub, account, annotated, named := newProcess(), cloudtest.NewHub(clouds), cloudtest.NewAccount(), newApp(), newApp()
	p.Env.Hub = hub
	clouds.Azure.TrustSubject(annotated, account.Subject())
	clouds.Azure.TrustSubject(named, account.Subject())
	config := azure.Config{ServiceAccountRef: &account}
	annotate := func(annotations map[string]string) {
		hub.Annotate(account, annotations)
		p.Clock.Step(time.Minute)
	}

	annotate(map[string]string{clientAnnotation: annotated.ClientID})
	_, err := p.try(t, config)
	cloudtest.RequireFailure(t, clouds, err, diagnosis.ServiceAccountUnusable, tenantAnnotation)
	annotate(map[string]string{clientAnnotation: annotated.ClientID, tenantAnnotation: annotated.TenantID})
	p.requireAcceptedAs(t, annotated, config)
	p.requireAcceptedAs(t, named, azure.Config{ServiceAccountRef: &account, ClientID: named.ClientID})

	// Neither the pod's client ID nor its cached token stands in for the account's.
	pod := becomeWorkload(t)
	p.requireAcceptedAs(t, pod, azure.Config{})
	annotate(nil)
	_, err = p.try(t, config)
	cloudtest.RequireFailure(t, clouds, err, diagnosis.ServiceAccountUnusable, clientAnnotation)
	annotate(map[string]string{clientAnnotation: pod.ClientID})
	_, err = p.try(t, config)
	cloudtest.RequireFailure(t, clouds, err, diagnosis.AzureFederationMismatch, account.Subject())
}
