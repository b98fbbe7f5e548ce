package healing

import (
	"slices"

	"github.com/argoproj/argo-cd/v2/pkg/apis/application/v1alpha1"
	"github.com/argoproj/gitops-engine/pkg/health"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
)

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
