package suite

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet/fleettest"
)

// may waits until the spoke gives this answer about the entry's token.
func (r *registrarRig) may(entry *corev1.Secret, allowed bool, verb, resource, name string) {
	r.t.Helper()
	client := fleettest.Must(kubernetes.NewForConfig(spoke.TokenConfig(r.config(entry).BearerToken)))(r.t)
	question := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: "default", Verb: verb, Resource: resource, Name: name},
	}}
	fleettest.Eventually(r.t, fmt.Sprintf("%s %s %s to be %t", verb, resource, name, allowed), func(ctx context.Context) error {
		answer, err := client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
		if err == nil && answer.Status.Allowed != allowed {
			return fmt.Errorf("%+v", answer.Status)
		}
		return err
	})
}

func TestRegistrarKeepsAServiceAccount(t *testing.T) {
	t.Parallel()
	ctx, mark := t.Context(), time.Now()
	r := newRegistrarRig(t, "reg-account", "--token-lifetime=1h", "--resync=1s")
	_, entry := r.register("prod")
	accounts, bindings, account := spoke.Client.CoreV1().ServiceAccounts("kube-system"), spoke.Client.RbacV1().ClusterRoleBindings(), r.account("prod")

	config := r.config(entry)
	assert.Equal(t, spoke.CAPEM, config.TLSClientConfig.CAData)
	assert.Empty(t, config.TLSClientConfig.CertData)
	assert.Empty(t, config.TLSClientConfig.KeyData)
	client := fleettest.Must(kubernetes.NewForConfig(spoke.TokenConfig(config.BearerToken)))(t)
	self := fleettest.Must(client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{}))(t)
	assert.Equal(t, fleet.ServiceAccountUser("kube-system", account), self.Status.UserInfo.Username)
	expires := fleettest.Must(time.Parse(time.RFC3339, entry.Annotations["argocd-keyless/token-expires"]))(t)
	assert.WithinRange(t, expires, mark.Add(time.Hour-time.Second), time.Now().Add(time.Hour))
	r.metric("argocd_keyless_registrar_token_expiry_timestamp_seconds{", `name="prod"`, fmt.Sprint(float64(expires.Unix())))
	r.may(entry, true, "delete", "secrets", "")
	for _, request := range fleettest.Must(spoke.AuditSince(mark))(t) {
		if request.User == fleet.KubeadmAdmin {
			assert.Contains(t, []string{"serviceaccounts", "clusterroles", "clusterrolebindings"}, request.Resource, request)
		}
	}

	// Neither a restart nor a repair of the binding costs a write.
	r.restart("--token-lifetime=1h", "--resync=1s")
	require.NoError(t, bindings.Delete(ctx, account, metav1.DeleteOptions{}))
	fleettest.Eventually(t, "the binding to return", func(ctx context.Context) error {
		_, err := bindings.Get(ctx, account, metav1.GetOptions{})
		return err
	})
	r.metric("argocd_keyless_registrar_source_status{", `state="registered"`)
	assert.Equal(t, entry.ResourceVersion, r.requireSame(entry).ResourceVersion)

	require.NoError(t, accounts.Delete(ctx, account, metav1.DeleteOptions{}))
	entry = r.renewed("prod", entry)
	r.may(entry, true, "delete", "secrets", "")

	r.annotate("prod", "argocd-keyless/register", "flase")
	r.event("prod", "InvalidSource", `"flase"`)
	r.requireSame(entry)
	r.annotate("prod", "argocd-keyless/register", "false")
	r.awaitNoEntry("prod")
	awaitRegistrarRemoval(t, accounts.Get, account)
	awaitRegistrarRemoval(t, bindings.Get, account)

	require.NoError(t, spoke.CreateServiceAccount(ctx, "kube-system", r.account("taken"), nil))
	r.create(fleet.CAPICluster{Name: "taken"})
	r.event("taken", "AccountConflict", "did not create")
	r.requireNoEntry("taken")
	awaitRegistrarRemoval(t, bindings.Get, r.account("taken"))
}

func TestRegistrarRenewsTokens(t *testing.T) {
	t.Parallel()
	r := newRegistrarRig(t, "reg-renewal", "--token-renew-after=2s", "--copy-labels=env")
	relay, _ := r.register("prod")
	r.patch("prod", `{"spec": {"paused": true}}`)
	entry := r.entryWhere("prod", "note the pause", func(e *corev1.Secret) bool { return e.Annotations["argocd-keyless/source-state"] == "paused" })
	entry = r.renewed("prod", entry)

	require.NoError(t, relay.Set(fleet.Refuse))
	r.event("prod", "ConnectionRefused", "refused the connection")
	during := r.requireSame(entry)
	r.patch("prod", `{"metadata": {"labels": {"env": "prod"}}}`)
	labelled := r.entryWhere("prod", "follow a label during the outage", func(e *corev1.Secret) bool { return e.Labels["env"] == "prod" })
	assert.Equal(t, during.Data, labelled.Data, "a failed renewal leaves the valid token")
	r.register("bystander")

	require.NoError(t, relay.Set(fleet.Pass))
	r.may(r.renewed("prod", during), true, "list", "pods", "")
}

