// Package status gives each cluster of a controller's shard a true status. It takes the place of
// upstream's cluster info updater, and never waits for a cluster or for its cache.
package status

import (
	"context"
	"sync"
	"time"

	"github.com/argoproj/argo-cd/v2/controller/sharding"
	"github.com/argoproj/argo-cd/v2/pkg/apis/application/v1alpha1"
	appstatecache "github.com/argoproj/argo-cd/v2/util/cache/appstate"
	"github.com/argoproj/argo-cd/v2/util/db"
	"github.com/argoproj/argo-cd/v2/util/settings"
	enginecache "github.com/argoproj/gitops-engine/pkg/cache"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/argocd-keyless/argocd-keyless/controller/appindex"
	"github.com/argocd-keyless/argocd-keyless/controller/probing"
	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/keyless"
	"github.com/argocd-keyless/argocd-keyless/pkg/monitor"
	"github.com/argocd-keyless/argocd-keyless/pkg/probe"
)

const publishers = 4

// Controller is the parts of the application controller that statuses need.
type Controller struct {
	Namespace string
	Client    kubernetes.Interface
	DB        db.ArgoDB
	Settings  *settings.SettingsManager
	Sharding  sharding.ClusterShardingCache
	Redis     *appstatecache.Cache
	Caches    Caches
	Apps      cache.SharedIndexInformer
	// Project fails for an app that its project does not admit.
	Project    func(*v1alpha1.Application) (*v1alpha1.AppProject, error)
	RefreshApp func(qualifiedName string)
	// ServerMetrics are upstream's metrics with a server label.
	ServerMetrics []*prometheus.MetricVec
}

type keeper struct {
	Controller
	ctx     context.Context
	monitor *monitor.Monitor
	store   *store
	events  *events
	probes  *prometheus.CounterVec
	// changed holds the servers whose entry may have changed, and stale those whose status may have.
	changed workqueue.TypedInterface[string]
	stale   workqueue.TypedRateLimitingInterface[string]
	order   freshFirst
	// secrets is the informer that fills changed.
	secrets cache.SharedIndexInformer

	mu      sync.Mutex
	options *probing.Options
	// entries are those of every shard, and clusters those of this one.
	entries  map[string]*v1alpha1.Cluster
	clusters map[string]*cluster
}

// cluster is guarded by keeper.mu. What its pointers lead to is replaced, never changed.
type cluster struct {
	entry    *v1alpha1.Cluster
	options  *probing.Options
	target   probe.Target
	schedule monitor.Settings
	// refusal stands in for a probe's report when probing is off and the entry cannot be used.
	refusal *diagnosis.Report
	// cache is nil for a cluster without one.
	cache *enginecache.ClusterInfo
	care  cacheCare

	// report is the last one, merged with the cache's state.
	report *diagnosis.Report
	// announced is the state of the last event.
	announced   string
	published   summary
	publishedAt time.Time
	// rewrites are the times at which to publish again, changed or not.
	rewrites []time.Time
}

// Start works until ctx ends. Sharding must be initialised, and no cluster cache running yet.
func Start(ctx context.Context, controller Controller) error {
	options, err := probing.ReadOptions(controller.Settings)
	if err != nil {
		return err
	}
	k := &keeper{
		Controller: controller, ctx: ctx, options: options,
		entries: map[string]*v1alpha1.Cluster{}, clusters: map[string]*cluster{},
		store: newStore(controller.Redis), events: newEvents(ctx, controller), probes: newProbeCounter(),
		changed: workqueue.NewTyped[string](),
	}
	k.stale = k.order.workQueue()
	k.monitor = monitor.New(ctx, k.stale.Add)
	k.Caches.Links.onTrouble(k.monitor.Suspect)
	if err := appindex.Install(k.Apps); err != nil {
		return err
	}
	for _, collector := range append(keyless.Default().Collectors(), k.probes, clusterCollector{k}) {
		if err := ctrlmetrics.Registry.Register(collector); err != nil {
			return err
		}
	}
	if err := k.adoptEntries(); err != nil {
		return err
	}
	context.AfterFunc(ctx, k.changed.ShutDown)
	context.AfterFunc(ctx, k.stale.ShutDown)
	go drain(k.changed, func(server string) { k.reconcile(server, false) })
	for range publishers {
		go drain(k.stale, k.publish)
	}
	go wait.UntilWithContext(ctx, k.followSettings, time.Second)
	go wait.UntilWithContext(ctx, k.tendCaches, time.Second)
	go wait.UntilWithContext(ctx, k.followShards, 5*time.Second)
	go wait.UntilWithContext(ctx, k.followRedis, 2*time.Second)
	go wait.UntilWithContext(ctx, k.recount, countEvery)
	go probing.Mailbox{Cache: k.store.redis.Cache}.Serve(ctx, k.diagnoser)
	return nil
}

func drain(queue workqueue.TypedInterface[string], handle func(server string)) {
	for {
		server, closed := queue.Get()
		if closed {
			return
		}
		handle(server)
		queue.Done(server)
	}
}

// diagnoser returns the controller's half of `argocd cluster diagnose`, or nil for another shard's cluster.
func (k *keeper) diagnoser(server string) func(context.Context) *diagnosis.Report {
	k.mu.Lock()
	defer k.mu.Unlock()
	c := k.clusters[server]
	if c == nil {
		return nil
	}
	target := c.target
	return func(ctx context.Context) *diagnosis.Report {
		report, err := probing.Diagnoses.Now(ctx, target)
		if err != nil {
			return nil
		}
		k.mu.Lock()
		defer k.mu.Unlock()
		if last := k.monitor.Report(server); last != nil {
			if report.Failure != nil {
				report.LastSuccess = last.LastSuccess
			}
			if last.Reason() != report.Reason() {
				k.monitor.Recheck(server)
			}
		}
		return withCacheStage(report, c.cache)
	}
}
