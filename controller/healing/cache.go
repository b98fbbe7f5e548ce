// Package healing gives the application controller cluster caches that outlast an outage. They
// refuse to be read while their cluster is away, and come back with no one's help.
package healing

import (
	"errors"
	"slices"
	"sync"
	"time"

	clustercache "github.com/argoproj/gitops-engine/pkg/cache"
	"github.com/argoproj/gitops-engine/pkg/utils/kube"
	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/kubectl/pkg/util/openapi"

	"github.com/argocd-keyless/argocd-keyless/pkg/outage"
)

var errClosed = errors.New("this controller no longer manages the cluster")

// engine is gitops-engine's cache, with the methods that our patch adds.
type engine interface {
	clustercache.ClusterCache
	StartMissingWatches() error
	StopWatching(schema.GroupKind)
	SetAPIs([]kube.APIResourceInfo, openapi.Resources, *managedfields.GvkParser)
}

// Timeouts are Argo CD's settings for the age of a cache.
type Timeouts struct {
	// Resync is how long a built cache lasts. Zero means for ever.
	Resync time.Duration
	// Retry is how long a failed build is reported before a reader may start another.
	Retry time.Duration
}

// Cache is one cluster's cache. No caller waits on a cluster that is known to be away.
type Cache struct {
	engine
	timeouts    Timeouts
	log         logr.Logger
	refreshApps func()
	rediscovery outage.Coalescer

	// work is held while the engine is built or changed. It is taken before mu.
	work sync.Mutex

	mu sync.Mutex
	// config is for the next link, which Invalidate makes.
	config *rest.Config
	token  *bearerToken
	link   *link
	// pending are the settings of an Invalidate that has yet to reach the engine.
	pending []clustercache.UpdateSettingsFunc
	// building is closed at the end of the build under way, if any.
	building chan struct{}
	// owesRefresh is set when apps may have been turned away.
	owesRefresh bool
	closed      bool
	info        clustercache.ClusterInfo
	// shownTime stays the same pointer while the time does, as the engine's own does.
	shownTime *time.Time
}

// link is the state of a cache between two calls of Invalidate. Cache.mu guards what changes in it.
type link struct {
	monitor *outage.Monitor
	kubectl *kubectl
	config  *rest.Config

	builtAt, triedAt, retryAt time.Time
	failure                   error
	failures                  int
	tokenSwapped              bool
	schemaStale               bool
	discoveryFailures         int
	// awaited are new kinds that discovery has yet to list, each with the number of tries left.
	awaited map[schema.GroupKind]int
	// crdGroups are the API groups in which a CRD has changed.
	crdGroups sets.Set[string]
}

func newCache(config *rest.Config, timeouts Timeouts, log logr.Logger, refreshApps func(), settings []clustercache.UpdateSettingsFunc) *Cache {
	c := &Cache{timeouts: timeouts, log: log, refreshApps: refreshApps}
	c.rediscovery = outage.Coalescer{MinGap: minDiscoveryGap, MaxGap: maxDiscoveryGap, Task: c.rediscover}
	c.setConfig(config)
	inner := clustercache.NewClusterCache(config, slices.Concat(settings, c.connect())...)
	inner.LeaveCRDsToOwner = true
	inner.OnResourceUpdated(c.followCRDs)
	c.engine, c.info = inner, inner.GetClusterInfo()
	return c
}

// connect replaces the link, and returns the settings that make the engine use it.
func (c *Cache) connect() []clustercache.UpdateSettingsFunc {
	monitor := outage.Start(c.config, c.log, outage.Hooks{
		Returned:  func() { go c.heal() },
		NotFound:  c.rediscovery.Trigger,
		RightLost: c.rebuildIfTokenSwapped,
		Rewound:   func() { c.Invalidate() },
	})
	c.link = &link{
		monitor: monitor, kubectl: newKubectl(monitor, c.log), config: monitor.Config(),
		triedAt: time.Now(), awaited: map[schema.GroupKind]int{}, crdGroups: sets.New[string](),
	}
	return []clustercache.UpdateSettingsFunc{clustercache.SetConfig(c.link.config), clustercache.SetKubectl(c.link.kubectl)}
}

func (c *Cache) currentLink() *link {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.link
}

// Invalidate discards the cache, and aborts a build under way. It does not block, since one
// goroutine handles the changes of all cluster Secrets.
func (c *Cache) Invalidate(settings ...clustercache.UpdateSettingsFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	cause, _ := c.link.monitor.Away()
	c.owesRefresh = c.owesRefresh || cause != nil
	c.link.monitor.Stop()
	c.pending = slices.Concat(c.pending, settings, c.connect())
	if c.closed {
		c.link.monitor.Stop()
	} else if c.owesRefresh {
		go c.heal()
	}
	go func() {
		c.work.Lock()
		defer c.work.Unlock()
		c.applyPending()
	}()
}

// applyPending returns the link that the engine then uses. It needs c.work held.
func (c *Cache) applyPending() *link {
	c.mu.Lock()
	pending, l := c.pending, c.link
	c.pending = nil
	c.mu.Unlock()
	if pending != nil {
		c.engine.Invalidate(pending...)
	}
	return l
}

// Close tells a cache that the Invalidate which follows is its last.
func Close(cache clustercache.ClusterCache) {
	if c, ok := cache.(*Cache); ok {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.closed = true
	}
}

// MarkAway starts an outage that another observer has seen. It ends like any other.
func (c *Cache) MarkAway(err error) { c.currentLink().monitor.MarkAway(err) }

// RetryNow cuts short the back-off of an outage or of a failed build. It does not block.
func (c *Cache) RetryNow() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.link.monitor.RetryNow()
	if c.link.failure != nil {
		go c.heal()
	}
}
