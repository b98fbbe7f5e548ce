package suite

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet/fleettest"
)

// These tests have an installation of their own, since their Secrets would show in every list.
var startSecretsArgoCD = sync.OnceValues(func() (*fleet.ArgoCD, error) {
	return env.StartArgoCD(context.Background(), fleet.ArgoCDOptions{Namespace: "secrets", Env: withHubIdentity(), ApplicationSets: true})
})

func secretsArgoCD(t *testing.T) *fleet.ArgoCD {
	t.Helper()
	argo := fleettest.Must(startSecretsArgoCD())(t)
	fleettest.LogsOnFailure(t, argo.Server, argo.Controller, argo.ApplicationSetController)
	return argo
}

// secretsToken is that of a new administrator of the spoke, in a new namespace of the same name.
func secretsToken(t *testing.T, name string) string {
	t.Helper()
	require.NoError(t, spoke.CreateNamespace(t.Context(), name))
	require.NoError(t, spoke.CreateServiceAccount(t.Context(), name, name, nil))
	require.NoError(t, spoke.GrantClusterRole(t.Context(), fleet.ServiceAccountUser(name, name), "", "cluster-admin"))
	return fleettest.Must(spoke.ServiceAccountToken(t.Context(), name, name))(t)
}

func secretsTokenConfig(token string) string {
	return spoke.SecretConfig(fmt.Sprintf(`"bearerToken": %q`, token))
}

func secretsStored(t *testing.T, argo *fleet.ArgoCD, name string) map[string]string {
	t.Helper()
	secret := fleettest.Must(env.Hub.Client.CoreV1().Secrets(argo.Namespace).Get(t.Context(), name, metav1.GetOptions{}))(t)
	data := map[string]string{}
	for key, value := range secret.Data {
		data[key] = string(value)
	}
	return data
}

// secretsCall calls the API for the cluster of that name.
func secretsCall(ctx context.Context, argo *fleet.ArgoCD, method, name, action string, body any) (string, error) {
	var reply json.RawMessage
	err := argo.REST(ctx, method, "/api/v1/clusters/"+url.PathEscape(name)+action+"?id.type=name", body, &reply)
	return string(reply), err
}

// secretsAwaitOwner waits until the API knows a server by this name.
func secretsAwaitOwner(t *testing.T, argo *fleet.ArgoCD, server, name string) {
	t.Helper()
	fleettest.Eventually(t, name+" to have its server", func(ctx context.Context) error {
		var got struct{ Name string }
		if err := argo.REST(ctx, http.MethodGet, pathOfServer(server), nil, &got); err != nil || got.Name == name {
			return err
		}
		return fmt.Errorf("it belongs to %s", got.Name)
	})
}

// secretsCommit adds a ConfigMap of that name to git, in a folder of that name.
func secretsCommit(t *testing.T, name string) {
	t.Helper()
	fleettest.Must(env.Git.Commit(map[string]string{name + "/map.yaml": configMap(name, "git")}))(t)
}
