// Package clustercheck probes a cluster before argocd-server saves it.
package clustercheck

import (
	"context"

	"github.com/argoproj/argo-cd/v2/pkg/apis/application/v1alpha1"
	servercache "github.com/argoproj/argo-cd/v2/server/cache"
	"github.com/argoproj/argo-cd/v2/util/db"
	"github.com/argoproj/argo-cd/v2/util/settings"
	"github.com/argoproj/gitops-engine/pkg/utils/kube"
	"github.com/prometheus/client_golang/prometheus"
	log "github.com/sirupsen/logrus"
	"google.golang.org/grpc/status"
	"k8s.io/client-go/rest"

	"github.com/argocd-keyless/argocd-keyless/controller/probing"
	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/keyless"
	"github.com/argocd-keyless/argocd-keyless/server/rpc"
)

// Checker is nil in upstream's own tests, and then leaves the check to upstream.
type Checker struct {
	db       db.ArgoDB
	settings *settings.SettingsManager
	cache    *servercache.Cache
}

// New returns the checker of an argocd-server, and exports that process's token metrics.
func New(database db.ArgoDB, manager *settings.SettingsManager, cache *servercache.Cache) *Checker {
	for _, collector := range keyless.Default().Collectors() {
		// The server restarts within its process when settings change, and registers them again.
		_ = prometheus.Register(collector)
	}
	return &Checker{db: database, settings: manager, cache: cache}
}

// Verdict is what the check of a cluster that may be saved found.
type Verdict struct {
	checker *Checker
	report  *diagnosis.Report
	// isNews is false when the controller's status still applies, since access has not changed.
	isNews bool
}

// Check refuses a cluster that does not accept its credential. One that accepts it, but grants
// too little, may be saved: rights are often given afterwards.
func (c *Checker) Check(ctx context.Context, cluster *v1alpha1.Cluster) (*Verdict, error) {
	if c == nil {
		return nil, nil
	}
	options, err := probing.ReadOptions(c.settings)
	if err != nil {
		return nil, err
	}
	report, err := probing.Saves.Now(ctx, options.ServerTarget(cluster))
	if err != nil {
		return nil, status.FromContextError(err).Err()
	}
	if failure := report.Failure; failure != nil && failure.Stage != diagnosis.Authorization {
		return nil, status.Errorf(rpc.CodeOf(failure), "the cluster was not saved (%s). %v", failure.Reason, failure)
	}
	report.Stages = nil
	stored, err := c.db.GetCluster(ctx, cluster.Server)
	return &Verdict{checker: c, report: report, isNews: err != nil || !probing.SameAccess(stored, cluster)}, nil
}

// InPlaceOf answers upstream's question for the version, which a cluster may forbid.
func (v *Verdict) InPlaceOf(kubectl kube.Kubectl) interface {
	GetServerVersion(*rest.Config) (string, error)
} {
	if v == nil {
		return kubectl
	}
	return v
}

// GetServerVersion returns the version that the check found.
func (v *Verdict) GetServerVersion(*rest.Config) (string, error) { return v.report.ServerVersion, nil }

// Publish gives a saved cluster its first status, which the controller's soon replaces.
func (v *Verdict) Publish(server string) {
	if !v.isNews {
		return
	}
	if err := v.checker.cache.SetClusterInfo(server, new(probing.Info(v.report))); err != nil {
		log.Warnf("Cannot publish the status of a saved cluster: %v", err)
	}
}
