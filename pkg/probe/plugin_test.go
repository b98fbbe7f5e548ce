package probe_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/discovery"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"

	"github.com/argocd-keyless/argocd-keyless/pkg/probe"
)

// The prober runs plugins itself, and everything else leaves that to client-go.
func TestAPluginWorksExactlyWhenItDoesForClientGo(t *testing.T) {
	const group = "client.authentication.k8s.io/"
	printing := func(version string) string {
		return `echo '{"apiVersion": "` + version + `", "kind": "ExecCredential", "status": {"token": "issued"}}'`
	}
	certificate, key, err := cert.GenerateSelfSignedCertKey("deployer", nil, nil)
	require.NoError(t, err)
	for name, test := range map[string]struct {
		version, script    string
		certificate, works bool
	}{
		"v1":                   {version: group + "v1", script: printing(group + "v1"), works: true},
		"v1beta1":              {version: group + "v1beta1", script: printing(group + "v1beta1"), works: true},
		"v1alpha1":             {version: group + "v1alpha1", script: printing(group + "v1alpha1")},
		"no version":           {script: printing("")},
		"another version":      {version: group + "v1", script: printing(group + "v1beta1")},
		"YAML":                 {version: group + "v1", script: `printf 'apiVersion: ` + group + `v1\nkind: ExecCredential\nstatus:\n  token: issued\n'`, works: true},
		"behind a certificate": {version: group + "v1", script: "exit 1", certificate: true, works: true},
	} {
		config, _ := serve(t, nil)
		withPlugin(t, config, test.script)
		config.ExecProvider.APIVersion, config.ExecProvider.InteractiveMode = test.version, "Never"
		if test.certificate {
			config.CertData, config.KeyData = certificate, key
		}
		failure := probe.Once(t.Context(), targetOf(config)).Failure
		assert.Equal(t, test.works, failure == nil, "%s: %v", name, failure)

		client, err := discovery.NewDiscoveryClientForConfig(config)
		if err == nil {
			_, err = client.ServerVersion()
		}
		assert.Equal(t, test.works, err == nil, "%s with client-go: %v", name, err)
	}
}

func TestAPluginsSecretIsHiddenThoughStoredWithANewline(t *testing.T) {
	config, _ := serve(t, nil)
	withPlugin(t, config, "echo refused $VAULT: >&2; exit 1")
	config.ExecProvider.Env = []clientcmdapi.ExecEnvVar{{Name: "VAULT", Value: "hunter2-hunter2\n"}}
	failure := probe.Once(t.Context(), targetOf(config)).Failure
	require.ErrorContains(t, failure, "refused")
	assert.NotContains(t, failure.Error(), "hunter2")
}
