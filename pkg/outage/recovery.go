package outage

import (
	"context"
	"math/rand/v2"
	"net/http"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/client-go/rest"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/probe"
)

const (
	// maxSilence is how long a cluster may send nothing before it is checked. One with a node never
	// is that quiet, since leases are renewed every ten seconds.
	maxSilence   = 15 * time.Second
	checkTimeout = 10 * time.Second

	firstPause = time.Second
	maxPause   = 15 * time.Second

	catchUpPoll = 100 * time.Millisecond
	// maxCatchUp keeps one slow list from holding back a whole cluster.
	maxCatchUp = time.Minute
)

func (m *Monitor) run() {
	for m.lifetime.Err() == nil {
		m.mu.Lock()
		away, barred, changed := m.cause != nil, m.barred, m.changed
		m.mu.Unlock()
		switch {
		case !away:
			m.listen(changed)
		case barred:
			m.knock()
		default:
			m.catchUp(changed)
		}
	}
}

// listen notices a stall, in which no request fails.
func (m *Monitor) listen(changed <-chan struct{}) {
	if left := maxSilence - m.silence(); left > 0 {
		sleep(m.lifetime, left, changed)
		return
	}
	<-m.suspect()
}

// suspect checks the cluster, and delivers once the verdict is in. One failed request proves little:
// it may have been for an aggregated API that is down.
func (m *Monitor) suspect() <-chan singleflight.Result {
	return m.checks.DoChan("", func() (any, error) {
		if _, err := m.admit(); err != nil {
			return nil, nil
		}
		heardBefore := m.lastHeard.Load()
		cause := m.check()
		merelySlow := cause != nil && cause.Reason == diagnosis.TimedOut && m.lastHeard.Load() != heardBefore
		if cause != nil && !merelySlow {
			m.fail(cause)
		}
		return nil, nil
	})
}

// knock is one attempt to end an outage.
func (m *Monitor) knock() {
	m.mu.Lock()
	m.attempts++
	pause := Backoff(m.attempts, firstPause, maxPause)
	m.mu.Unlock()
	if !sleep(m.lifetime, pause, m.retryNow) || !m.sitOutRetryAfter() {
		return
	}
	if cause := m.check(); cause != nil {
		m.fail(cause)
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !time.Now().Before(m.notBefore) {
		m.barred = false
		m.announce()
	}
}

func (m *Monitor) sitOutRetryAfter() bool {
	for {
		m.mu.Lock()
		left := time.Until(m.notBefore)
		m.mu.Unlock()
		if left <= 0 {
			return true
		}
		// All the clusters that share a quota are given the same moment.
		if !sleep(m.lifetime, left+rand.N(left/4+1), nil) {
			return false
		}
	}
}

func (m *Monitor) check() *diagnosis.Error {
	answer, err := m.askVersion()
	switch {
	case err != nil:
		return probe.Explain(err, m.direct)
	case !showsCluster(answer):
		return probe.Explain(answer.Err(), m.direct)
	}
	m.heard()
	return nil
}

func (m *Monitor) askVersion() (probe.Answer, error) {
	ctx, cancel := context.WithTimeout(m.lifetime, checkTimeout)
	defer cancel()
	var client *http.Client
	req, err := versionRequest(ctx, m.direct)
	if err == nil {
		client, err = rest.HTTPClientFor(m.direct)
	}
	if err != nil {
		return probe.Answer{}, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return probe.Answer{}, err
	}
	defer func() { _ = resp.Body.Close() }()
	return probe.ReadAnswer(resp), nil
}

// catchUp ends the outage once the watches are current, unless the cluster goes away again.
func (m *Monitor) catchUp(changed <-chan struct{}) {
	if m.hooks.Rewound != nil && m.rewound() {
		m.log.Info("Cluster is back with an older history; its cache is rebuilt")
		m.hooks.Rewound()
	}
	deadline := time.Now().Add(maxCatchUp)
	for sleep(m.lifetime, catchUpPoll, changed) {
		m.mu.Lock()
		barred := m.barred
		over := !barred && (m.caughtUp() || time.Now().After(deadline))
		if over {
			m.end()
		}
		m.mu.Unlock()
		if over {
			call(m.hooks.Returned)
		}
		if over || barred {
			return
		}
	}
}

// caughtUp needs m.mu held.
func (m *Monitor) caughtUp() bool {
	for _, s := range m.streams {
		if s.behind() {
			return false
		}
	}
	if !m.storageFailed {
		return true
	}
	// The streams that seem broken may only have shared the fault of the core resources.
	m.storageFailed = false
	for _, s := range m.streams {
		s.owesTry, s.retryAt = s.failures >= brokenAfter, time.Time{}
	}
	return false
}

// end needs m.mu held.
func (m *Monitor) end() {
	m.log.Info("Cluster is back", "after", time.Since(m.since).Round(time.Second).String())
	m.cause, m.wasCut = nil, false
	// Until a cache is built, answering /version is too little to earn quick retries again.
	if !m.building && len(m.streams) > 0 {
		m.attempts = 0
	}
	m.announce()
}
