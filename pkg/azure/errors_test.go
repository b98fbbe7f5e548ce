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
	emulated "github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/azure"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/cloudtest"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/emu"
)

func TestEachAADSTSCodeIsExplained(t *testing.T) {
	const subject = "system:serviceaccount:argocd:argocd-server"
	unfederated := newApp()
	clouds.Azure.PutApp(unfederated)
	for code, test := range map[string]struct {
		config    azure.Config
		assertion string
		fault     emu.FaultKind
		reason    diagnosis.Reason
		fix       string
	}{
		"AADSTS90002":   {config: azure.Config{TenantID: emu.RequestID()}, reason: diagnosis.AzureApplicationNotFound, fix: "azureAuthConfig.cloud"},
		"AADSTS700016":  {config: azure.Config{ClientID: emu.RequestID()}, reason: diagnosis.AzureApplicationNotFound, fix: "not an object ID"},
		"AADSTS70025":   {config: azure.Config{ClientID: unfederated.ClientID}, reason: diagnosis.AzureFederationMismatch, fix: "has no federated credential"},
		"AADSTS700211":  {assertion: clouds.Google.SubjectToken(subject, emulated.Audience, time.Hour), reason: diagnosis.AzureFederationMismatch, fix: "issuer https://oidc.hub.example"},
		"AADSTS700212":  {assertion: clouds.Azure.FederatedToken(subject, "other", time.Hour), reason: diagnosis.AzureFederationMismatch, fix: "audience " + emulated.Audience},
		"AADSTS700213":  {assertion: clouds.Azure.FederatedToken(subject, emulated.Audience, time.Hour), reason: diagnosis.AzureFederationMismatch, fix: "subject " + subject},
		"AADSTS700024":  {assertion: clouds.Azure.FederatedToken(subject, emulated.Audience, -time.Minute), reason: diagnosis.CloudIdentityRejected, fix: "clock"},
		"AADSTS70021":   {fault: emu.Deny, reason: diagnosis.AzureFederationMismatch, fix: "takes some minutes"},
		"AADSTS7000112": {fault: emu.Deny, reason: diagnosis.CloudIdentityRejected, fix: "Enable the application"},
		"AADSTS1":       {fault: emu.Deny, reason: diagnosis.CloudIdentityRejected, fix: "error reference"},
		"AADSTS90055":   {fault: emu.Throttle, reason: diagnosis.CloudThrottled, fix: "backoff"},
		"AADSTS90033":   {fault: emu.Unavailable, reason: diagnosis.CloudUnavailable, fix: "can reach"},
	} {
		t.Run(code, func(t *testing.T) {
			app := becomeWorkload(t)
			if test.assertion != "" {
				mountToken(t, test.assertion)
			}
			if test.fault != 0 {
				clouds.Azure.SetFault(app.ClientID, emu.Fault{Kind: test.fault, Code: code})
			}
			_, err := newProcess().try(t, test.config)
			cloudtest.RequireFailure(t, clouds, err, test.reason, code+":")
			assert.Contains(t, diagnosis.From(err).Fix, test.fix)
			assert.NotContains(t, err.Error(), "Trace ID", "a status that changes each time would be logged each time")
		})
	}
}

func TestAPassingOutageIsRetried(t *testing.T) {
	app := becomeWorkload(t)
	clouds.Azure.SetFault(app.ClientID, emu.Fault{Kind: emu.Unavailable, Times: 1})
	newProcess().requireAcceptedAs(t, app, azure.Config{})
}

func TestARejectionNamesTheTokensTenant(t *testing.T) {
	app := becomeWorkload(t)
	source := azure.NewSource(azure.Config{}, "", newProcess().Env)
	token, err := source.Token(t.Context())
	require.NoError(t, err)
	cloudtest.RequireFailure(t, clouds, source.ExplainRejection(t.Context(), token), diagnosis.Unauthorized, app.ClientID, app.TenantID, "--enable-aad")
}

func TestPodsWithoutAWholeIdentity(t *testing.T) {
	fails := func(reason diagnosis.Reason, mention string) {
		t.Helper()
		_, err := newProcess().try(t, azure.Config{})
		cloudtest.RequireFailure(t, clouds, err, reason, mention)
	}
	fails(diagnosis.NoCloudIdentity, "azure.workload.identity/use=true")
	becomeWorkload(t)
	t.Setenv("AZURE_AUTHORITY_HOST", "https://login.invalid/") // the emulators' proxy refuses it
	fails(diagnosis.CloudUnavailable, "https://login.invalid/")
	require.NoError(t, os.Remove(os.Getenv(tokenFileVariable)))
	fails(diagnosis.TokenFileUnreadable, tokenFileVariable)
	t.Setenv("AZURE_TENANT_ID", "")
	fails(diagnosis.NoCloudIdentity, "no tenant ID")
	t.Setenv("AZURE_CLIENT_ID", "")
	fails(diagnosis.NoCloudIdentity, "no client ID")
}

func TestInvalidFieldsAreNamedAndNotRepeated(t *testing.T) {
	const misplaced = "s3cret/Value"
	for field, config := range map[string]azure.Config{
		"clientID": {ClientID: misplaced}, "tenantID": {TenantID: misplaced}, "cloud": {Cloud: misplaced},
		"serviceAccountRef.name": {ServiceAccountRef: &credential.ServiceAccountRef{Namespace: "a", Name: misplaced}},
	} {
		err := config.Validate("")
		cloudtest.RequireFailure(t, clouds, err, diagnosis.InvalidConfig, "azureAuthConfig."+field)
		assert.NotContains(t, err.Error(), misplaced)
	}
	assert.NoError(t, (&azure.Config{TenantID: "acme.onmicrosoft.com"}).Validate(""))
}
