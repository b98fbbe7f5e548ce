package suite

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/cloudtest"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/emu"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet/fleettest"
)

// identityRecorder is a tenant's own server: a working cluster that records what it receives.
type identityRecorder struct {
	*httptest.Server
	connections, open atomic.Int32
	requests          emu.Log[string]
}

func newIdentityRecorder(t *testing.T) *identityRecorder {
	r, proxy := &identityRecorder{}, spoke.Proxy()
	r.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.requests.Add(emu.Bearer(request))
		r.open.Add(1)
		defer r.open.Add(-1)
		proxy.ServeHTTP(w, request)
	}))
	r.Config.ErrorLog = log.New(io.Discard, "", 0)
	r.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		r.connections.Add(1)
		return ctx
	}
	r.EnableHTTP2 = true
	r.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}, MinVersion: tls.VersionTLS12}
	r.StartTLS()
	t.Cleanup(func() {
		_ = r.Config.Close() // Close alone would wait for the watches
		r.Close()
	})
	return r
}

func (r *identityRecorder) received() []string {
	return r.requests.Select(func(string) bool { return true })
}

// tokens lists each bearer token that has arrived, once.
func (r *identityRecorder) tokens() []string {
	return slices.Compact(slices.Sorted(slices.Values(r.requests.Select(func(token string) bool { return token != "" }))))
}

func (r *identityRecorder) waitForStreams(t *testing.T, wanted bool) {
	t.Helper()
	fleettest.Eventually(t, fmt.Sprintf("open streams to be %t", wanted), func(context.Context) error {
		if open := r.open.Load(); open > 0 != wanted {
			return fmt.Errorf("%d are open", open)
		}
		return nil
	})
}

// config pins the server's CA, unless the members have TLS settings of their own, which come later.
func (r *identityRecorder) config(members string) string {
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.Certificate().Raw})
	return fmt.Sprintf(`{"tlsClientConfig": {"caData": %q}, %s}`, base64.StdEncoding.EncodeToString(ca), members)
}

func (r *identityRecorder) cluster(project, members string) map[string]any {
	return map[string]any{"name": cloudtest.Name("cluster"), "server": r.URL, "project": project, "config": json.RawMessage(r.config(members))}
}

func identityCreate(t *testing.T, session *fleet.Session, cluster map[string]any) error {
	return session.REST(t.Context(), http.MethodPost, "/api/v1/clusters", cluster, nil)
}
