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

// Links sits in the transport of each cluster cache, to notice failing watches and to end the
// connections of an entry that is gone. The zero value is ready.
type Links struct {
	trouble atomic.Pointer[func(server string)]

	mu       sync.Mutex
	byServer map[string]*link
}

type link struct {
	base http.RoundTripper
	// alive ends with the entry, not with one of its configs.
	alive context.Context
	end   context.CancelFunc
}

func (l *Links) onTrouble(notify func(server string)) { l.trouble.Store(&notify) }

// Attach is for each config that a cluster's cache is about to get.
func (l *Links) Attach(server string, config *rest.Config) {
	l.mu.Lock()
	defer l.mu.Unlock()
	current := l.byServer[server]
	if current == nil {
		current = &link{}
		current.alive, current.end = context.WithCancel(context.Background())
		if l.byServer == nil {
			l.byServer = map[string]*link{}
		}
		l.byServer[server] = current
	}
	retire(current.base)
	current.base = config.Transport
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return &watchedTransport{next: next, alive: current.alive, trouble: func() {
			if notify := l.trouble.Load(); notify != nil {
				(*notify)(server)
			}
		}}
	})
}

func (l *Links) cut(server string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	current := l.byServer[server]
	if current != nil {
		delete(l.byServer, server)
		current.end()
		retire(current.base)
	}
	return current != nil
}

func retire(transport http.RoundTripper) {
	if transport == nil {
		return
	}
	for _, wait := range lingerChecks {
		time.AfterFunc(wait, func() { utilnet.CloseIdleConnectionsFor(transport) })
	}
}

type watchedTransport struct {
	next    http.RoundTripper
	alive   context.Context
	trouble func()
}

func (t *watchedTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t *watchedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(req.Context())
	stop := context.AfterFunc(t.alive, cancel)
	if t.alive.Err() != nil {
		cancel()
	}
	body := &watchedBody{ctx: ctx, trouble: t.trouble, release: func() { stop(); cancel() }}

	resp, err := t.next.RoundTrip(req.WithContext(ctx))
	if err != nil {
		body.failed()
		body.release()
		return nil, err
	}
	if resp.StatusCode >= http.StatusInternalServerError || resp.StatusCode >= http.StatusBadRequest && req.URL.Query().Has("watch") {
		body.failed()
	}
	body.ReadCloser, resp.Body = resp.Body, body
	return resp, nil
}

type watchedBody struct {
	io.ReadCloser
	ctx              context.Context
	trouble, release func()
}

// failed ignores a request that we ended ourselves.
func (b *watchedBody) failed() {
	if !errors.Is(b.ctx.Err(), context.Canceled) {
		b.trouble()
	}
}

func (b *watchedBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if err != nil && !errors.Is(err, io.EOF) {
		b.failed()
	}
	return n, err
}

func (b *watchedBody) Close() error {
	b.release()
	return b.ReadCloser.Close()
}
