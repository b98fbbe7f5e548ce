package cloudtest

import (
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/argocd-keyless/argocd-keyless/pkg/credential"
)

// Process is one Argo CD process: a cache, on a clock that moves only when a test says so.
type Process struct {
	Clock *clocktesting.FakeClock
	Env   credential.Environment
}

// NewProcess returns a Process that has fetched nothing yet.
func NewProcess() Process {
	clock := clocktesting.NewFakeClock(time.Now())
	return Process{clock, credential.Environment{Cache: credential.NewCache(clock, 1000)}}
}
