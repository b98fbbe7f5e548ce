package keyless_test

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/argocd-keyless/argocd-keyless/pkg/aws"
	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/gcp"
	"github.com/argocd-keyless/argocd-keyless/pkg/keyless"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud"
	emulated "github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/aws"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/cloudtest"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/emu"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/google"
)

var clouds *cloud.Cloud

func TestMain(m *testing.M) { cloudtest.Main(m, &clouds) }

// apiServer checks tokens as a managed cluster does, and redirects when the query says so.
type apiServer struct {
	*httptest.Server
	tokens emu.Log[string]
}

func newAPIServer(t *testing.T, start func(http.Handler) *httptest.Server, provider string) *apiServer {
	s := &apiServer{}
	s.Server = start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.tokens.Add(emu.Bearer(r))
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusTemporaryRedirect)
		} else if _, _, err := clouds.Authenticate(r.Context(), cloud.ClusterRef{Provider: provider, Name: "prod"}, emu.Bearer(r)); err != nil {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *apiServer) received() []string { return s.tokens.Select(func(string) bool { return true }) }

func (s *apiServer) config(t *testing.T, auth keyless.Auth) *rest.Config {
	t.Helper()
	config := &rest.Config{Host: s.URL, BearerToken: "stale"}
	config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
	require.NoError(t, keyless.Configure(config, auth))
	return config
}

func request(t *testing.T, config *rest.Config, path string) (status int, err error) {
	t.Helper()
	client, err := rest.HTTPClientFor(config)
	require.NoError(t, err)
	response, err := client.Get(config.Host + path)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

func statusOf(t *testing.T, config *rest.Config, path string) int {
	t.Helper()
	status, err := request(t, config, path)
	require.NoError(t, err)
	return status
}

func becomeWorkload(t *testing.T) (account string, auth keyless.Auth) {
	account = google.Email("hub", cloudtest.Name("argocd"))
	cloudtest.Become(clouds.Google.WorkloadIdentity(account))(t)
	return account, keyless.Auth{GCP: &gcp.Config{}}
}

func TestTokenFollowsARedirectOnlyWithinTheCluster(t *testing.T) {
	_, auth := becomeWorkload(t)
	cluster := newAPIServer(t, httptest.NewTLSServer, cloud.GKE)
	config := cluster.config(t, auth)
	require.Equal(t, http.StatusOK, statusOf(t, config, "/?to=/moved"))

	for name, start := range map[string]func(http.Handler) *httptest.Server{"another port": httptest.NewTLSServer, "plain HTTP": httptest.NewServer} {
		elsewhere := newAPIServer(t, start, cloud.GKE)
		assert.Equal(t, http.StatusUnauthorized, statusOf(t, config, "/?to="+elsewhere.URL), name)
		assert.Equal(t, []string{""}, elsewhere.received(), name)
	}
}

func TestTokenIsPinnedToSchemeHostAndPort(t *testing.T) {
	_, auth := becomeWorkload(t)
	credential, err := keyless.Default().Credential("https://prod.example/prefix", auth)
	require.NoError(t, err)
	for url, want := range map[string]bool{
		"https://prod.example/api": true, "https://PROD.example:443/api": true,
		"http://prod.example:443/": false, "https://prod.example:8443/": false,
		"https://sub.prod.example/": false, "https://prod.example@other.example/": false,
	} {
		var sent http.Header
		original := httptest.NewRequest(http.MethodGet, url, nil)
		response, err := credential.WrapTransport(headerRecorder{&sent}).RoundTrip(original)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		assert.Equal(t, want, sent.Get("Authorization") != "", url)
		assert.Empty(t, original.Header, "the caller's request must stay as it was")
	}
}

type headerRecorder struct{ header *http.Header }

func (h headerRecorder) RoundTrip(r *http.Request) (*http.Response, error) {
	*h.header = r.Header
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func TestServerMustBeHTTPS(t *testing.T) {
	err := keyless.Configure(&rest.Config{Host: "http://prod.example"}, keyless.Auth{GCP: &gcp.Config{}})
	cloudtest.RequireFailure(t, clouds, err, diagnosis.InvalidConfig, "https")
}

func TestRejectedTokenIsReplaced(t *testing.T) {
	account, gke := becomeWorkload(t)
	hub, role := emulated.RoleARN("111111111111", cloudtest.Name("hub")), emulated.RoleARN("222222222222", cloudtest.Name("deployer"))
	cloudtest.Become(clouds.AWS.IRSA(hub))(t)
	clouds.AWS.PutRole(emulated.Role{ARN: role, Trust: []emulated.Trust{{Principal: hub}}})
	clouds.AWS.MapIdentity("prod", role, "deployer")

	for provider, test := range map[string]struct {
		auth   keyless.Auth
		revoke func()
	}{
		cloud.GKE: {gke, func() { clouds.Google.Revoke(account) }},
		cloud.EKS: {keyless.Auth{AWS: &aws.Config{ClusterName: "prod", RoleARN: role}}, func() { clouds.AWS.Revoke(hub); clouds.AWS.Revoke(role) }},
	} {
		config := newAPIServer(t, httptest.NewTLSServer, provider).config(t, test.auth)
		assert.Equal(t, http.StatusOK, statusOf(t, config, "/"), provider)
		test.revoke()
		assert.Equal(t, http.StatusUnauthorized, statusOf(t, config, "/"), provider)
		assert.Equal(t, http.StatusOK, statusOf(t, config, "/"), provider)
	}
}

func TestClusterThatRejectsEveryTokenDoesNotFloodTheCloud(t *testing.T) {
	unmapped := emulated.RoleARN("111111111111", cloudtest.Name("hub"))
	cloudtest.Become(clouds.AWS.IRSA(unmapped))(t)
	config := newAPIServer(t, httptest.NewTLSServer, cloud.EKS).config(t, keyless.Auth{AWS: &aws.Config{ClusterName: "prod"}})
	for range 200 {
		require.Equal(t, http.StatusUnauthorized, statusOf(t, config, "/"))
	}
	assert.Less(t, len(clouds.AWS.Calls(unmapped)), 10)
}

func TestRefusalReachesTheCallerAndNothingReachesTheCluster(t *testing.T) {
	_, auth := becomeWorkload(t)
	auth.GCP.ImpersonateServiceAccount = google.Email("spoke", "stranger")
	cluster := newAPIServer(t, httptest.NewTLSServer, cloud.GKE)
	_, err := request(t, cluster.config(t, auth), "/")
	cloudtest.RequireFailure(t, clouds, err, diagnosis.GoogleImpersonationDenied)
	assert.Empty(t, cluster.received())
}

func TestCredentialSurvivesAKubeconfigThatHoldsNoToken(t *testing.T) {
	account, auth := becomeWorkload(t)
	cluster := newAPIServer(t, httptest.NewTLSServer, cloud.GKE)
	config := cluster.config(t, auth)
	require.Equal(t, http.StatusOK, statusOf(t, config, "/"))

	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"c": {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"c": {AuthProvider: config.AuthProvider}},
		Contexts:       map[string]*clientcmdapi.Context{"c": {Cluster: "c", AuthInfo: "c"}},
		CurrentContext: "c",
	}, path))
	reread, err := clientcmd.BuildConfigFromFlags("", path)
	require.NoError(t, err)
	assert.Equal(t, http.StatusOK, statusOf(t, reread, "/"))
	assert.Len(t, clouds.Google.Calls(account), 1)

	written, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.False(t, strings.Contains(string(written), cluster.received()[0]))
}
