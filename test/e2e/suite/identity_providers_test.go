package suite

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/azure"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/cloudtest"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/emu"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet/fleettest"
)

func identityConfigOf(t *testing.T, cluster fleet.ClusterEntry, field string) string {
	var entry struct{ Config map[string]json.RawMessage }
	require.NoError(t, json.Unmarshal(cluster.JSON, &entry))
	return string(entry.Config[field])
}

func identityRef(namespace, name string) string {
	return fmt.Sprintf(`"serviceAccountRef": {"namespace": %q, "name": %q}`, namespace, name)
}

func (h identityHub) testAKS(t *testing.T) {
	app := azure.NewApp(cloudtest.Name("deployer"))
	app.TenantID, app.Cloud = emu.RequestID(), azure.USGovernment
	env.Cloud.Azure.TrustSubject(app, emu.PodSubject(h.podApp.ClientID))
	name := identityNamespace(t, app.ObjectID())
	cli := h.CLI().WithEnv(identityKubeconfig(t, "aks", fleettest.NewRelay(t, spoke).URL))
	added := h.add(t, cli, name, "aks", "--azure-workload-identity", "--azure-client-id", app.ClientID, "--azure-tenant-id", app.TenantID, "--azure-cloud", "AzureUSGovernment")
	assert.JSONEq(t, fmt.Sprintf(`{"clientID": %q, "tenantID": %q, "cloud": "AzureUSGovernment"}`, app.ClientID, app.TenantID), identityConfigOf(t, added, "azureAuthConfig"))
	h.deploy(t, name, "1")
	assert.Equal(t, 2, env.Cloud.Azure.Count(azure.ClientAssertion, app.ClientID), "one token for argocd-server and one for the controller")
}

func (h identityHub) testOIDC(t *testing.T) {
	onSpoke := func(namespace, account string) string {
		return fleet.HubUserPrefix + fleet.ServiceAccountUser(namespace, account)
	}
	name := identityNamespace(t, onSpoke(h.Namespace, string(fleet.Server)), onSpoke(h.Namespace, string(fleet.Controller)))
	h.add(t, h.CLI().WithEnv(identityKubeconfig(t, "own", fleettest.NewRelay(t, spoke).URL)), name, "own", "--oidc-audience", spoke.Name)
	h.deploy(t, name, "1")

	// With the component's ServiceAccount, both processes and kubectl are one user.
	user := onSpoke(h.Namespace, identityAccount)
	name = identityNamespace(t, user)
	added := h.add(t, h.CLI().WithEnv(identityKubeconfig(t, "shared", fleettest.NewRelay(t, spoke).URL)), name,
		"shared", "--oidc-audience", spoke.Name, "--service-account-ref", h.Namespace+"/"+identityAccount)
	h.deploy(t, name, "1")

	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	fleettest.Must(h.CoreCLI().Run(t.Context(), "admin", "cluster", "kubeconfig", added.Server, kubeconfig))(t)
	kubectl := kubernetes.NewForConfigOrDie(fleettest.Must(clientcmd.BuildConfigFromFlags("", kubeconfig))(t))
	review := fleettest.Must(kubectl.AuthenticationV1().SelfSubjectReviews().Create(t.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{}))(t)
	assert.Equal(t, user, review.Status.UserInfo.Username)
}

func (h identityHub) testOIDCAudiences(t *testing.T) {
	server := newIdentityRecorder(t)
	create := func(audience string) error {
		return identityCreate(t, h.Session, server.cluster("", fmt.Sprintf(`"oidcAuthConfig": {"audience": %q}`, audience)))
	}
	assert.ErrorContains(t, create(env.Issuer.URL), "is the hub's own")
	assert.ErrorContains(t, create(""), "oidcAuthConfig.audience is empty")
	_, err := h.CoreCLI().WithEnv(identityKubeconfig(t, "unused", server.URL)+":"+h.Kubeconfig).Run(t.Context(), "cluster", "add", "unused", "--oidc-audience", "a")
	assert.ErrorContains(t, err, "which is no ServiceAccount")
	assert.Empty(t, server.tokens())

	assert.ErrorContains(t, create("elsewhere"), "expects this audience")
	require.NotEmpty(t, server.tokens())
	for _, token := range server.tokens() {
		var claims struct{ Iat, Exp int }
		require.NoError(t, emu.ReadClaims(token, &claims))
		assert.Equal(t, 600, claims.Exp-claims.Iat)
		_, err := kubernetes.NewForConfigOrDie(env.Hub.TokenConfig(token)).Discovery().ServerVersion()
		assert.ErrorContains(t, err, "credentials", "the hub takes no token that a cluster has seen")
	}
}

