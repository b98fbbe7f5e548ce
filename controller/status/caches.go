package status

import (
	"context"
	"maps"
	"sync"

	enginecache "github.com/argoproj/gitops-engine/pkg/cache"

	"github.com/argocd-keyless/argocd-keyless/controller/healing"
	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
)

// Caches is the inside of upstream's live state cache, whose own methods start a cluster's cache
// or wait for all of them.
type Caches struct {
	Lock     *sync.RWMutex
	ByServer map[string]enginecache.ClusterCache
	Links    *Links
}

// CachesOf opens upstream's patched live state cache.
func CachesOf(liveState any) Caches { return liveState.(interface{ Caches() Caches }).Caches() }

func (c Caches) snapshot() map[string]enginecache.ClusterCache {
	c.Lock.RLock()
	defer c.Lock.RUnlock()
	return maps.Clone(c.ByServer)
}

// drop ends a cluster's cache and its connections, and reports whether it ever had any.
func (c Caches) drop(server string) bool {
	c.Lock.Lock()
	defer c.Lock.Unlock()
	if cache := c.ByServer[server]; cache != nil {
		delete(c.ByServer, server)
		healing.Close(cache)
		cache.Invalidate()
	}
	return c.Links.remove(server)
}

// tended is what statuses need of a healing.Cache.
type tended interface {
	MarkAway(error)
	RetryNow()
	GetClusterInfo() enginecache.ClusterInfo
}

var _ tended = (*healing.Cache)(nil)

// cacheCare is what a cluster's cache has yet to be told.
type cacheCare struct {
	// busy is set while a goroutine talks to the cache, which can be locked for as long as a list takes.
	busy bool
	// failure is the last probe's. The cache knows about told.
	failure, told *diagnosis.Error
	recovered     bool
}

func (k *keeper) passOnToCache(c *cluster, probed *diagnosis.Report) {
	var failure *diagnosis.Error
	if probed != nil {
		failure = probed.Failure
	}
	if failure == nil && c.care.failure != nil {
		c.care.recovered = true
	}
	c.care.failure = failure
}

// isOutage leaves out the failures under which running watches may still be sound.
func isOutage(failure *diagnosis.Error) bool {
	return failure != nil && failure.Stage == diagnosis.Network && failure.Reason != diagnosis.Throttled
}

func (k *keeper) tendCaches(context.Context) {
	caches := k.Caches.snapshot()
	k.mu.Lock()
	defer k.mu.Unlock()
	for server, c := range k.clusters {
		switch cache := caches[server]; {
		case cache == nil:
			if c.cache != nil {
				c.cache = nil
				k.stale.Add(server)
			}
			c.care.recovered, c.care.told = false, nil
		case !c.care.busy:
			care := c.care
			c.care = cacheCare{busy: true, failure: care.failure, told: care.failure}
			go k.tendCache(server, c, cache.(tended), care)
		}
	}
}

func (k *keeper) tendCache(server string, c *cluster, cache tended, care cacheCare) {
	// Only once: a failure that the probe alone meets must not keep cutting the watches.
	if isOutage(care.failure) && !isOutage(care.told) {
		cache.MarkAway(care.failure)
	} else if care.recovered {
		cache.RetryNow()
	}
	info := cache.GetClusterInfo()

	k.mu.Lock()
	defer k.mu.Unlock()
	before := c.cache
	c.cache, c.care.busy = &info, false
	if before != nil && before.SyncError != nil && info.SyncError == nil && c.care.failure != nil {
		k.monitor.Recheck(server)
	}
	if before == nil || (before.SyncError == nil) != (info.SyncError == nil) || before.LastCacheSyncTime != info.LastCacheSyncTime {
		k.stale.Add(server)
	}
}
