package status

import (
	"github.com/argoproj/argo-cd/v2/pkg/apis/application/v1alpha1"

	"github.com/argocd-keyless/argocd-keyless/controller/appindex"
)

func (k *keeper) appsOf(entry *v1alpha1.Cluster) []*v1alpha1.Application {
	var admitted []*v1alpha1.Application
	for _, object := range appindex.For(k.Apps, entry) {
		app := object.(*v1alpha1.Application)
		if _, err := k.Project(app); err == nil {
			admitted = append(admitted, app)
		}
	}
	return admitted
}

func (k *keeper) refreshApps(entry *v1alpha1.Cluster) {
	for _, app := range k.appsOf(entry) {
		k.RefreshApp(app.QualifiedName())
	}
}
