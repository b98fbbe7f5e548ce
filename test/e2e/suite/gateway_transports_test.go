package suite

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/argocd-keyless/argocd-keyless/server/terminal"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/google"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet/fleettest"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/kubelet"
)

// terminalRelay is a terminal.Session whose messages are bare input, and frames of output.
type terminalRelay struct{ socket *websocket.Conn }

func (s terminalRelay) Read(p []byte) (int, error) {
	_, message, err := s.socket.ReadMessage()
	if err != nil {
		return 0, io.EOF
	}
	return copy(p, message), nil
}

func (s terminalRelay) Write(p []byte) (int, error) {
	return len(p), s.socket.WriteJSON(map[string]string{"data": string(p)})
}

func (terminalRelay) Next() *remotecommand.TerminalSize { return nil }

// The server's host is known only to the config's proxy, and only the impersonated user may exec.
func TestTerminalProtocolsCarryCredentialImpersonationAndProxy(t *testing.T) {
	t.Parallel()
	const namespace = "terminal-protocols"
	caller := google.Email("gateway", namespace)
	require.NoError(t, spoke.CreateNamespace(t.Context(), namespace))
	fleettest.Must(spoke.Kubelet.CreatePod(t.Context(), metav1.ObjectMeta{Namespace: namespace, Name: "pod"}, kubelet.Behavior{}))(t)
	require.NoError(t, spoke.GrantRules(t.Context(), caller, fleet.AllNamespaces,
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"users"}, Verbs: []string{"impersonate"}}))

	for protocol, verb := range map[string]string{"WebSocket": "get", "SPDY": "create"} {
		t.Run(protocol, func(t *testing.T) {
			user, mark := "terminal-"+verb, time.Now()
			require.NoError(t, spoke.GrantRules(t.Context(), user, namespace,
				rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods/exec"}, Verbs: []string{verb}}))
			config := spoke.TokenConfig(env.Cloud.Google.NewToken(caller))
			config.Host = fleettest.Must(spoke.NewEKSURL("eu-west-1"))(t)
			config.Proxy = http.ProxyURL(fleettest.Must(url.Parse(env.Cloud.ProxyURL()))(t))
			config.Impersonate.UserName = user

			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if socket, err := new(websocket.Upgrader).Upgrade(w, r, nil); assert.NoError(t, err) {
					request := terminal.Request{HTTP: r, Log: logrus.NewEntry(logrus.New()), Namespace: namespace, Pod: "pod", Container: kubelet.ContainerName}
					request.Serve(config, []string{"sh"}, "", terminalRelay{socket}, socket)
				}
			}))
			defer server.Close()
			socket, response, err := new(websocket.Dialer).DialContext(t.Context(), "ws"+strings.TrimPrefix(server.URL, "http"), nil)
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			defer func() { _ = socket.Close() }()

			require.NoError(t, socket.WriteMessage(websocket.TextMessage, []byte("echo in-$HOSTNAME; exit\n")))
			assert.Contains(t, (&terminalTab{t: t, socket: socket}).waitForClose(), "in-pod")
			fleettest.WaitForAudit(t, spoke, mark, "the exec", func(e fleet.AuditEvent) bool {
				return e.User == caller && e.Impersonated == user && e.Verb == verb && e.Code == http.StatusSwitchingProtocols
			})
		})
	}
}
