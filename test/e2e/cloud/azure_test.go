package cloud_test

import (
	"encoding/json"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/azure"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/emu"
)

func newApp() azure.App { return azure.NewApp(emu.RequestID()) }

func tokenFor(t *testing.T, credential azcore.TokenCredential, resource string) (string, error) {
	token, err := credential.GetToken(t.Context(), policy.TokenRequestOptions{Scopes: []string{resource + "/.default"}})
	return token.Token, err
}

func workloadToken(t *testing.T, resource string) (string, error) {
	credential, err := azidentity.NewWorkloadIdentityCredential(nil)
	require.NoError(t, err)
	return tokenFor(t, credential, resource)
}

func TestAzureWorkloadIdentityInEveryCloud(t *testing.T) {
	for _, in := range []azure.Cloud{azure.Public, azure.USGovernment, azure.China} {
		app := newApp()
		app.Cloud, app.Groups = in, []string{"admins"}
		becomePod(t)(clouds.Azure.WorkloadIdentity(app))
		token, err := workloadToken(t, azure.AKSServerID)
		require.NoError(t, err)
		user, groups, err := authenticate(t, cloud.AKS, "prod", token)
		require.NoError(t, err)
		assert.Equal(t, app.ObjectID(), user)
		assert.Equal(t, app.Groups, groups)

		clouds.Azure.Revoke(app.ClientID)
		_, _, err = authenticate(t, cloud.AKS, "prod", token)
		assert.ErrorContains(t, err, "invalid")
	}
}

func TestEntraErrorCodes(t *testing.T) {
	app, unfederated := newApp(), newApp()
	clouds.Azure.PutApp(unfederated)
	subject := emu.PodSubject(app.ClientID)
	for code, test := range map[string]struct {
		env       []string
		assertion string
	}{
		"AADSTS90002":  {env: []string{"AZURE_TENANT_ID=" + emu.RequestID()}},
		"AADSTS700016": {env: []string{"AZURE_CLIENT_ID=" + emu.RequestID()}},
		"AADSTS70025":  {env: []string{"AZURE_CLIENT_ID=" + unfederated.ClientID}},
		"AADSTS700211": {assertion: clouds.Google.SubjectToken(subject, azure.Audience, time.Hour)},
		"AADSTS700212": {assertion: clouds.Azure.FederatedToken(subject, "other", time.Hour)},
		"AADSTS700213": {assertion: clouds.Azure.FederatedToken("other", azure.Audience, time.Hour)},
		"AADSTS700024": {assertion: clouds.Azure.FederatedToken(subject, azure.Audience, -time.Minute)},
	} {
		t.Run(code, func(t *testing.T) {
			env := becomePod(t)(clouds.Azure.WorkloadIdentity(app))
			cloud.Setenv(t, test.env)
			if test.assertion != "" {
				require.NoError(t, os.WriteFile(cloud.Getenv(env, "AZURE_FEDERATED_TOKEN_FILE"), []byte(test.assertion), 0o600))
			}
			_, err := workloadToken(t, azure.AKSServerID)
			assert.ErrorContains(t, err, code)
		})
	}
}

func TestManagedIdentity(t *testing.T) {
	fetch := func(id azidentity.ManagedIDKind) (string, error) {
		credential, err := azidentity.NewManagedIdentityCredential(&azidentity.ManagedIdentityCredentialOptions{ID: id})
		require.NoError(t, err)
		return tokenFor(t, credential, azure.AKSServerID)
	}
	_, err := fetch(nil)
	require.ErrorContains(t, err, "Identity not found")

	system, assigned := newApp(), newApp()
	becomePod(t)(clouds.Azure.ManagedIdentity(system, assigned))
	for want, id := range map[string]azidentity.ManagedIDKind{system.ObjectID(): nil, assigned.ObjectID(): azidentity.ClientID(assigned.ClientID)} {
		token, err := fetch(id)
		require.NoError(t, err)
		user, _, err := authenticate(t, cloud.AKS, "prod", token)
		require.NoError(t, err)
		assert.Equal(t, want, user)
	}
	_, err = fetch(azidentity.ClientID(newApp().ClientID))
	assert.ErrorContains(t, err, "Identity not found")
}

func TestResourceManagerAndAKSKeepTheirAudiencesApart(t *testing.T) {
	cluster := azure.Cluster{Subscription: "sub", ResourceGroup: "group", Name: "described", FQDN: "api.invalid", CAPEM: []byte("ca")}
	clouds.Azure.PutCluster(cluster)
	becomePod(t)(clouds.Azure.WorkloadIdentity(newApp()))
	forARM, err := workloadToken(t, "https://management.core.windows.net/")
	require.NoError(t, err)
	forAKS, err := workloadToken(t, azure.AKSServerID)
	require.NoError(t, err)

	base, version := "https://management.azure.com"+cluster.ID(), "?api-version=2024-09-01"
	assert.Contains(t, get(t, base+version, forARM).body, cluster.FQDN)
	assert.Contains(t, get(t, base+version, forAKS).body, "InvalidAuthenticationTokenAudience")
	_, _, err = authenticate(t, cloud.AKS, cluster.Name, forARM)
	require.ErrorContains(t, err, "not for AKS")

	var listed struct{ Kubeconfigs []struct{ Value []byte } }
	body := send(t, newRequest(t, http.MethodPost, base+"/listClusterUserCredential"+version, forARM, "")).body
	require.NoError(t, json.Unmarshal([]byte(body), &listed))
	require.Len(t, listed.Kubeconfigs, 1)
	assert.Contains(t, string(listed.Kubeconfigs[0].Value), "certificate-authority-data: Y2E=")

	cluster.TenantID = emu.RequestID()
	clouds.Azure.PutCluster(cluster)
	_, _, err = authenticate(t, cloud.AKS, cluster.Name, forAKS)
	assert.ErrorContains(t, err, "does not trust")
}
