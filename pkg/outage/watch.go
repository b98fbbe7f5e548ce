package outage

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// The protocol does not mark the end of a resumed watch's backlog. The server sends it at once, so a
// pause stands for it; a busy resource, which never pauses, is given maxBacklog.
const (
	backlogPause = 500 * time.Millisecond
	maxBacklog   = 3 * time.Second
)

var errEndedAtOnce = errors.New("the watch ended as soon as it was opened")

// connection is one watch request.
type connection struct {
	flights context.Context
	reopen  <-chan struct{}
}

// Watch waits out an outage or a back-off. It reports a failure as a watch that has ended, because
// RetryWatcher logs every error, and its caller may take NotFound for the end of the resource.
func (s *stream) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	s.register(ctx)
	s.monitor.mu.Lock()
	s.position = options.ResourceVersion
	s.monitor.mu.Unlock()
	conn := s.awaitTurn(ctx)
	if conn == nil {
		return watch.NewEmptyWatch(), nil
	}
	source, err := s.ResourceInterface.Watch(ctx, options)
	if expired(err) {
		events := make(chan watch.Event, 1)
		events <- watch.Event{Type: watch.Error, Object: &apierrors.NewResourceExpired(err.Error()).ErrStatus}
		close(events)
		return watch.NewProxyWatcher(events), nil
	}
	if err != nil {
		s.failed(ctx, err)
		return watch.NewEmptyWatch(), nil
	}

	events := make(chan watch.Event)
	relayed := watch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		err := s.relay(conn, source, events, relayed.StopChan())
		source.Stop()
		if settled := s.disconnect(conn); err != nil && !settled && conn.flights.Err() == nil {
			s.failed(ctx, err)
		}
	}()
	return relayed, nil
}

// expired tells that the history since the last event is lost, so that the cache has to list again.
func expired(err error) bool { return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) }

// awaitTurn returns nil if ctx or the monitor ends first.
func (s *stream) awaitTurn(ctx context.Context) *connection {
	m := s.monitor
	for ctx.Err() == nil && m.lifetime.Err() == nil {
		m.mu.Lock()
		barred, changed, pause := m.barred, m.changed, time.Until(s.retryAt)
		conn := &connection{flights: m.flights, reopen: m.reopen}
		m.mu.Unlock()
		switch {
		case barred:
			m.await(ctx, changed)
		case pause > 0:
			sleep(ctx, min(pause, firstPause), conn.reopen) // the end of an outage may shorten the pause
		default:
			return conn
		}
	}
	return nil
}

// relay passes events on. It returns an error if the server ended the watch.
func (s *stream) relay(conn *connection, source watch.Interface, events chan<- watch.Event, stopped <-chan struct{}) error {
	opened, paused := time.Now(), time.NewTimer(backlogPause)
	defer paused.Stop()
	for {
		select {
		case <-stopped:
			return nil
		case <-conn.reopen:
			return nil
		case <-paused.C:
			s.settle(conn)
		case event, open := <-source.ResultChan():
			if !open {
				return errEndedAtOnce
			}
			if event.Type == watch.Error {
				if err := apierrors.FromObject(event.Object); !expired(err) {
					return err
				}
			}
			select {
			case events <- event:
			case <-stopped:
				return nil
			}
			if event.Type == watch.Error {
				return nil
			}
			if time.Since(opened) < maxBacklog {
				paused.Reset(backlogPause)
			}
		}
	}
}

func (s *stream) settle(conn *connection) {
	s.monitor.mu.Lock()
	defer s.monitor.mu.Unlock()
	s.current, s.worked, s.failures, s.notFounds, s.lastErr = conn, true, 0, 0, nil
}

func (s *stream) disconnect(conn *connection) (settled bool) {
	s.monitor.mu.Lock()
	defer s.monitor.mu.Unlock()
	if s.current != conn {
		return false
	}
	s.current = nil
	return true
}
