package terminal

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gorilla/websocket"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	protocol "k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/exec"

	"github.com/argocd-keyless/argocd-keyless/pkg/probe"
)

// client-go 0.31 has an executor for this protocol. It is not used because it discards the body of
// a refusal, takes a stream that a gateway closes politely for a clean exit, and logs on its own.

const (
	pingPeriod = 5 * time.Second
	// maxSilence is how long the cluster may leave pings unanswered.
	maxSilence = time.Minute
	maxMessage = 4 << 20
)

func newDialer(config *rest.Config, target *url.URL) (*websocket.Dialer, error) {
	trust, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, err
	}
	findProxy := config.Proxy
	if findProxy == nil {
		findProxy = http.ProxyFromEnvironment // as for SPDY
	}
	proxy, err := findProxy(&http.Request{URL: target})
	dialer := &websocket.Dialer{TLSClientConfig: trust, Subprotocols: []string{protocol.StreamProtocolV5Name}}
	if proxy != nil && proxy.Scheme == "https" {
		// gorilla knows only plain proxies, so it gets a connection that is already encrypted.
		proxy = &url.URL{Scheme: "http", User: proxy.User, Host: net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), "443"))}
		dialer.NetDialContext = (&tls.Dialer{Config: trust}).DialContext
	}
	dialer.Proxy = http.ProxyURL(proxy)
	return dialer, err
}

func dialWebSocket(ctx context.Context, config *rest.Config, target *url.URL) (*websocket.Conn, error) {
	dialer, err := newDialer(config, target)
	if err != nil {
		return nil, err
	}
	var socket *websocket.Conn
	authenticated, err := rest.HTTPWrappersForConfig(config, roundTripperFunc(func(req *http.Request) (resp *http.Response, err error) {
		socket, resp, err = dialer.DialContext(req.Context(), "ws"+strings.TrimPrefix(req.URL.String(), "http"), req.Header)
		if errors.Is(err, websocket.ErrBadHandshake) {
			return resp, nil // the wrappers drop a token that gets a 401
		}
		return resp, err
	}))
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	resp, err := authenticated.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	if socket != nil && socket.Subprotocol() == protocol.StreamProtocolV5Name {
		return socket, nil
	}
	if socket != nil {
		_ = socket.Close()
	}
	return nil, refusal{probe.ReadAnswer(resp)}
}

// streamWebSocket speaks v5.channel.k8s.io, in which the first byte of a message names its stream.
func streamWebSocket(ctx context.Context, socket *websocket.Conn, terminal *attempt) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	sender := &sender{socket: socket}
	go sender.input(terminal)
	go sender.sizes(terminal)
	go sender.pings(ctx)

	extend := func(string) error { return socket.SetReadDeadline(time.Now().Add(maxSilence)) }
	socket.SetPongHandler(extend)
	socket.SetReadLimit(maxMessage)
	var status []byte
	for extend("") == nil {
		_, message, err := socket.ReadMessage()
		if err != nil {
			break
		}
		if len(message) < 2 {
			continue
		}
		switch message[0] {
		case protocol.StreamStdOut, protocol.StreamStdErr:
			_, _ = terminal.Write(message[1:]) // never fails
		case protocol.StreamErr:
			if status = append(status, message[1:]...); json.Valid(status) || len(status) > maxMessage {
				return readStatus(status)
			}
		}
	}
	return errCut
}

// readStatus takes the last message of an exec.
func readStatus(encoded []byte) error {
	var status metav1.Status
	if json.Unmarshal(encoded, &status) != nil {
		return errCut
	}
	if status.Status == metav1.StatusSuccess {
		return nil
	}
	if status.Reason == protocol.NonZeroExitCodeReason && status.Details != nil {
		for _, cause := range status.Details.Causes {
			if code, err := strconv.Atoi(cause.Message); err == nil && cause.Type == protocol.ExitCodeCauseType {
				return exec.CodeExitError{Err: execError(status.Message), Code: code}
			}
		}
	}
	return execError(status.Message)
}

// sender writes to the cluster. It stops at the first error, which the reading side also meets.
type sender struct {
	socket *websocket.Conn
	mu     sync.Mutex
}

func (s *sender) send(stream byte, data []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.socket.WriteMessage(websocket.BinaryMessage, append([]byte{stream}, data...)) == nil
}

func (s *sender) input(terminal *attempt) {
	for buffer := make([]byte, 16<<10); ; {
		n, err := terminal.Read(buffer)
		if err != nil {
			s.send(protocol.StreamClose, []byte{protocol.StreamStdIn})
			return
		}
		if !s.send(protocol.StreamStdIn, buffer[:n]) {
			return
		}
	}
}

func (s *sender) sizes(terminal *attempt) {
	for size := terminal.Next(); size != nil; size = terminal.Next() {
		if encoded, err := json.Marshal(size); err != nil || !s.send(protocol.StreamResize, encoded) {
			return
		}
	}
}

func (s *sender) pings(ctx context.Context) {
	for ticks := time.Tick(pingPeriod); ; {
		select {
		case <-ticks:
			_ = s.socket.WriteControl(websocket.PingMessage, nil, time.Now().Add(maxSilence))
		case <-ctx.Done():
			return
		}
	}
}
