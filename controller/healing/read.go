package healing

import (
	clustercache "github.com/argoproj/gitops-engine/pkg/cache"
	"github.com/argoproj/gitops-engine/pkg/utils/kube"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// GetClusterInfo reports an outage as SyncError. During a build it returns the figures from before.
func (c *Cache) GetClusterInfo() clustercache.ClusterInfo {
	if cause, _ := c.currentLink().monitor.Away(); cause == nil && c.work.TryLock() {
		c.noteInfo()
		c.work.Unlock()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	info, l := c.info, c.link
	info.LastCacheSyncTime, info.SyncError = nil, l.failure
	if cause, _ := l.monitor.Away(); cause != nil {
		info.SyncError = cause
	}
	synced := l.builtAt
	if synced.IsZero() && info.SyncError != nil {
		synced = l.triedAt // Argo CD shows an error only beside a time
	}
	if !synced.IsZero() {
		if c.shownTime == nil || !c.shownTime.Equal(synced) {
			c.shownTime = &synced
		}
		info.LastCacheSyncTime = c.shownTime
	}
	return info
}

func (c *Cache) noteInfo() {
	info := c.engine.GetClusterInfo()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.info = info
}

// GetManagedLiveObjs fails unless the cache was whole and current throughout. An object that it
// leaves out is taken to be gone: it is created again, or its app's finalizer is removed.
func (c *Cache) GetManagedLiveObjs(targets []*unstructured.Unstructured, isManaged func(*clustercache.Resource) bool) (map[kube.ResourceKey]*unstructured.Unstructured, error) {
	for {
		l, before, err := c.ensureBuilt()
		if err != nil {
			return nil, err
		}
		objects, failure := c.engine.GetManagedLiveObjs(targets, isManaged)
		_, after, err := c.ensureBuilt()
		switch {
		case err != nil:
			return nil, err
		case !after.Equal(before):
			continue
		case isUnanswered(failure):
			return nil, explain(failure, l.config)
		}
		return objects, failure
	}
}
