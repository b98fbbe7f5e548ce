package registrar

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/argocd-keyless/argocd-keyless/pkg/registration"
	"github.com/argocd-keyless/argocd-keyless/pkg/workload"
)

// departed handles a source that the API server says does not exist. It was deleted or moved.
func (r *reconciler) departed(ctx context.Context, s *subject) outcome {
	if s.entry == nil {
		r.departures.forget(s.source)
		return outcome{}
	}
	state, seen := r.departures.finalState(s.source)
	if !seen {
		state = sourceState(s.entry.Annotations[stateAnnotation])
	}
	switch {
	case state == moved || state == paused:
		return r.keepMoved(ctx, s)
	case seen || state == deleting || s.entry.Annotations[movableAnnotation] == "" || r.KeepEntries:
		return r.remove(ctx, s, "its source was deleted")
	}
	return r.departedUnseen(ctx, s)
}

// departedUnseen tells a deletion from a move when the registrar saw neither. A finalizer would
// tell too, but it would block the deletion of the namespace and travel with the move.
func (r *reconciler) departedUnseen(ctx context.Context, s *subject) outcome {
	if s.source.Kind == registration.Cluster {
		// A move takes the kubeconfig away before the Cluster.
		if left, _ := r.sources.secret(ctx, s.source.Namespace, s.source.Name+kubeconfigSuffix); left != nil {
			return r.remove(ctx, s, "its source was deleted")
		}
	}
	// Deleting a Cluster ends its API server, and moving it does not.
	if workload.Answers(ctx, connectionOf(s.entry).Anonymous().RESTConfig()) {
		return r.keepMoved(ctx, s)
	}
	if left := r.DeletionGrace - r.departures.silentFor(s.source); left > 0 {
		o := waitingFor(fmt.Sprintf("the source is gone and its cluster does not answer; the entry goes if that lasts for %s", r.DeletionGrace))
		o.recheck = max(min(left, r.DeletionGrace/8), time.Second)
		return o
	}
	return r.remove(ctx, s, "its source was deleted and its cluster no longer answers")
}

// keepMoved records the verdict, so that a later outage of the moved cluster does not reopen it.
func (r *reconciler) keepMoved(ctx context.Context, s *subject) outcome {
	if s.entry == nil {
		return outcome{}
	}
	entry := s.entry.DeepCopy()
	entry.Annotations[stateAnnotation] = string(moved)
	if err := r.entries.save(ctx, s.source, s.entry, entry); err != nil {
		return failure(err)
	}
	return s.keep("its source seems to have moved to another management cluster")
}

// deselected tells a Cluster whose labels changed, which opts out, from a changed selector: a typo
// in a flag must not empty Argo CD.
func (r *reconciler) deselected(ctx context.Context, s *subject) outcome {
	if s.entry == nil {
		return outcome{}
	}
	if before, err := labels.Parse(s.entry.Annotations[selectorAnnotation]); err != nil || before.Matches(labels.Set(s.object.GetLabels())) {
		return s.keep("--cluster-selector has changed and no longer selects its source")
	}
	return r.optOut(ctx, s)
}

func (r *reconciler) optOut(ctx context.Context, s *subject) outcome {
	if s.entry == nil {
		return outcome{}
	}
	hadAccount := s.hasAccount()
	o := r.remove(ctx, s, "its source opted out")
	if hadAccount && s.entry == nil {
		r.revoke(ctx, s)
	}
	return o
}

func (r *reconciler) remove(ctx context.Context, s *subject, why string) outcome {
	if r.KeepEntries {
		return s.keep("%s, and --keep-entries is set", why)
	}
	if err := r.entries.remove(ctx, s.entry); err != nil {
		return failure(err)
	}
	r.departures.forget(s.source)
	r.reporter.note(s, reasonRemoved, fmt.Sprintf("Removed %s from Argo CD: %s", s.source.EntryName(), why))
	s.entry = nil
	return outcome{}
}

// keep is the outcome for an entry that stays although the registrar no longer looks after it.
func (s *subject) keep(why string, args ...any) outcome {
	if s.entry == nil {
		return outcome{}
	}
	message := fmt.Sprintf("%s stays in Argo CD but is no longer updated: %s.", s.source.EntryName(), fmt.Sprintf(why, args...))
	if s.hasAccount() {
		message += " Its token expires at " + timeOf(s.entry, tokenExpiresAnnotation).Format(time.RFC3339) + "."
	}
	return outcome{state: kept, reason: reasonKept, message: message + " To remove it, delete Secret " + s.entry.Name + "."}
}
