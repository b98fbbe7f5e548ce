package healing

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/argoproj/argo-cd/v2/pkg/apis/application/v1alpha1"
	clustercache "github.com/argoproj/gitops-engine/pkg/cache"
	synccommon "github.com/argoproj/gitops-engine/pkg/sync/common"
	"k8s.io/client-go/rest"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/probe"
)

// invalidTasks is in gitops-engine's message when it cannot look a sync's kinds up. That comes
// before it changes anything.
const invalidTasks = "tasks are not valid"

// Holds makes a sync that has begun wait for its cluster. To fail it would leave it half applied, and
// a retry would run its hooks again.
func (c Comparison) Holds(sync *v1alpha1.OperationState) bool {
	if !isOutage(c.blindness) || !hasBegun(sync) {
		return false
	}
	hold(sync, c.blindness)
	return true
}

func isOutage(cause *diagnosis.Error) bool { return cause != nil && cause.Reason.Transient() }

func hasBegun(sync *v1alpha1.OperationState) bool {
	return sync.Phase == synccommon.OperationRunning && len(sync.SyncResult.Resources) > 0
}

func hold(sync *v1alpha1.OperationState, cause *diagnosis.Error) {
	// The cause's own text can vary, and each change would queue the app again.
	sync.Message = fmt.Sprintf("waiting for the cluster to return (%s)", cause.Reason)
}

// Resumption is one more look at a sync that has begun. It holds the sync through an outage that
// the comparison before it did not know of yet.
type Resumption struct {
	sync, before *v1alpha1.OperationState
	cacheFailure *diagnosis.Error
	unanswered   atomic.Pointer[diagnosis.Error]
}

// Resume follows the requests that are made with config.
func Resume(sync *v1alpha1.OperationState, config *rest.Config) *Resumption {
	r := &Resumption{sync: sync}
	if hasBegun(sync) {
		r.before = sync.DeepCopy()
		explained := rest.CopyConfig(config)
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return &resumptionTransport{r, explained, next} })
	}
	return r
}

// NoteCache takes the error from reading the cluster's cache, which comes before any change.
func (r *Resumption) NoteCache(err error) { r.cacheFailure = diagnosis.From(err) }

// End takes back a failure that an outage caused before anything was changed.
func (r *Resumption) End(cacheOf func(server string) (clustercache.ClusterCache, error), server string) {
	cause := r.cacheFailure
	if r.sync.Phase == synccommon.OperationFailed && strings.Contains(r.sync.Message, invalidTasks) {
		cause = r.unanswered.Load()
	}
	if r.before == nil || !isOutage(cause) {
		return
	}
	*r.sync = *r.before
	hold(r.sync, cause)
	// A cache that knows of the outage brings the app up again at its end.
	unaware, _ := cacheOf(server)
	if cache, ok := unaware.(*Cache); ok {
		cache.currentLink().monitor.Check()
	}
}

type resumptionTransport struct {
	resumption *Resumption
	config     *rest.Config
	next       http.RoundTripper
}

func (t *resumptionTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.next.RoundTrip(req)
	failure := err
	if err == nil && resp.StatusCode >= http.StatusTooManyRequests {
		// The API server's own 503 is for one aggregated API, which may never return.
		if answer := probe.ReadAnswer(resp); !answer.FromKubernetes {
			failure = answer.Err()
		}
	}
	if failure != nil {
		t.resumption.unanswered.Store(probe.Explain(failure, t.config))
	}
	return resp, err
}

func (t *resumptionTransport) WrappedRoundTripper() http.RoundTripper { return t.next }
