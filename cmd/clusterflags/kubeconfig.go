package clusterflags

import (
	"os"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/argocd-keyless/argocd-keyless/pkg/keyless"
)

// ForKubectl makes a config with a native credential call this binary as an exec plugin.
func ForKubectl(config *rest.Config) {
	self, err := os.Executable()
	if err != nil {
		self = "argocd"
	}
	keyless.Delegate(config, clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1",
		Command:    self,
		Args:       []string{"admin", "cluster", "token"},
		// Whatever name the file has, and whatever a pod's environment says, it must act as the CLI.
		Env:             []clientcmdapi.ExecEnvVar{{Name: "ARGOCD_BINARY_NAME", Value: "argocd"}},
		InstallHint:     "Install argocd-keyless's argocd, and put its path in this kubeconfig's exec.command.",
		InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	})
}
