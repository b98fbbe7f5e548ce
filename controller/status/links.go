package status

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
)

// lingerChecks are the times after which a retired transport's connections are closed. Only idle
// ones can be, and its watches take a moment to end.
var lingerChecks = []time.Duration{time.Second, 5 * time.Second, time.Minute}

// Links sits in the transport of each cluster cache, to notice failing watches and to close the
// connections of a config that is no longer used. The zero value is ready.
type Links struct {
	trouble atomic.Pointer[func(server string)]
	// transports holds each server's current http.RoundTripper.
	transports sync.Map
}

func (l *Links) onTrouble(notify func(server string)) { l.trouble.Store(&notify) }

// Attach is for each config that a cluster's cache is about to get.
func (l *Links) Attach(server string, config *rest.Config) {
	retire(l.transports.Swap(server, config.Transport))
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return &watchedTransport{next: next, trouble: func() {
			if notify := l.trouble.Load(); notify != nil {
				(*notify)(server)
			}
		}}
	})
}

func (l *Links) remove(server string) bool { return retire(l.transports.LoadAndDelete(server)) }

func retire(previous any, found bool) bool {
	if transport, ok := previous.(http.RoundTripper); ok {
		for _, wait := range lingerChecks {
			time.AfterFunc(wait, func() { utilnet.CloseIdleConnectionsFor(transport) })
		}
	}
	return found
}

type watchedTransport struct {
	next    http.RoundTripper
	trouble func()
}

func (t *watchedTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t *watchedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	failed := func() {
		if !errors.Is(req.Context().Err(), context.Canceled) {
			t.trouble()
		}
	}
	resp, err := t.next.RoundTrip(req)
	if err != nil {
		failed()
		return nil, err
	}
	if resp.StatusCode >= http.StatusInternalServerError || resp.StatusCode >= http.StatusBadRequest && req.URL.Query().Has("watch") {
		failed()
	}
	resp.Body = &watchedBody{ReadCloser: resp.Body, failed: failed}
	return resp, nil
}

type watchedBody struct {
	io.ReadCloser
	failed func()
	// closed is set when a watch is renewed, which fails the read under way.
	closed atomic.Bool
}

func (b *watchedBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if err != nil && !errors.Is(err, io.EOF) && !b.closed.Load() {
		b.failed()
	}
	return n, err
}

func (b *watchedBody) Close() error {
	b.closed.Store(true)
	return b.ReadCloser.Close()
}
