package outage_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/argocd-keyless/argocd-keyless/pkg/outage"
)

func TestCoalescerSlowsDownWhileBusyAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs, triggers, seen atomic.Int32
		c := &outage.Coalescer{MinGap: time.Second, MaxGap: 15 * time.Second, Task: func() {
			runs.Add(1)
			seen.Store(triggers.Load())
			time.Sleep(300 * time.Millisecond)
		}}
		for range 6000 {
			triggers.Add(1)
			c.Trigger()
			time.Sleep(100 * time.Millisecond)
		}
		time.Sleep(time.Minute)
		assert.InDelta(t, 43, runs.Load(), 2, "four a minute, after the first few")
		assert.Equal(t, triggers.Load(), seen.Load())

		before := runs.Load()
		c.Trigger()
		time.Sleep(2 * time.Second)
		assert.Equal(t, before+1, runs.Load(), "after a rest it is quick again")
	})
}
