package suite

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet/fleettest"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/kubelet"
)

const impWorkloads = `apiVersion: v1
kind: Pod
metadata: {name: web}
spec: {containers: [{name: web, image: web}]}
---
apiVersion: v1
kind: Secret
metadata: {name: web}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}`

// call sends a request about the app's resource named web, and returns the reply or the refusal.
func (n *impTenant) call(method, path, kind string, body any) string {
	query := url.Values{"namespace": {n.name}, "resourceName": {"web"}, "version": {"v1"}, "kind": {kind}, "patchType": {"application/merge-patch+json"}}
	if kind == "Deployment" {
		query.Set("group", "apps")
	}
	return n.reply(method, path+"?"+query.Encode(), body)
}

func (n *impTenant) reply(method, path string, body any) string {
	var payload io.Reader
	if body != nil {
		payload = strings.NewReader(string(fleettest.Must(json.Marshal(body))(n.t)))
	}
	request := fleettest.Must(http.NewRequestWithContext(n.t.Context(), method, n.URL+"/api/v1/applications/"+n.name+path, payload))(n.t)
	request.Header = http.Header{"Authorization": {"Bearer " + n.Token}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	require.NoError(n.t, err)
	defer func() { _ = response.Body.Close() }()
	return response.Status + " " + string(fleettest.Must(io.ReadAll(response.Body))(n.t))
}

// terminal types a sum into the pod's shell, and returns all that came back.
func (n *impTenant) terminal() string {
	query := url.Values{
		"appName": {n.name}, "appNamespace": {n.Namespace}, "projectName": {n.name},
		"namespace": {n.name}, "pod": {"web"}, "container": {"web"}, "shell": {"sh"},
	}
	conn, upgrade, err := new(websocket.Dialer).DialContext(n.t.Context(), "ws://"+n.Addr+"/terminal?"+query.Encode(), http.Header{"Cookie": {"argocd.token=" + n.Token}})
	require.NoError(n.t, err)
	require.NoError(n.t, upgrade.Body.Close())
	defer func() { _ = conn.Close() }()
	require.NoError(n.t, conn.SetReadDeadline(time.Now().Add(2*time.Minute)))
	_ = conn.WriteJSON(map[string]string{"operation": "stdin", "data": "echo sum=$((20+22))\n"}) // a refused session may have closed
	var screen string
	for !strings.Contains(screen, "sum=42") {
		var message struct{ Data string }
		if conn.ReadJSON(&message) != nil {
			break
		}
		screen += message.Data
	}
	return screen
}

func TestImpersonationCoversArgoCDServer(t *testing.T) {
	n := newImpTenant(t, "imp-server", impWorkloads)
	ctx := t.Context()
	// Another namespace's account deploys, so that the tenant's own has had no rights so far.
	require.NoError(t, spoke.GrantClusterRole(ctx, fleet.ServiceAccountUser("imp-ops", impAccount), n.name, "edit"))
	n.setMappings(impMapping("*", n.name, "system:serviceaccount:imp-ops:"+impAccount))
	n.apply(n.app())
	n.mustSync()
	fleettest.Must(spoke.Kubelet.RunPod(ctx, n.name, "web", kubelet.Behavior{Logs: []string{"listening"}}))(t)
	uid := string(fleettest.Must(spoke.Client.CoreV1().Pods(n.name).Get(ctx, "web", metav1.GetOptions{}))(t).UID)
	fleettest.Eventually(t, "the resource tree", func(context.Context) error {
		if tree := n.reply(http.MethodGet, "/resource-tree", nil); strings.Count(tree, `"uid"`) < 3 {
			return errors.New(tree)
		}
		return nil
	})
	n.since = time.Now()

	const label = `{"metadata": {"labels": {"patched": "yes"}}}`
	events := fmt.Sprintf("/events?resourceName=web&resourceNamespace=%s&resourceUID=%s", n.name, uid)
	operations := []struct {
		// first is the request that an account without rights is refused, and last the one that does the work.
		name, first, last, success string
		run                        func() string
	}{
		{"get", "get pods", "get pods", "200 OK", func() string { return n.call(http.MethodGet, "/resource", "Pod", nil) }},
		{"patch", "patch pods", "patch pods", "patched", func() string { return n.call(http.MethodPost, "/resource", "Pod", label) }},
		{"patch of a Secret", "patch secrets", "patch secrets", "patched", func() string { return n.call(http.MethodPost, "/resource", "Secret", label) }},
		{"list of actions", "get deployments", "get deployments", "restart", func() string { return n.call(http.MethodGet, "/resource/actions", "Deployment", nil) }},
		{"action", "get deployments", "patch deployments", "200 OK", func() string { return n.call(http.MethodPost, "/resource/actions", "Deployment", "restart") }},
		{"logs", "get pods/log", "get pods/log", "listening", func() string { return n.reply(http.MethodGet, "/logs?podName=web&namespace="+n.name, nil) }},
		{"events", "list events", "list events", "200 OK", func() string { return n.reply(http.MethodGet, events, nil) }},
		{"terminal", "get pods", "get pods", "sum=42", n.terminal},
		{"delete", "delete secrets", "delete secrets", "200 OK", func() string { return n.call(http.MethodDelete, "/resource", "Secret", nil) }},
	}

	n.setMappings()
	for _, operation := range operations {
		assert.Contains(t, operation.run(), impNoMatch, operation.name)
	}

	n.setMappings(impMapping("*", n.name, impAccount))
	for _, operation := range operations {
		mark := time.Now()
		assert.Contains(t, operation.run(), impAccountRefused, operation.name)
		n.audited(mark, operation.first, true)
	}

	exec := func(since time.Time, status int) {
		event := fleettest.WaitForAudit(t, spoke, since, "the shell", func(e fleet.AuditEvent) bool { return e.Namespace == n.name && e.Subresource == "exec" })
		assert.Equal(t, status, event.Code)
		assert.Equal(t, impUser+" as "+n.account, event.User+" as "+event.Impersonated)
	}
	n.grant("view")
	mark := time.Now()
	assert.Contains(t, n.terminal(), n.account+`" cannot`)
	exec(mark, http.StatusForbidden)
	assert.Contains(t, n.call(http.MethodPost, "/resource/actions", "Deployment", "restart"), "403 Forbidden")
	n.audited(mark, "patch deployments", true)

	require.NoError(t, spoke.GrantRules(ctx, n.account, n.name, impRule("pods/exec", "create", "get"), impRule("pods", "patch"), impRule("secrets", "patch", "delete"),
		rbacv1.PolicyRule{APIGroups: []string{"apps"}, Resources: []string{"deployments"}, Verbs: []string{"patch"}}))
	granted := time.Now()
	for _, operation := range operations {
		mark := time.Now()
		assert.Contains(t, operation.run(), operation.success, operation.name)
		n.audited(mark, operation.last, false)
	}
	exec(granted, http.StatusSwitchingProtocols)
	n.assertOnlyAsAccount()
}
