package clusterflags

import (
	"fmt"

	"k8s.io/client-go/tools/clientcmd"
)

// LacksContext reports, and tells the user, that the kubeconfig offers no way into a cluster that
// was just removed. That is usual for one that came from a Secret, and no reason to fail.
func LacksContext(access clientcmd.ConfigAccess, name string) bool {
	config, err := access.GetStartingConfig()
	if err != nil || config.Contexts[name] != nil {
		return false
	}
	fmt.Printf("The kubeconfig has no context %q, so any argocd-manager ServiceAccount stays in that cluster.\n", name)
	return true
}
