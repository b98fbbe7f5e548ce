package registrar

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const settingsName = "argocd-cm"

// settings is what the registrar takes from argocd-cm.
type settings struct {
	// trackingKey is the label by which this Argo CD recognises an app's resources.
	trackingKey string
}

func (r *reconciler) settings(ctx context.Context) (settings, error) {
	var configMap corev1.ConfigMap
	err := r.cache.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: settingsName}, &configMap)
	return settings{
		trackingKey: strings.TrimSpace(configMap.Data["application.instanceLabelKey"]),
	}, hubError("reading "+settingsName, client.IgnoreNotFound(err))
}
