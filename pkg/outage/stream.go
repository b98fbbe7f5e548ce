package outage

import (
	"context"
	"errors"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/probe"
)

const (
	// brokenAfter failures in a row, a stream is taken to have a fault of its own. Fewer are normal
	// while an API server starts.
	brokenAfter    = 3
	maxStreamPause = 30 * time.Second
)

// Dynamic wraps a client made from Config, for a cache that retries its lists in a loop and its
// watches with client-go's RetryWatcher. Those loops may run at any pace: the wrapper decides when
// a request is sent.
func (m *Monitor) Dynamic(client dynamic.Interface) dynamic.Interface {
	return dynamicClient{monitor: m, next: client}
}

type dynamicClient struct {
	monitor *Monitor
	next    dynamic.Interface
}

func (c dynamicClient) Resource(resource schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	next := c.next.Resource(resource)
	return resourceClient{&stream{ResourceInterface: next, monitor: c.monitor, key: streamKey{resource: resource}}, next}
}

type resourceClient struct {
	*stream
	next dynamic.NamespaceableResourceInterface
}

func (c resourceClient) Namespace(namespace string) dynamic.ResourceInterface {
	return &stream{ResourceInterface: c.next.Namespace(namespace), monitor: c.monitor, key: streamKey{c.key.resource, namespace}}
}

type streamKey struct {
	resource  schema.GroupVersionResource
	namespace string
}

// stream is the lists and watches of one resource in one namespace, or in all.
type stream struct {
	dynamic.ResourceInterface
	monitor *Monitor
	key     streamKey

	// The monitor's lock guards the rest.
	current   *connection // set while a watch is open and has delivered its backlog
	worked    bool
	failures  int
	notFounds int
	lastErr   error
	retryAt   time.Time
	// position is the resource version at which the last watch was to start.
	position string
	// owesTry makes the end of an outage wait for one more attempt.
	owesTry bool
}

// List fails at once, with no request, during an outage or a back-off: its caller may hold a lock.
func (s *stream) List(ctx context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	m := s.monitor
	m.mu.Lock()
	building, resting, lastErr := m.building, time.Now().Before(s.retryAt), s.lastErr
	m.mu.Unlock()
	switch {
	case building:
		return s.listPatiently(ctx, options)
	case resting:
		return nil, lastErr
	}
	var list *unstructured.UnstructuredList
	_, err := m.admit()
	if err == nil {
		list, err = s.ResourceInterface.List(ctx, options)
	}
	// A cache may give up for good on what it is not allowed to list.
	if !apierrors.IsForbidden(err) && !apierrors.IsUnauthorized(err) {
		s.register(ctx)
	}
	if err != nil {
		s.failed(ctx, err)
	}
	return list, err
}

func (s *stream) listPatiently(ctx context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	for {
		_, changed := s.monitor.Away()
		_, err := s.monitor.admit()
		if err == nil {
			var list *unstructured.UnstructuredList
			if list, err = s.ResourceInterface.List(ctx, options); !throttled(err) {
				return list, err
			}
		}
		if !throttled(err) {
			return nil, err
		}
		if !s.monitor.await(ctx, changed) {
			return nil, errStopped
		}
	}
}

func throttled(err error) bool {
	cause := diagnosis.From(err)
	return cause != nil && cause.Reason == diagnosis.Throttled
}

// await returns false if ctx or the monitor ends before the channel closes.
func (m *Monitor) await(ctx context.Context, closed <-chan struct{}) bool {
	select {
	case <-closed:
		return true
	case <-ctx.Done():
	case <-m.lifetime.Done():
	}
	return false
}

func (s *stream) register(ctx context.Context) {
	s.monitor.mu.Lock()
	defer s.monitor.mu.Unlock()
	if ctx.Err() == nil {
		s.monitor.streams[s.key] = s
	}
}

// failed backs the stream off, unless the whole cluster is to blame.
func (s *stream) failed(ctx context.Context, err error) {
	m := s.monitor
	notFound, forbidden := apierrors.IsNotFound(err), apierrors.IsForbidden(err)
	if !notFound && !forbidden && ctx.Err() == nil {
		<-m.suspect()
	}
	if _, away := m.admit(); away != nil || ctx.Err() != nil {
		return
	}

	m.mu.Lock()
	s.failures, s.owesTry = s.failures+1, false
	s.lastErr, s.retryAt = err, time.Now().Add(Backoff(s.failures, firstPause, maxStreamPause))
	rightLost := forbidden && s.worked
	s.worked = s.worked && !forbidden
	if notFound {
		s.notFounds++
	}
	failures, notFounds, vital := s.failures, s.notFounds, s.vital()
	m.storageFailed = m.storageFailed || vital && failures >= brokenAfter
	m.mu.Unlock()

	switch {
	case rightLost:
		call(m.hooks.RightLost)
	case notFound && notFounds&(notFounds-1) == 0: // ever more rarely, if discovery goes on listing it
		call(m.hooks.NotFound)
	case vital && failures >= brokenAfter:
		m.fail(probe.Explain(err, m.direct))
	case failures == brokenAfter:
		m.log.Error(probe.Explain(err, m.direct), "Cannot watch a resource; retrying with backoff",
			"resource", s.key.resource.GroupResource().String(), "namespace", s.key.namespace)
	}
}

// vital tells a failure that speaks for the cluster: an API server that has lost its storage, or
// sheds our load, still answers /version. It needs the monitor's lock held.
func (s *stream) vital() bool {
	answer, ok := errors.AsType[*apierrors.StatusError](s.lastErr)
	return ok && s.key.resource.Group == "" &&
		(answer.ErrStatus.Code >= http.StatusInternalServerError || answer.ErrStatus.Code == http.StatusTooManyRequests)
}

// behind tells whether the end of an outage waits for this stream. It needs the monitor's lock held.
func (s *stream) behind() bool {
	if s.current != nil && s.current.flights.Err() == nil {
		return false
	}
	return s.failures < brokenAfter || s.vital() || s.owesTry
}
