package status

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	enginecache "github.com/argoproj/gitops-engine/pkg/cache"
	"github.com/stretchr/testify/assert"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/monitor"
)

// The end-to-end suite has real caches. This is about how often one is told, so it runs on synctest's clock.
type toldCache struct {
	enginecache.ClusterCache
	away           error
	marks, retries int
}

func (c *toldCache) MarkAway(err error) { c.away, c.marks = err, c.marks+1 }
func (c *toldCache) RetryNow()          { c.retries++ }
func (c *toldCache) GetClusterInfo() enginecache.ClusterInfo {
	return enginecache.ClusterInfo{SyncError: c.away}
}

type countingProber struct{ probes atomic.Int32 }

func (p *countingProber) Probe(context.Context) *diagnosis.Report {
	p.probes.Add(1)
	return &diagnosis.Report{CheckedAt: time.Now()}
}

func (*countingProber) Close() {}

func TestAProbeAndACacheTellEachOtherOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const server = "https://prod"
		cache, prober, c := &toldCache{}, &countingProber{}, &cluster{}
		k := &keeper{clusters: map[string]*cluster{server: c}, monitor: monitor.New(t.Context(), func(string) {})}
		k.Caches = Caches{Lock: &sync.RWMutex{}, ByServer: map[string]enginecache.ClusterCache{server: cache}}
		k.stale = k.order.workQueue()
		defer k.stale.ShutDown()
		k.monitor.Set(server, monitor.Entry{Prober: prober, Interval: time.Hour})
		probed := func(failure *diagnosis.Error) {
			for range 5 {
				k.passOnToCache(c, &diagnosis.Report{Failure: failure})
				k.tendCaches(t.Context())
				time.Sleep(time.Second)
			}
		}

		probed(diagnosis.New(diagnosis.Authorization, diagnosis.Forbidden, "running watches may be sound"))
		assert.Zero(t, cache.marks)
		refused := diagnosis.New(diagnosis.Network, diagnosis.ConnectionRefused, "refused")
		probed(refused)
		assert.Equal(t, 1, cache.marks)

		cache.away = nil
		probed(refused)
		assert.Equal(t, 1, cache.marks, "a failure that the probe alone meets does not cut the watches again")
		assert.EqualValues(t, 2, prober.probes.Load(), "a cache that has healed brings the next probe forward")

		probed(nil)
		assert.Equal(t, 1, cache.retries)
	})
}
