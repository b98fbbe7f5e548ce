package clusterapi_test

import (
	"testing"

	"github.com/argoproj/argo-cd/v2/pkg/apis/application/v1alpha1"
	"github.com/stretchr/testify/assert"

	"github.com/argocd-keyless/argocd-keyless/server/clusterapi"
)

func TestAProxysPasswordComesBackUnlessTrustChanges(t *testing.T) {
	stored := &v1alpha1.Cluster{Server: "https://prod", Config: v1alpha1.ClusterConfig{
		BearerToken: "old", ProxyUrl: "https://user:hunter2@proxy", TLSClientConfig: v1alpha1.TLSClientConfig{CAData: []byte("CA")},
	}}
	for name, test := range map[string]struct {
		tls  v1alpha1.TLSClientConfig
		kept bool
	}{
		"the same CA":  {stored.Config.TLSClientConfig, true},
		"public roots": {v1alpha1.TLSClientConfig{}, true},
		"another CA":   {v1alpha1.TLSClientConfig{CAData: []byte("mine")}, false},
		"another name": {v1alpha1.TLSClientConfig{ServerName: "mine.example"}, false},
		"insecure":     {v1alpha1.TLSClientConfig{Insecure: true}, false},
	} {
		update := stored.Sanitized()
		update.Config.BearerToken, update.Config.TLSClientConfig = "new", test.tls
		clusterapi.KeepUnseen(t.Context(), stored, update)
		assert.Equal(t, test.kept, update.Config.ProxyUrl == stored.Config.ProxyUrl, name)
	}
}