func TestRegistrarGrantsTheChosenRole(t *testing.T) {
	t.Parallel()
	const annotation = "argocd-keyless/cluster-role"
	r := newRegistrarRig(t, "reg-role", "--cluster-role=read-and-impersonate", "--impersonated-accounts=deployer", "--allowed-cluster-roles=edit,reg-role-late")
	_, entry := r.register("prod")
	r.may(entry, true, "watch", "secrets", "")
	r.may(entry, true, "impersonate", "serviceaccounts", "deployer")
	r.may(entry, false, "impersonate", "serviceaccounts", "default")
	r.may(entry, false, "create", "configmaps", "")

	r.annotate("prod", annotation, "cluster-admin")
	r.event("prod", "NotAllowed", "--allowed-cluster-roles")
	r.may(entry, false, "create", "configmaps", "")

	r.annotate("prod", annotation, "edit")
	r.may(entry, true, "create", "configmaps", "")
	r.may(entry, false, "list", "nodes", "")

	r.create(fleet.CAPICluster{Name: "late", Annotations: map[string]string{annotation: "reg-role-late"}})
	r.event("late", "RoleMissing", "no ClusterRole reg-role-late")
	require.NoError(t, spoke.Apply(t.Context(), "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: reg-role-late}"))
	r.entry("late")
}

func TestRegistrarCopiesOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	r := newRegistrarRig(t, "reg-copy")
	relay, entry := r.register("prod")
	r.annotate("prod", "argocd-keyless/credentials", "copy")
	r.event("prod", "NotAllowed", "--allowed-credentials")
	assert.Equal(t, entry.Data, r.requireSame(entry).Data)

	r.restart("--allowed-credentials=copy")
	r.event("prod", "Registered", "with copy credentials")
	awaitRegistrarRemoval(t, spoke.Client.CoreV1().ServiceAccounts("kube-system").Get, r.account("prod"))

	rotated := fleettest.Must(relay.AdminKubeconfig())(t)
	admin := fleettest.Must(clientcmd.Load(rotated))(t).AuthInfos["admin"]
	r.replaceKubeconfig("prod", rotated)
	copied := r.entryWhere("prod", "follow the rotation", func(e *corev1.Secret) bool {
		return bytes.Equal(r.config(e).TLSClientConfig.CertData, admin.ClientCertificateData)
	})
	assert.Equal(t, entry.UID, copied.UID)
	assert.Equal(t, admin.ClientKeyData, r.config(copied).TLSClientConfig.KeyData)
	assert.Empty(t, r.config(copied).BearerToken)
	assert.NotContains(t, copied.Annotations, "argocd-keyless/token-expires")

	r.restart()
	r.entryWhere("prod", "lose the key that it may no longer have", func(e *corev1.Secret) bool { return r.config(e).TLSClientConfig.KeyData == nil })
}

func TestRegistrarChecksThatItsTokenIsAccepted(t *testing.T) {
	t.Parallel()
	// Like Rancher's, this proxy decides for itself which tokens are good.
	var accepts atomic.Value
	accepts.Store(func(token string) bool { return token == "proxy-token" })
	backend := adminProxy(t)
	env.Cloud.Front("reg-proxy.example", http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !accepts.Load().(func(string) bool)(strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer ")) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		request.Header.Del("Authorization")
		backend.ServeHTTP(w, request)
	}))
	r := newRegistrarRig(t, "reg-proxy", "--resync=1s")
	r.optIn("prod", nil, map[string][]byte{"value": []byte(`
contexts: [{name: prod, context: {cluster: prod, user: prod}}]
clusters: [{name: prod, cluster: {server: "https://reg-proxy.example"}}]
users: [{name: prod, user: {token: proxy-token}}]`)})
	r.event("prod", "Unauthorized", "authenticating proxy")
	r.requireNoEntry("prod")
	awaitRegistrarRemoval(t, spoke.Client.CoreV1().ServiceAccounts("kube-system").Get, r.account("prod"))

	accepts.Store(func(string) bool { return true })
	entry := r.entry("prod")
	revoked := r.config(entry).BearerToken
	accepts.Store(func(token string) bool { return token != revoked })
	r.renewed("prod", entry)
}
