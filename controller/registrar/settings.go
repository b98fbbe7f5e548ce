package registrar

import (
	"context"
	"strings"

	"github.com/argoproj/argo-cd/v2/common"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/argocd-keyless/argocd-keyless/pkg/entry"
	"github.com/argocd-keyless/argocd-keyless/pkg/policy"
	"github.com/argocd-keyless/argocd-keyless/pkg/registration"
)

// settings is what the registrar takes from argocd-cm.
type settings struct {
	// trackingKey is the label by which this Argo CD recognises an app's resources.
	trackingKey string
	policy      string
}

func (r *reconciler) settings(ctx context.Context) (settings, error) {
	var configMap corev1.ConfigMap
	err := r.cache.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: common.ArgoCDConfigMapName}, &configMap)
	return settings{
		trackingKey: strings.TrimSpace(configMap.Data["application.instanceLabelKey"]),
		policy:      configMap.Data[policy.Key],
	}, hubError("reading "+common.ArgoCDConfigMapName, client.IgnoreNotFound(err))
}

// admit applies the access policy as Argo CD will, so that its refusal shows on the source.
func (s settings) admit(project string, connection registration.Connection) error {
	auth := connection.Config.Auth
	cluster := entry.Cluster{Server: connection.Server, Project: project, AWS: auth.AWS, Additions: entry.AdditionsOf(auth)}
	return policy.Parse(s.policy).Check(cluster.Use(connection.RESTConfig()))
}
