package probing

import (
	"context"
	"time"

	"github.com/argocd-keyless/argocd-keyless/pkg/credential"
	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/probe"
)

// nowLimit bounds a probe that a person waits for.
const nowLimit = 2 * time.Minute

// Anyone who may read a cluster can ask for a probe, and an exec plugin makes that a process.
var nowSlots = make(chan struct{}, 32)

// Now runs every stage for a person who is waiting, and so does not repeat a remembered failure.
// It fails only when ctx ends.
func Now(ctx context.Context, target probe.Target) (*diagnosis.Report, error) {
	select {
	case nowSlots <- struct{}{}:
		defer func() { <-nowSlots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	limited, cancel := context.WithTimeout(credential.WithoutBackoff(ctx), nowLimit)
	defer cancel()
	return probe.Once(limited, target), ctx.Err()
}
