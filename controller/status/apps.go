package status

import (
	"maps"

	"github.com/argoproj/argo-cd/v2/common"
	"github.com/argoproj/argo-cd/v2/pkg/apis/application/v1alpha1"
	log "github.com/sirupsen/logrus"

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

// labelWithVersion keeps upstream's opt-in label, by which ApplicationSets select clusters.
func (k *keeper) labelWithVersion(entry *v1alpha1.Cluster, version string) {
	wanted := func(entry *v1alpha1.Cluster) bool {
		return version != "" && entry.Labels[common.LabelKeyAutoLabelClusterInfo] == "true" && entry.Labels[common.LabelKeyClusterKubernetesVersion] != version
	}
	if !wanted(entry) {
		return
	}
	current, err := k.DB.GetCluster(k.ctx, entry.Server)
	if err == nil && wanted(current) {
		current.Labels = maps.Clone(current.Labels)
		current.Labels[common.LabelKeyClusterKubernetesVersion] = version
		_, err = k.DB.UpdateCluster(k.ctx, current)
	}
	if err != nil {
		log.WithField("cluster", entry.Name).Warnf("Cannot label the cluster with its version: %v", err)
	}
}
