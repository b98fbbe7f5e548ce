package status

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/argoproj/argo-cd/v2/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v2/util/argo"
	enginecache "github.com/argoproj/gitops-engine/pkg/cache"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/argocd-keyless/argocd-keyless/controller/probing"
	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
)

const (
	// countEvery is how often the numbers of apps and resources are brought up to date.
	countEvery = 10 * time.Second
	// heartbeat is well within the ten minutes for which Redis keeps a status.
	heartbeat = 4 * time.Minute
	// refreshesPerSecond bounds the writes that only bring times and latency up to date. They would
	// otherwise be much of a large idle fleet's CPU.
	refreshesPerSecond = 40
)

// summary is the part of a status whose change is published at once.
type summary struct {
	status, message, version, identity string
	warnings, apps, apis, resources    int64
	cacheSynced                        time.Time
}

func summarize(info *v1alpha1.ClusterInfo) summary {
	s := summary{
		status: info.ConnectionState.Status, message: info.ConnectionState.Message, version: info.ServerVersion,
		apps: info.ApplicationsCount, apis: info.CacheInfo.APIsCount, resources: info.CacheInfo.ResourcesCount,
	}
	if info.Access != nil {
		s.identity, s.warnings = info.Access.Identity, int64(len(info.Access.Warnings))
	}
	if info.CacheInfo.LastCacheSyncTime != nil {
		s.cacheSynced = info.CacheInfo.LastCacheSyncTime.Time
	}
	return s
}

func (k *keeper) recount(context.Context) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for server := range k.clusters {
		k.stale.Add(server)
	}
}

// followRedis publishes everything again when Redis has lost it.
func (k *keeper) followRedis(ctx context.Context) {
	if !k.store.lostContent() {
		return
	}
	k.mu.Lock()
	for _, c := range k.clusters {
		c.publishedAt = time.Time{}
	}
	k.mu.Unlock()
	k.recount(ctx)
}

func (k *keeper) publish(server string) {
	if err := k.tryToPublish(server); err != nil {
		k.stale.AddRateLimited(server)
	} else {
		k.stale.Forget(server)
	}
}

func (k *keeper) tryToPublish(server string) error {
	k.mu.Lock()
	c, entry := k.clusters[server], k.entries[server]
	k.mu.Unlock()
	if entry == nil {
		return k.store.write(server, nil)
	}
	if c == nil {
		return nil
	}
	info, cache := k.update(c, int64(len(k.appsOf(entry))))
	if info == nil {
		return nil
	}
	if cache != nil {
		info.APIVersions = argo.APIResourcesToStrings(cache.APIResources, true)
	}
	if err := k.store.write(server, info); err != nil {
		k.mu.Lock()
		defer k.mu.Unlock()
		c.publishedAt = time.Time{}
		return err
	}
	k.labelWithVersion(entry, info.ServerVersion)
	return nil
}

// update works out a cluster's status and acts on a change of state. It returns nil if Redis is up to date.
func (k *keeper) update(c *cluster, apps int64) (*v1alpha1.ClusterInfo, *enginecache.ClusterInfo) {
	k.mu.Lock()
	defer k.mu.Unlock()
	server := c.entry.Server
	probed := cmp.Or(c.refusal, k.monitor.Report(server))
	if k.clusters[server] != c || probed == nil && c.schedule.Enabled {
		return nil, nil
	}
	k.order.fresh.Delete(server)
	k.passOnToCache(c, probed)

	info := merge(probed, c.cache, apps)
	info.ServerVersion = cmp.Or(info.ServerVersion, c.published.version)
	c.report = info.Access
	if state := info.ConnectionState.Status + string(c.report.Reason()); state != c.announced && c.report != nil {
		k.events.announce(c.entry, c.report)
		// A cache that comes back refreshes its apps itself.
		if c.report.Failure == nil && (c.cache == nil || c.announced == "") {
			go k.refreshApps(c.entry)
		}
		c.announced = state
	}

	now, current := time.Now(), summarize(&info)
	age := now.Sub(c.publishedAt)
	due := current != c.published || age > heartbeat ||
		probed != nil && probed.CheckedAt.After(c.publishedAt) && age > time.Duration(len(k.clusters))*time.Second/refreshesPerSecond
	for len(c.rewrites) > 0 && !now.Before(c.rewrites[0]) {
		c.rewrites, due = c.rewrites[1:], true
	}
	if len(c.rewrites) > 0 {
		k.stale.AddAfter(server, c.rewrites[0].Sub(now))
	}
	if !due {
		return nil, nil
	}
	c.published, c.publishedAt = current, now
	return &info, c.cache
}

// merge combines a probe's report and the cache's state, either of which may be missing.
func merge(probed *diagnosis.Report, cache *enginecache.ClusterInfo, apps int64) (info v1alpha1.ClusterInfo) {
	synced := cache != nil && cache.LastCacheSyncTime != nil
	if probed == nil && synced {
		probed = &diagnosis.Report{CheckedAt: time.Now()}
	}
	if probed == nil {
		info.ConnectionState = v1alpha1.ConnectionState{Status: v1alpha1.ConnectionStatusUnknown, ModifiedAt: new(metav1.Now())}
		if apps == 0 {
			info.ConnectionState.Message = "Probing is switched off, and no app uses this cluster."
		}
	} else {
		merged := *probed
		merged.Failure = cmp.Or(probed.Failure, cacheFailure(cache))
		info = probing.Info(&merged)
	}
	info.ApplicationsCount = apps
	if cache != nil {
		info.ServerVersion = cmp.Or(info.ServerVersion, cache.K8SVersion)
	}
	if synced && cache.SyncError == nil {
		info.CacheInfo = v1alpha1.ClusterCacheInfo{
			LastCacheSyncTime: &metav1.Time{Time: *cache.LastCacheSyncTime}, APIsCount: int64(cache.APIsCount), ResourcesCount: int64(cache.ResourcesCount),
		}
	}
	return info
}

// cacheFailure relies on the healing cache, which explains every error.
func cacheFailure(cache *enginecache.ClusterInfo) *diagnosis.Error {
	if cache == nil {
		return nil
	}
	return diagnosis.From(cache.SyncError)
}

// withCacheStage adds the stage that only the controller has.
func withCacheStage(report *diagnosis.Report, cache *enginecache.ClusterInfo) *diagnosis.Report {
	if report.Failure != nil {
		return report
	}
	stage := diagnosis.StageResult{Stage: diagnosis.Cache}
	switch report.Failure = cacheFailure(cache); {
	case report.Failure != nil:
		// The stages before it have just passed, whatever the cache ran into.
		report.Failure = new(*report.Failure)
		report.Failure.Stage = diagnosis.Cache
	case cache == nil:
		stage.Detail = "not started: no app uses this cluster"
	case cache.LastCacheSyncTime == nil:
		stage.Detail = "syncing"
	default:
		stage.Detail = fmt.Sprintf("%d resources of %d kinds", cache.ResourcesCount, cache.APIsCount)
	}
	report.Stages = append(report.Stages, stage)
	return report
}
