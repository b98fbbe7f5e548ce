package outage

import (
	"context"
	"io"
	"net/http"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/probe"
)

// admit returns the context for a new request, or why none may be sent.
func (m *Monitor) admit() (context.Context, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.lifetime.Err() != nil:
		return nil, errStopped
	case m.barred:
		return nil, m.cause
	}
	return m.flights, nil
}

// transport keeps requests from a cluster that is away, and reports on the others.
type transport struct {
	monitor *Monitor
	next    http.RoundTripper
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.send(req)
	if err != nil && req.Context().Err() == nil {
		t.monitor.unanswered.Add(1)
	}
	return resp, err
}

func (t *transport) send(req *http.Request) (*http.Response, error) {
	m := t.monitor
	flights, err := m.admit()
	if err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, err
	}
	ctx, cancel := context.WithCancel(req.Context())
	detach := context.AfterFunc(flights, cancel)
	release := func() {
		detach()
		cancel()
	}

	resp, err := t.next.RoundTrip(req.WithContext(ctx))
	if err == nil {
		err = t.judge(resp)
	} else if req.Context().Err() == nil {
		err = t.report(err, flights)
	}
	if err != nil {
		release()
		return nil, err
	}
	resp.Body = &heardBody{ReadCloser: resp.Body, monitor: m, release: release}
	return resp, nil
}

func (t *transport) report(err error, flights context.Context) error {
	m, known := t.monitor, diagnosis.From(err)
	switch {
	case flights.Err() != nil:
		if cause, _ := m.Away(); cause != nil {
			return cause
		}
	case known != nil && known.Stage == diagnosis.Network: // Guard's verdict
		m.fail(known)
	default:
		m.suspect()
	}
	return err
}

// judge takes over a gateway's 429, which speaks for all requests. The API server's own is about
// one request, and client-go retries that when it is told to.
func (t *transport) judge(resp *http.Response) error {
	m := t.monitor
	if resp.StatusCode < http.StatusBadRequest || resp.StatusCode == http.StatusNotFound {
		return nil
	}
	answer := probe.ReadAnswer(resp)
	if !answer.FromKubernetes && (answer.Code == http.StatusTooManyRequests || answer.RetryAfter > 0) {
		_ = resp.Body.Close()
		cause := probe.Explain(answer.Err(), m.direct)
		m.fail(cause)
		return cause
	}
	if !answer.FromKubernetes || answer.Code == http.StatusUnauthorized || answer.Code >= http.StatusInternalServerError {
		m.suspect()
	}
	return nil
}

func (t *transport) WrappedRoundTripper() http.RoundTripper { return t.next }

// heardBody takes each byte as a sign of life.
type heardBody struct {
	io.ReadCloser
	monitor *Monitor
	release func()
}

func (b *heardBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 {
		b.monitor.heard()
	}
	return n, err
}

func (b *heardBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}