func (h identityHub) testNarrowRBAC(t *testing.T) {
	lender, bystander, server := h.newTenant(t, nil), cloudtest.Name("bystander"), newIdentityRecorder(t)
	require.NoError(t, env.Hub.CreateNamespace(t.Context(), bystander))
	require.NoError(t, env.Hub.CreateServiceAccount(t.Context(), bystander, identityAccount, nil))
	require.NoError(t, env.Hub.CreateServiceAccount(t.Context(), lender, "other", nil))
	create := func(field, members string) error {
		return identityCreate(t, h.Session, server.cluster("", fmt.Sprintf("%q: {%s}", field, members)))
	}
	for _, ref := range []string{identityRef(lender, "other"), identityRef(bystander, identityAccount), identityRef(h.Namespace, string(fleet.Controller))} {
		assert.ErrorContains(t, create("oidcAuthConfig", `"audience": "a", `+ref), "manifests/service-account-ref")
	}
	assert.ErrorContains(t, create("gcpAuthConfig", identityRef(lender, "absent")), "the hub has no ServiceAccount "+lender+"/absent")
	assert.ErrorContains(t, create("awsAuthConfig", `"clusterName": "a", `+identityRef(lender, identityAccount)), "eks.amazonaws.com/role-arn")
	assert.Empty(t, server.tokens())

	// The right comes from our role, and not from one of stock's.
	review := fleettest.Must(env.Hub.Client.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               fleet.ServiceAccountUser(h.Namespace, string(fleet.Server)),
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: lender, Verb: "create", Resource: "serviceaccounts", Subresource: "token", Name: identityAccount},
		},
	}, metav1.CreateOptions{}))(t)
	assert.Contains(t, review.Status.Reason, "argocd-service-account-ref")
}

func (h identityHub) testFlags(t *testing.T) {
	server := newIdentityRecorder(t)
	cli := h.CLI().WithEnv(identityKubeconfig(t, "prod", server.URL))
	for args, want := range map[string]string{
		"prod --azure-cloud china":                                   "--azure-cloud needs --azure-workload-identity",
		"prod --service-account-ref a/b":                             "--service-account-ref needs --aws-cluster-name",
		"prod --oidc-audience a --service-account-ref b":             "NAMESPACE/NAME",
		"prod --oidc-audience=":                                      "oidcAuthConfig.audience is empty",
		"prod --oidc-audience a --azure-workload-identity":           "azureAuthConfig and oidcAuthConfig",
		"prod --gke-endpoint dns":                                    "needs a GKE resource name",
		"projects/a/clusters/b":                                      "projects/PROJECT/locations/LOCATION/clusters/NAME",
		"projects/a/locations/b/clusters/c --exec-command login":     "--exec-command does not apply",
		"projects/a/locations/b/clusters/c --aws-role-arn arn:aws:x": "--aws-role-arn does not apply",
	} {
		result, _ := cli.Run(t.Context(), append([]string{"cluster", "add"}, strings.Fields(args)...)...)
		assert.NotZero(t, result.ExitCode, args)
		assert.Contains(t, result.Stderr, want, args)
	}
	assert.Zero(t, server.connections.Load())

	spec := fleettest.Must(cli.Run(t.Context(), "admin", "cluster", "generate-spec", "prod", "--azure-workload-identity", "--service-account-ref", "a/b"))(t)
	assert.Contains(t, spec.Stdout, `"azureAuthConfig":{"serviceAccountRef":{"namespace":"a","name":"b"}}`)
	assert.NotContains(t, spec.Stdout, "bearerToken")

	var swagger json.RawMessage
	require.NoError(t, h.REST(t.Context(), http.MethodGet, "/swagger.json", nil, &swagger))
	for _, name := range []string{"azureAuthConfig", "oidcAuthConfig", "serviceAccountRef", "/api/v1/keyless/LookUpCluster"} {
		assert.True(t, strings.Contains(string(swagger), `"`+name+`"`), name)
	}
}
