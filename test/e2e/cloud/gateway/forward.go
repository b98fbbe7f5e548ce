package gateway

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/emu"
)

func (l *Link) serve(x *exchange) {
	ctx, done := l.track(x)
	defer done()
	if mode := l.awaitMode(ctx); mode != Up {
		l.refuseInOutage(x, mode)
		return
	}
	if upgrade := x.request.Upgrade; upgrade != "" && !strings.EqualFold(upgrade, "websocket") {
		x.refuseText(http.StatusBadRequest, "Your client has issued a malformed or illegal request: cannot upgrade to "+upgrade+".")
		return
	}
	proxy := httputil.ReverseProxy{
		Transport:     l.transport,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		Rewrite:       func(r *httputil.ProxyRequest) { l.rewrite(r, x.request) },
		ModifyResponse: func(response *http.Response) error {
			x.logStatus(response.StatusCode)
			response.Body = l.stallable(ctx, response.Body)
			return nil
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { l.refuseInOutage(x, l.awaitMode(ctx)) },
	}
	proxy.ServeHTTP(x.w, x.r.WithContext(ctx))
}

func (l *Link) refuseInOutage(x *exchange, mode Mode) {
	if mode != AgentAway && mode != AgentAwayUnnoticed {
		x.refuse(emu.Refuse(http.StatusServiceUnavailable, "UNAVAILABLE", "The service is currently unavailable."))
		return
	}
	x.refuseText(http.StatusNotFound, fmt.Sprintf("cannot connect to agent: cannot find active connections for cluster(projectNumber: %s, membershipId: %s)", l.key.projectNumber, l.Name))
}

func (l *Link) rewrite(r *httputil.ProxyRequest, request Request) {
	// The path came from EscapedPath, so it always unescapes.
	r.Out.URL.Path, _ = url.PathUnescape(request.Path)
	r.Out.URL.RawPath = request.Path
	r.SetURL(l.backend)
	if l.AgentToken != "" && !impersonates(r.In.Header) {
		r.Out.Header.Set("Authorization", "Bearer "+l.AgentToken)
		r.Out.Header.Set("Impersonate-User", request.Caller)
	}
}

func impersonates(header http.Header) bool {
	for name := range header {
		if strings.HasPrefix(name, "Impersonate-") {
			return true
		}
	}
	return false
}

// stallable makes a response body hold its data while the link is stalled. The body of an upgrade
// must stay writable.
func (l *Link) stallable(ctx context.Context, body io.ReadCloser) io.ReadCloser {
	held := heldBody{ReadCloser: body, wait: func() error {
		l.awaitMode(ctx)
		return ctx.Err()
	}}
	if writer, ok := body.(io.Writer); ok {
		return struct {
			io.ReadCloser
			io.Writer
		}{held, writer}
	}
	return held
}

type heldBody struct {
	io.ReadCloser
	wait func() error
}

func (b heldBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if cut := b.wait(); cut != nil {
		return 0, cut
	}
	return n, err
}
