package registrar

import (
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/argocd-keyless/argocd-keyless/pkg/registration"
)

// departures remembers how sources went, until their entries are dealt with. A source can be paused,
// marked and deleted faster than a worker gets to it; the watch's last event shows all of that.
type departures struct {
	mu    sync.Mutex
	known map[registration.Source]departure
}

type departure struct {
	// final is the source as the watch saw it go, or nil.
	final       metav1.Object
	silentSince time.Time
}

func (d *departures) change(source registration.Source, apply func(*departure)) departure {
	d.mu.Lock()
	defer d.mu.Unlock()
	known := d.known[source]
	apply(&known)
	if d.known == nil {
		d.known = map[registration.Source]departure{}
	}
	if d.known[source] = known; known.final == nil && known.silentSince.IsZero() {
		delete(d.known, source)
	}
	return known
}

func (d *departures) saw(source registration.Source, final metav1.Object) {
	d.change(source, func(known *departure) { known.final = final })
}

// returned forgets the departure of an earlier object of this name, but not of this one: it may
// have gone since it was read.
func (d *departures) returned(source registration.Source, object metav1.Object) {
	d.change(source, func(known *departure) {
		if known.final == nil || known.final.GetUID() != object.GetUID() {
			*known = departure{}
		}
	})
}

func (d *departures) forget(source registration.Source) {
	d.change(source, func(known *departure) { *known = departure{} })
}

func (d *departures) finalState(source registration.Source) (state sourceState, seen bool) {
	if final := d.change(source, func(*departure) {}).final; final != nil {
		return stateOf(final), true
	}
	return "", false
}

// silentFor notes that the source's cluster did not answer, and returns for how long it has not.
func (d *departures) silentFor(source registration.Source) time.Duration {
	return time.Since(d.change(source, func(known *departure) {
		if known.silentSince.IsZero() {
			known.silentSince = time.Now()
		}
	}).silentSince)
}
