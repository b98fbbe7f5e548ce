package healing

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/outage"
	"github.com/argocd-keyless/argocd-keyless/pkg/probe"
)

// maxBuildPause is long because each attempt lists every kind.
const maxBuildPause = 2 * time.Minute

// EnsureSynced builds the cache if need be. It fails as soon as the cluster is found to be away,
// so that one cluster cannot occupy the workers of all.
func (c *Cache) EnsureSynced() error {
	_, _, err := c.ensureBuilt()
	return err
}

func (c *Cache) ensureBuilt() (l *link, builtAt time.Time, err error) {
	for waited := false; ; {
		c.mu.Lock()
		l = c.link
		cause, changed := l.monitor.Away()
		switch {
		case c.closed:
			err = errClosed
		case cause != nil:
			err = cause
		case c.building != nil:
		case c.isFresh(l):
			builtAt = l.builtAt
		case l.failure != nil && (waited || time.Now().Before(l.retryAt)):
			err = l.failure
		default:
			c.building, l.triedAt = make(chan struct{}), time.Now()
			go c.build()
		}
		building := c.building
		c.mu.Unlock()
		if err != nil || building == nil {
			return l, builtAt, err
		}
		select {
		case <-building:
			waited = true
		case <-changed:
		}
	}
}

// isFresh needs c.mu held.
func (c *Cache) isFresh(l *link) bool {
	return !l.builtAt.IsZero() && (c.timeouts.Resync == 0 || time.Since(l.builtAt) < c.timeouts.Resync)
}

func (c *Cache) build() {
	c.work.Lock()
	defer c.work.Unlock()
	l := c.applyPending()
	err := l.monitor.Build(func() error {
		err := recovered(c.engine.EnsureSynced)
		if err != nil {
			// Stop the watches that did start, and make the engine forget the failure: we decide when to retry.
			c.engine.Invalidate()
		}
		return err
	})
	c.noteInfo()

	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.building)
	c.building, l.triedAt = nil, time.Now()
	switch {
	case l != c.link:
	case err == nil:
		l.builtAt, l.failure, l.failures = l.triedAt, nil, 0
		if c.owesRefresh {
			go c.heal()
		}
	default:
		l.builtAt, l.failure, l.retryAt = time.Time{}, explain(err, l.config), l.triedAt.Add(c.timeouts.Retry)
		l.failures++
		c.owesRefresh = true
		c.retryLater(l)
	}
}

// recovered keeps a panic over one cluster's odd answer from ending the controller.
func recovered(task func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return task()
}

// retryLater tries again if nobody else has: apps would ask only at their next refresh, minutes
// from now. It needs c.mu held.
func (c *Cache) retryLater(l *link) {
	failedAt := l.triedAt
	time.AfterFunc(c.timeouts.Retry+outage.Backoff(l.failures, 2*time.Second, maxBuildPause), func() {
		c.mu.Lock()
		due := c.link == l && l.triedAt.Equal(failedAt)
		c.mu.Unlock()
		if due {
			_ = c.EnsureSynced() // the build records its failure
		}
	})
}

// heal builds the cache now if need be, and then refreshes the apps. If that fails, the end of the
// outage or of a later build calls it again.
func (c *Cache) heal() {
	c.mu.Lock()
	c.owesRefresh, c.link.retryAt = true, time.Time{}
	c.mu.Unlock()
	if c.EnsureSynced() != nil {
		return
	}
	c.mu.Lock()
	owed := c.owesRefresh
	c.owesRefresh = false
	c.mu.Unlock()
	if owed {
		c.refreshApps()
	}
}

// isUnanswered tells a failure that says nothing about the object that was asked for.
func isUnanswered(err error) bool {
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok {
		code := answer.ErrStatus.Code
		return code == http.StatusUnauthorized || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError
	}
	_, ok := errors.AsType[*url.Error](err)
	return ok
}

func explain(err error, config *rest.Config) *diagnosis.Error {
	// A 500 tends to be about one kind, such as a failed conversion webhook, which err's text names.
	if diagnosis.From(err) != nil || apierrors.IsForbidden(err) || isUnanswered(err) && !apierrors.IsInternalError(err) {
		return probe.Explain(err, config)
	}
	return diagnosis.New(diagnosis.Cache, diagnosis.CacheSyncFailed, "%v", err).
		WithFix("Repair the API that is named, or leave it out with resource.exclusions in argocd-cm.")
}
