package monitor_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/monitor"
)

const interval = 30 * time.Second

// script is a cluster whose state the test sets. Time is synctest's.
type script struct {
	mu      sync.Mutex
	failure *diagnosis.Error
	// failures, if positive, is how many more probes fail.
	failures int
	takes    time.Duration
	probes   int
	closed   bool
	inFlight *gauge
}

type gauge struct{ now, peak atomic.Int64 }

func (s *script) Probe(ctx context.Context) *diagnosis.Report {
	if g := s.inFlight; g != nil {
		now := g.now.Add(1)
		for peak := g.peak.Load(); now > peak && !g.peak.CompareAndSwap(peak, now); {
			peak = g.peak.Load()
		}
		defer g.now.Add(-1)
	}
	select {
	case <-time.After(s.takes):
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.probes++
	report := &diagnosis.Report{Failure: s.failure, CheckedAt: time.Now()}
	if s.failures--; s.failures == 0 {
		s.failure = nil
	}
	return report
}

func (s *script) Close() { s.with(func() { s.closed = true }) }

func (s *script) with(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *script) fail(reason diagnosis.Reason, times int) {
	s.with(func() { s.failure, s.failures = diagnosis.New(diagnosis.Network, reason, "scripted"), times })
}

func (s *script) count() (probes int) {
	s.with(func() { probes = s.probes })
	return probes
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// watching runs a test on a Monitor with the cluster "a", and counts the failures reported.
func watching(t *testing.T, test func(t *testing.T, m *monitor.Monitor, a *script, failures *atomic.Int64)) {
	synctest.Test(t, func(t *testing.T) {
		var m *monitor.Monitor
		var failures atomic.Int64
		m = monitor.New(t.Context(), func(key string) {
			if m.Report(key).Reason() != "" {
				failures.Add(1)
			}
		})
		a := &script{}
		m.Set("a", monitor.Entry{Prober: a, Interval: interval})
		pass(0)
		require.NotNil(t, m.Report("a"), "the first probe is at once")
		test(t, m, a, &failures)
	})
}

func TestAHealthyClusterIsProbedOnceAnInterval(t *testing.T) {
	watching(t, func(t *testing.T, _ *monitor.Monitor, a *script, _ *atomic.Int64) {
		pass(100 * interval)
		assert.InDelta(t, 106, a.count(), 6, "jitter takes up to a tenth off")
	})
}

func TestOneMissedProbeDoesNotFlipAHealthyCluster(t *testing.T) {
	watching(t, func(t *testing.T, m *monitor.Monitor, a *script, failures *atomic.Int64) {
		a.fail(diagnosis.TimedOut, 1)
		pass(3 * interval)
		assert.Zero(t, failures.Load())

		lastSuccess := m.Report("a").CheckedAt
		a.fail(diagnosis.TimedOut, -1)
		pass(interval + time.Second)
		assert.Equal(t, diagnosis.TimedOut, m.Report("a").Reason())
		assert.Equal(t, lastSuccess, m.Report("a").LastSuccess)
	})
}

func TestABrokenClusterBacksOffAndRecovers(t *testing.T) {
	watching(t, func(t *testing.T, m *monitor.Monitor, a *script, _ *atomic.Int64) {
		a.fail(diagnosis.ConnectionRefused, -1)
		pass(2 * time.Minute)
		before := a.count()
		for range 600 {
			m.Suspect("a")
			pass(time.Second)
		}
		assert.InDelta(t, 42, a.count()-before, 3, "every half interval, however often its watches fail")

		a.with(func() { a.failure = nil })
		pass(interval / 2)
		assert.Empty(t, m.Report("a").Reason())
	})
}

func TestSuspicionProbesAtOnceButNotWithoutBound(t *testing.T) {
	watching(t, func(t *testing.T, m *monitor.Monitor, a *script, _ *atomic.Int64) {
		for range 600 {
			m.Suspect("a")
			pass(100 * time.Millisecond)
		}
		assert.InDelta(t, 13, a.count(), 2)

		a.fail(diagnosis.ConnectionRefused, -1)
		m.Suspect("a")
		pass(6 * time.Second)
		assert.Equal(t, diagnosis.ConnectionRefused, m.Report("a").Reason())
	})
}

func TestReplacedAndRemovedEntriesLeaveNothing(t *testing.T) {
	watching(t, func(t *testing.T, m *monitor.Monitor, a *script, failures *atomic.Int64) {
		slow := &script{takes: time.Minute}
		slow.fail(diagnosis.TimedOut, -1)
		m.Set("a", monitor.Entry{Prober: slow, Interval: interval})
		pass(time.Second)
		assert.Nil(t, m.Report("a"), "the old entry's report does not stand for the new one")
		m.Remove("a")
		pass(time.Hour)

		assert.True(t, a.closed)
		assert.True(t, slow.closed)
		assert.Equal(t, []int{1, 1}, []int{a.count(), slow.count()})
		assert.Zero(t, failures.Load())
	})
}

func TestNoCrowdOfHungClustersDelaysAnother(t *testing.T) {
	watching(t, func(t *testing.T, m *monitor.Monitor, a *script, _ *atomic.Int64) {
		var connections, plugins gauge
		for i := range 3000 {
			hung := &script{takes: 5 * time.Second, inFlight: &connections}
			if i%10 == 0 {
				hung = &script{takes: 30 * time.Second, inFlight: &plugins}
			}
			hung.fail(diagnosis.TimedOut, -1)
			m.Set(fmt.Sprint(i), monitor.Entry{Prober: hung, Interval: interval, StartsProcess: i%10 == 0, Known: true})
		}
		pass(time.Second)
		m.Set("new", monitor.Entry{Prober: &script{}, Interval: interval})
		m.Set("new plugin", monitor.Entry{Prober: &script{}, Interval: interval, StartsProcess: true})
		pass(0)
		assert.NotNil(t, m.Report("new"))
		assert.NotNil(t, m.Report("new plugin"))

		pass(2 * time.Minute)
		before := a.count()
		pass(10 * interval)
		assert.GreaterOrEqual(t, a.count()-before, 10)
		assert.Less(t, connections.peak.Load(), int64(2000))
		assert.LessOrEqual(t, plugins.peak.Load(), int64(3*64))
	})
}

func TestSettingsForgiveSloppyValuesAndWarnOfBadOnes(t *testing.T) {
	settings, warnings := monitor.ReadSettings(
		map[string]string{"cluster.probe.enabled": " Off\n", "cluster.probe.interval": "60", "cluster.probe.timeout": `"2 s"`},
		map[string]string{"argocd-keyless/probe-enabled": "TRUE", "argocd-keyless/probe-interval": "1ms"})

	assert.Equal(t, monitor.Settings{Enabled: true, Interval: time.Minute, Timeout: 2 * time.Second}, settings)
	require.Len(t, warnings, 1)
	assert.Equal(t, "config: argocd-keyless/probe-interval is ignored. Set it to a time from 1s to 1h, such as 30s.", warnings[0].Error())
}

func TestRetryAfterHoldsTheNextProbe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, s := monitor.New(t.Context(), func(string) {}), &script{}
		s.fail(diagnosis.Throttled, -1)
		s.failure.RetryAfter = 4 * interval
		m.Set("a", monitor.Entry{Prober: s, Interval: interval, Known: true})
		pass(4*interval - time.Second)
		assert.Equal(t, diagnosis.Throttled, m.Report("a").Reason())
		assert.Equal(t, 1, s.count())
		pass(2 * time.Second)
		assert.Equal(t, 2, s.count())
	})
}

// A draining API server answers so.
func TestOneShortRetryAfterFlipsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, s := monitor.New(t.Context(), func(string) {}), &script{}
		s.fail(diagnosis.Throttled, 1)
		s.failure.RetryAfter = 5 * time.Second
		m.Set("a", monitor.Entry{Prober: s, Interval: interval, Known: true})
		pass(4 * time.Second)
		assert.Nil(t, m.Report("a"))
		pass(2 * time.Second)
		require.NotNil(t, m.Report("a"))
		assert.Empty(t, m.Report("a").Reason())
	})
}
