package terminal

import (
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	protocol "k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/client-go/rest"
)

func TestWebSocketPassesAnHTTPSProxy(t *testing.T) {
	cluster := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		upgrader := websocket.Upgrader{Subprotocols: []string{protocol.StreamProtocolV5Name}}
		if socket, err := upgrader.Upgrade(w, r, nil); assert.NoError(t, err) {
			_ = socket.Close()
		}
	}))
	defer cluster.Close()
	var tunnels atomic.Int32
	proxy := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tunnels.Add(1)
		onward, err := net.Dial("tcp", r.Host)
		if !assert.NoError(t, err) {
			return
		}
		defer func() { _ = onward.Close() }()
		if client, _, err := http.NewResponseController(w).Hijack(); assert.NoError(t, err) {
			defer func() { _ = client.Close() }()
			_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(onward, client) }()
			_, _ = io.Copy(client, onward)
		}
	}))
	defer proxy.Close()

	config := &rest.Config{Proxy: http.ProxyURL(&url.URL{Scheme: "https", Host: proxy.Listener.Addr().String()})}
	config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cluster.Certificate().Raw})
	socket, err := dialWebSocket(t.Context(), config, &url.URL{Scheme: "https", Host: cluster.Listener.Addr().String(), Path: "/exec"})
	require.NoError(t, err)
	_ = socket.Close()
	assert.EqualValues(t, 1, tunnels.Load())
}
