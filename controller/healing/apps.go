package healing

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/argoproj/argo-cd/v2/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v2/util/db"
	logutil "github.com/argoproj/argo-cd/v2/util/log"
	clustercache "github.com/argoproj/gitops-engine/pkg/cache"
	"github.com/argoproj/gitops-engine/pkg/health"
	synccommon "github.com/argoproj/gitops-engine/pkg/sync/common"
	"github.com/sirupsen/logrus"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/argocd-keyless/argocd-keyless/controller/appindex"
	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
)

// Factory is embedded in Argo CD's live state cache, and makes the cache of each cluster.
type Factory struct {
	refreshApps func(server string)
}

// NewClusterCache stands in for gitops-engine's function of that name.
func (f *Factory) NewClusterCache(server string, timeouts Timeouts, config *rest.Config, settings ...clustercache.UpdateSettingsFunc) *Cache {
	log := logutil.NewLogrusLogger(logrus.WithField("server", server))
	return newCache(config, timeouts, log, func() {
		if f.refreshApps != nil {
			f.refreshApps(server)
		}
	}, settings)
}

func (f *Factory) factory() *Factory { return f }

// RefreshOnReturn makes the controller compare a cluster's apps when its cache works again. request
// is the controller's way to ask for that; resolve is its level that also looks for a new commit.
func RefreshOnReturn[Level any](liveState any, apps cache.SharedIndexInformer, clusters db.ArgoDB, request func(string, *Level, *time.Duration), latest, resolve Level) {
	owner, ok := liveState.(interface{ factory() *Factory })
	if !ok {
		return
	}
	owner.factory().refreshApps = func(server string) {
		cluster, err := clusters.GetCluster(context.Background(), server)
		if err != nil {
			return
		}
		for _, object := range appindex.For(apps, cluster) {
			app := object.(*v1alpha1.Application)
			level := latest
			// A failed comparison may have used up a webhook's news of a commit.
			if app.Status.Sync.Status == v1alpha1.SyncStatusCodeUnknown {
				level = resolve
			}
			request(app.QualifiedName(), &level, nil)
		}
	}
}

// Comparison corrects what Argo CD concludes about an app whose cluster it could not see.
type Comparison struct {
	app *v1alpha1.Application
	// blindness is why the app's live objects could not be read, or nil.
	blindness *diagnosis.Error
}

// Compare takes the error from reading an app's live objects.
func Compare(app *v1alpha1.Application, err error) Comparison {
	return Comparison{app: app, blindness: diagnosis.From(err)}
}

// HasPostDeleteHooks keeps the hooks' finalizers. Without the cluster's version no manifests are
// rendered, so none are found.
func (c Comparison) HasPostDeleteHooks(found bool) bool {
	return found || c.blindness != nil && c.app.HasPostDeleteFinalizer()
}

// Holds makes a sync that has begun wait for its cluster. To fail it would leave it half applied, and
// a retry would run its hooks again.
func (c Comparison) Holds(sync *v1alpha1.OperationState) bool {
	if c.blindness == nil || !c.blindness.Reason.Transient() || sync.Phase != synccommon.OperationRunning || len(sync.SyncResult.Resources) == 0 {
		return false
	}
	// The cause's own text can vary, and each change would queue the app again.
	sync.Message = fmt.Sprintf("waiting for the cluster to return (%s)", c.blindness.Reason)
	return true
}

// Statuses makes the app's health Unknown, and returns its resources as Unknown: not as Missing, and
// not as an empty list.
func (c Comparison) Statuses(appHealth *v1alpha1.HealthStatus, resources []v1alpha1.ResourceStatus) []v1alpha1.ResourceStatus {
	if c.blindness == nil {
		return resources
	}
	appHealth.Status = health.HealthStatusUnknown
	if len(resources) == 0 {
		resources = slices.Clone(c.app.Status.Resources)
	}
	for i := range resources {
		resources[i].Status = v1alpha1.SyncStatusCodeUnknown
		if resources[i].Health != nil {
			resources[i].Health = &v1alpha1.HealthStatus{Status: health.HealthStatusUnknown}
		}
	}
	return resources
}
