package suite

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/aws"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/cloudtest"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/emu"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/google"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet/fleettest"
)

// credentialsRole creates a role in another account. On the spoke it is an administrator whose
// user name is its ARN.
func credentialsRole(t *testing.T, trust aws.Trust) string {
	t.Helper()
	role := aws.RoleARN("222222222222", cloudtest.Name("deployer"))
	env.Cloud.AWS.PutRole(aws.Role{ARN: role, Trust: []aws.Trust{trust}})
	env.Cloud.AWS.MapIdentity(spoke.Name, role, role)
	require.NoError(t, spoke.GrantClusterRole(t.Context(), role, fleet.AllNamespaces, "cluster-admin"))
	return role
}

// credentialsAccount creates a Google account that member may impersonate, as an administrator of the spoke.
func credentialsAccount(t *testing.T, member string) string {
	t.Helper()
	account := google.Email("spoke", cloudtest.Name("deployer"))
	env.Cloud.Google.AllowImpersonation(member, account)
	require.NoError(t, spoke.GrantClusterRole(t.Context(), account, fleet.AllNamespaces, "cluster-admin"))
	return account
}

// credentialsRecorder serves the spoke to anyone, as an authenticating proxy does. It returns its
// URL, and a function that lists the Authorization header of each request.
func credentialsRecorder(t *testing.T) (server string, received func() []string) {
	t.Helper()
	proxy := adminProxy(t)
	var headers emu.Log[string]
	host := cloudtest.Name("recorder") + ".example"
	env.Cloud.Front(host, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		headers.Add(r.Header.Get("Authorization"))
		r.Header.Del("Authorization")
		proxy.ServeHTTP(w, r)
	}))
	return "https://" + host, func() []string { return headers.Select(func(string) bool { return true }) }
}

// credentialsRegister applies a cluster Secret that is limited to the namespace of its own name.
func credentialsRegister(t *testing.T, argo *fleet.ArgoCD, name, server, config string) {
	t.Helper()
	require.NoError(t, spoke.CreateNamespace(t.Context(), name))
	require.NoError(t, argo.ApplyClusterSecret(t.Context(), fleet.ClusterSecret{
		Name: name, Server: server, Config: config, Data: map[string]string{"namespaces": name},
	}))
	credentialsRemoveLater(t, argo, server)
	fleettest.Must(argo.WaitForCluster(t.Context(), name, ""))(t)
}

// credentialsRemoveLater spares later tests the cluster's watches and probes.
func credentialsRemoveLater(t *testing.T, argo *fleet.ArgoCD, server string) {
	t.Cleanup(func() { _ = argo.REST(context.Background(), http.MethodDelete, pathOfServer(server), nil, nil) })
}

// credentialsDeploy creates an app with one ConfigMap for a cluster from credentialsRegister.
func credentialsDeploy(t *testing.T, argo *fleet.ArgoCD, name string) {
	t.Helper()
	fleettest.Must(env.Git.Commit(map[string]string{name + "/map.yaml": credentialsConfigMap("plain", "", 1)}))(t)
	credentialsApplyApp(t, argo, fleet.App{Name: name})
}

// credentialsApplyApp names the revision, since the repo server remembers what HEAD was.
func credentialsApplyApp(t *testing.T, argo *fleet.ArgoCD, app fleet.App) (revision string) {
	t.Helper()
	app.Revision = fleettest.Must(env.Git.Commit(nil))(t)
	app.ClusterName, app.Namespace, app.Automated = app.Name, app.Name, true
	require.NoError(t, argo.ApplyApp(t.Context(), app))
	t.Cleanup(func() { _ = argo.Applications().Delete(context.Background(), app.Name, metav1.DeleteOptions{}) })
	return app.Revision
}

func credentialsConfigMap(name, annotation string, version int) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, annotations: {%s}}\ndata: {version: '%d'}\n", name, annotation, version)
}

// credentialsStored returns the name and the config of the server's Secret.
func credentialsStored(t *testing.T, argo *fleet.ArgoCD, server string) (name, config string) {
	t.Helper()
	for _, secret := range fleettest.Must(env.Hub.Client.CoreV1().Secrets(argo.Namespace).List(t.Context(), metav1.ListOptions{}))(t).Items {
		if string(secret.Data["server"]) == server {
			return secret.Name, string(secret.Data["config"])
		}
	}
	return "", ""
}
