package monitor

import (
	"sync"
	"time"
)

// lane runs jobs in order, a few at a time. A job that outlasts the lane's patience is waiting for
// the network rather than using the CPU, so it gives its slot to the next one.
type lane struct {
	slots, limit int
	patience     time.Duration

	mu             sync.Mutex
	queue          []func()
	taken, running int
}

func (l *lane) submit(job func()) {
	l.change(func() { l.queue = append(l.queue, job) })
}

func (l *lane) change(apply func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	apply()
	for len(l.queue) > 0 && l.taken < l.slots && l.running < l.limit {
		l.taken++
		l.running++
		go l.run(l.queue[0])
		l.queue[0], l.queue = nil, l.queue[1:]
	}
}

func (l *lane) run(job func()) {
	release := sync.OnceFunc(func() { l.change(func() { l.taken-- }) })
	overdue := time.AfterFunc(l.patience, release)
	job()
	overdue.Stop()
	release()
	l.change(func() { l.running-- })
}

// priority picks a lane. Each has its own slots, so that no crowd in one holds up another.
type priority int

const (
	// urgent is a new or changed entry, or a cluster that seems to have just failed.
	urgent priority = iota
	routine
	broken
	priorities
)

// lanes keeps the clusters that start a process apart, with far lower limits.
type lanes struct{ network, process [priorities]lane }

func newLanes() *lanes {
	l := &lanes{}
	for p := range priorities {
		l.network[p] = lane{slots: 64, limit: 1024, patience: 500 * time.Millisecond}
		l.process[p] = lane{slots: 4, limit: 64, patience: time.Second}
	}
	return l
}

func (l *lanes) pick(p priority, startsProcess bool) *lane {
	if startsProcess {
		return &l.process[p]
	}
	return &l.network[p]
}
