package entry_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/argocd-keyless/argocd-keyless/pkg/aws"
	"github.com/argocd-keyless/argocd-keyless/pkg/entry"
)

func TestAClientCertificateWinsOverStocksAWSFields(t *testing.T) {
	for name, test := range map[string]struct {
		key, region string
		native      bool
	}{
		"stock's fields":  {key: "key"},
		"half a key pair": {native: true},
		"a new field":     {key: "key", region: "us-west-2", native: true},
	} {
		cluster := entry.Cluster{Server: "https://127.0.0.1:6443", AWS: &aws.Config{ClusterName: "prod", Options: aws.Options{Region: test.region}}}
		config := &rest.Config{
			Host: cluster.Server, ExecProvider: &clientcmdapi.ExecConfig{Command: "argocd-k8s-auth"},
			TLSClientConfig: rest.TLSClientConfig{CertData: []byte("certificate"), KeyData: []byte(test.key)},
		}
		require.NoError(t, cluster.Configure(config), name)
		assert.Equal(t, test.native, config.AuthProvider != nil, name)
		assert.Nil(t, config.ExecProvider, name)
	}
}
