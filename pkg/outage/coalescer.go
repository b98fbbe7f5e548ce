package outage

import (
	"sync"
	"time"
)

// Coalescer runs a task once for any number of triggers. While they keep coming, the gap between
// runs doubles from MinGap up to MaxGap. Runs never overlap, and one follows the last trigger.
type Coalescer struct {
	MinGap, MaxGap time.Duration
	Task           func()

	mu            sync.Mutex
	wanted, armed bool
	gap           time.Duration
	lastRun       time.Time
}

// Trigger asks for a run. It does not block.
func (c *Coalescer) Trigger() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wanted = true
	c.arm()
}

func (c *Coalescer) arm() {
	if c.armed || !c.wanted {
		return
	}
	rested := time.Since(c.lastRun)
	c.gap = min(2*c.gap, c.MaxGap)
	if rested > c.MaxGap {
		c.gap = c.MinGap
	}
	c.armed = true
	time.AfterFunc(max(c.MinGap, c.gap-rested), c.run)
}

func (c *Coalescer) run() {
	c.mu.Lock()
	c.wanted = false
	c.mu.Unlock()

	c.Task()

	c.mu.Lock()
	defer c.mu.Unlock()
	c.armed, c.lastRun = false, time.Now()
	c.arm()
}
