package status

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/argoproj/argo-cd/v2/common"
	"github.com/argoproj/argo-cd/v2/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v2/util/db"
	"github.com/prometheus/client_golang/prometheus"
	log "github.com/sirupsen/logrus"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/argocd-keyless/argocd-keyless/controller/clusterdb"
	"github.com/argocd-keyless/argocd-keyless/controller/probing"
	"github.com/argocd-keyless/argocd-keyless/pkg/monitor"
	"github.com/argocd-keyless/argocd-keyless/pkg/probe"
)

// adoptEntries takes on the clusters that were there before this controller.
func (k *keeper) adoptEntries() error {
	// The handler comes first, so that it can skip what the list has and miss nothing.
	if _, err := k.followSecrets(); err != nil {
		return err
	}
	list, err := k.DB.ListClusters(k.ctx)
	if err != nil {
		return err
	}
	for _, entry := range list.Items {
		k.reconcile(entry.Server, true)
	}
	return nil
}

// followSettings notices changes of argocd-cm, and that the settings manager has new informers,
// which it has after every write of a cluster.
func (k *keeper) followSettings(context.Context) {
	everything, _ := k.followSecrets() // tried again in a second
	options, err := probing.ReadOptions(k.Settings)

	k.mu.Lock()
	defer k.mu.Unlock()
	if err == nil && !options.Equal(k.options) {
		k.options, everything = options, true
	}
	if everything {
		k.changed.Add(v1alpha1.KubernetesInternalAPIServerAddr)
		for server := range k.entries {
			k.changed.Add(server)
		}
	}
}

// followSecrets reports whether it has moved to another informer.
func (k *keeper) followSecrets() (moved bool, err error) {
	secrets, err := k.Settings.GetSecretsInformer()
	if err != nil || secrets == k.secrets {
		return false, err
	}
	if _, err := secrets.AddEventHandler(k.secretHandler(k.secrets == nil)); err != nil {
		return false, err
	}
	k.secrets = secrets
	return true, nil
}

func (k *keeper) secretHandler(skipExisting bool) cache.ResourceEventHandler {
	note := func(object any) {
		secret, ok := clusterdb.LastKnown(object).(*corev1.Secret)
		if !ok || secret.Labels[common.LabelKeySecretType] != common.LabelValueSecretTypeCluster {
			return
		}
		if entry, err := db.SecretToCluster(secret); err == nil {
			k.changed.Add(entry.Server)
		}
	}
	added := func(object any, existing bool) {
		if !existing || !skipExisting {
			note(object)
		}
	}
	return cache.ResourceEventHandlerDetailedFuncs{AddFunc: added, DeleteFunc: note, UpdateFunc: func(before, after any) {
		// A resync repeats the very same object.
		if before != after {
			note(before)
			note(after)
		}
	}}
}

// followShards notices clusters that moved because others, or apps, came and went.
func (k *keeper) followShards(context.Context) {
	k.mu.Lock()
	entries, ours := slices.Collect(maps.Values(k.entries)), maps.Clone(k.clusters)
	k.mu.Unlock()
	for _, entry := range entries {
		if k.Sharding.IsManagedCluster(entry) != (ours[entry.Server] != nil) {
			k.changed.Add(entry.Server)
		}
	}
}

// reconcile makes the probing of a server match its entry.
func (k *keeper) reconcile(server string, atStart bool) {
	entry, err := k.DB.GetCluster(k.ctx, server)
	switch {
	case grpcstatus.Code(err) == codes.NotFound || server == v1alpha1.KubernetesInternalAPIServerAddr && !k.inClusterEnabled():
		k.forget(server, nil)
		return
	case err != nil:
		log.Warnf("Cannot read a cluster's entry: %v", err)
		return
	}
	// Upstream tells sharding too, but from a handler that can wait minutes for a syncing cache.
	k.Sharding.Add(entry)
	if k.Sharding.IsManagedCluster(entry) {
		k.keep(entry, atStart)
	} else {
		k.forget(server, entry)
	}
}

func (k *keeper) inClusterEnabled() bool {
	current, err := k.Settings.GetSettings()
	return err != nil || current.InClusterEnabled
}

func (k *keeper) keep(entry *v1alpha1.Cluster, atStart bool) {
	server := entry.Server
	config, refusal := entry.RawRestConfig()
	if refusal != nil {
		// Upstream would go on watching with the config that the entry had before.
		k.dropCache(server)
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	c := k.clusters[server]
	// An entry that comes from another shard is as old as those found at the start.
	known := atStart || c == nil && k.entries[server] != nil
	if c == nil {
		c = &cluster{}
		if known {
			c.announced = v1alpha1.ConnectionStatusSuccessful
		}
		k.clusters[server] = c
	}
	target, schedule := k.options.Target(entry)
	sameAccess := c.entry != nil && probing.SameAccess(c.entry, entry)
	unchanged := sameAccess && c.options == k.options && c.schedule == schedule && reflect.DeepEqual(c.entry.Config.Notes, entry.Config.Notes) &&
		reflect.DeepEqual(c.target.Warnings, target.Warnings)
	if !sameAccess && !atStart {
		// argocd-server writes what its own check found just after it saves an entry, and a
		// cluster's previous shard goes on writing until it notices.
		c.rewrites = []time.Time{time.Now().Add(2 * time.Second), time.Now().Add(15 * time.Second)}
		k.order.fresh.Store(server, true)
	}
	k.entries[server], c.entry = entry, entry
	k.stale.Add(server)
	if unchanged {
		return
	}
	c.options, c.target, c.schedule, c.refusal = k.options, target, schedule, nil
	if schedule.Enabled {
		k.monitor.Set(server, monitor.Entry{
			Prober: countedProber{probe.New(target), k.probes}, Interval: schedule.Interval,
			StartsProcess: refusal == nil && config.ExecProvider != nil, Known: known || sameAccess,
		})
		return
	}
	k.monitor.Remove(server)
	if refusal != nil {
		target.Config = refusing(refusal)
		c.refusal = probe.Once(k.ctx, target)
	}
}

// forget lets go of a cluster that was deleted, or whose entry now belongs to another shard.
func (k *keeper) forget(server string, moved *v1alpha1.Cluster) {
	k.mu.Lock()
	_, wasKnown := k.entries[server]
	_, wasOurs := k.clusters[server]
	delete(k.clusters, server)
	delete(k.entries, server)
	k.order.fresh.Delete(server)
	if moved != nil {
		k.entries[server] = moved
	}
	k.mu.Unlock()

	if wasKnown && moved == nil && server != v1alpha1.KubernetesInternalAPIServerAddr {
		k.Sharding.Delete(server)
	}
	if !wasOurs {
		return
	}
	k.monitor.Remove(server)
	k.dropCache(server)
	k.stale.Add(server)
}

func (k *keeper) dropCache(server string) {
	if k.Caches.drop(server) {
		for _, metric := range k.ServerMetrics {
			metric.DeletePartialMatch(prometheus.Labels{"server": server})
		}
	}
}

func refusing(err error) func() (*rest.Config, error) {
	return func() (*rest.Config, error) { return nil, err }
}
