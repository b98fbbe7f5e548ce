// Package clusterapi holds what argocd-server's cluster service does beyond stock.
package clusterapi

import (
	"bytes"
	"context"
	"reflect"

	"github.com/argoproj/argo-cd/v2/pkg/apis/application/v1alpha1"

	"github.com/argocd-keyless/argocd-keyless/pkg/aws"
	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/entry"
)

type replacingKey struct{}

// Replacing marks an update that comes from an upsert, which states a cluster in full.
func Replacing(ctx context.Context) context.Context {
	return context.WithValue(ctx, replacingKey{}, true)
}

// KeepUnseen restores in an update what its sender could not have read: our fields, which a stock
// client drops, and the secrets that the API shows to nobody.
func KeepUnseen(ctx context.Context, stored, update *v1alpha1.Cluster) {
	// A masked update may leave the server out, and cannot change it.
	if ctx.Value(replacingKey{}) != nil || update.Server != "" && update.Server != stored.Server {
		return
	}
	config := &update.Config
	switch {
	case !namesCredential(config):
		config.Additions = entry.Public(stored.Config.Additions)
	case config.AWSAuthConfig != nil && stored.Config.AWSAuthConfig != nil && len(aws.Used(config.AWSAuthConfig.Options)) == 0:
		config.AWSAuthConfig.Options = stored.Config.AWSAuthConfig.Options
	}
	// With a new proxy or laxer TLS, the sender could have secrets delivered to itself. So the
	// credential comes back only if nothing else changed, and the proxy's password if neither did.
	if reflect.DeepEqual(*config, stored.Sanitized().Config) {
		*config = stored.Config
	} else if config.ProxyUrl == diagnosis.RedactURL(stored.Config.ProxyUrl) && !trustsOthers(config.TLSClientConfig, stored.Config.TLSClientConfig) {
		config.ProxyUrl = stored.Config.ProxyUrl
	}
}

// trustsOthers also holds for an https proxy, which is verified by the same settings.
func trustsOthers(update, stored v1alpha1.TLSClientConfig) bool {
	return update.Insecure && !stored.Insecure || update.ServerName != stored.ServerName ||
		len(update.CAData) > 0 && !bytes.Equal(update.CAData, stored.CAData)
}

func namesCredential(c *v1alpha1.ClusterConfig) bool {
	return c.BearerToken != "" || c.Username != "" || len(c.CertData) > 0 || c.ExecProviderConfig != nil ||
		c.AWSAuthConfig != nil || !reflect.ValueOf(c.Additions).IsZero()
}
