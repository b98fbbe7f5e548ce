package lookup

import (
	"context"
	"net/http"

	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/argocd-keyless/argocd-keyless/pkg/azure"
	"github.com/argocd-keyless/argocd-keyless/pkg/credential"
)

const armVersion = "?api-version=2024-09-01"

func (n Name) findAKS(ctx context.Context, config azure.Config, env credential.Environment) (Cluster, error) {
	arm, token, err := azure.ResourceManager(ctx, config, env)
	if err != nil {
		return Cluster{}, err
	}
	read := call{n.full, token.Identity(), "the Azure Kubernetes Service Cluster User Role on the cluster"}
	var found struct {
		Properties struct {
			ProvisioningState string
			AADProfile        *struct{}
		}
	}
	if err := read.send(ctx, http.MethodGet, arm+n.full+armVersion, token, &found); err != nil {
		return Cluster{}, err
	}
	// Such a cluster takes no token of ours, and its user credential is a key that we do not want.
	if found.Properties.AADProfile == nil {
		return Cluster{}, failed("%s has no Entra ID integration", n).WithFix("Enable it (az aks update --enable-aad).")
	}
	// Resource Manager reveals the CA only inside a kubeconfig. Its user is ignored.
	var listed struct{ Kubeconfigs []struct{ Value []byte } }
	if err := read.send(ctx, http.MethodPost, arm+n.full+"/listClusterUserCredential"+armVersion, token, &listed); err != nil {
		return Cluster{}, err
	}
	var kubeconfig struct{ Clusters []clientcmdv1.NamedCluster }
	if len(listed.Kubeconfigs) == 0 || yaml.Unmarshal(listed.Kubeconfigs[0].Value, &kubeconfig) != nil || len(kubeconfig.Clusters) == 0 {
		return Cluster{}, n.notReady(found.Properties.ProvisioningState)
	}
	cluster := kubeconfig.Clusters[0].Cluster
	return Cluster{Server: cluster.Server, CAData: cluster.CertificateAuthorityData}, nil
}
