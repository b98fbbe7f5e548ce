package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"
)

// KubeadmAdmin is the user of AdminKubeconfig. Unlike the fleet's own, its requests are audited.
const KubeadmAdmin = "kubernetes-admin"

const (
	capiGroup   = "cluster.x-k8s.io"
	capiVersion = "v1beta2"
)

// readClusterAPI decodes a file that test/clusterapi has taken from Cluster API's module.
func (f *Fleet) readClusterAPI(name string, into any) error {
	content, err := os.ReadFile(filepath.Join(f.root, ".build", "cluster-api", name))
	if err != nil {
		return fmt.Errorf("%w: `make fleet` writes it", err)
	}
	return yaml.Unmarshal(content, into)
}

// InstallClusterAPI installs Cluster API's real Cluster CRD, and none of its controllers. If
// versions are given, only those are served, and the first is stored. Nothing converts between them.
func (c *Cluster) InstallClusterAPI(ctx context.Context, versions ...string) error {
	crd := &unstructured.Unstructured{}
	if err := c.fleet.readClusterAPI("crd.yaml", crd); err != nil {
		return err
	}
	if len(versions) == 0 {
		versions = []string{capiVersion, "v1beta1"}
	}
	listed, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	for _, item := range listed.([]any) {
		version := item.(map[string]any)
		version["served"], version["storage"] = slices.Contains(versions, version["name"].(string)), version["name"] == versions[0]
	}
	if err := c.applyObjects(ctx, "", crd); err != nil {
		return err
	}
	return Wait(ctx, "Clusters to be served", func(ctx context.Context) error {
		_, err := c.capiClusters(versions[0], metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
		return err
	})
}

func (c *Cluster) capiClusters(version, namespace string) dynamic.ResourceInterface {
	return c.Dynamic.Resource(schema.GroupVersionResource{Group: capiGroup, Version: version, Resource: "clusters"}).Namespace(namespace)
}

// CAPIClusters is a client for the v1beta2 Clusters of a namespace.
func (c *Cluster) CAPIClusters(namespace string) dynamic.ResourceInterface {
	return c.capiClusters(capiVersion, namespace)
}

// AdminKubeconfig returns a kubeconfig for this address like the one that Cluster API keeps: a new
// system:masters certificate for KubeadmAdmin.
func (e Endpoint) AdminKubeconfig() ([]byte, error) { return e.AdminKubeconfigAt(e.URL) }

// AdminKubeconfigAt is AdminKubeconfig with another of the address's URLs, such as an EKS one.
func (e Endpoint) AdminKubeconfigAt(server string) ([]byte, error) {
	admin, err := e.cluster.CA.Client(KubeadmAdmin, []string{"system:masters"})
	if err != nil {
		return nil, err
	}
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"workload": {Server: server, CertificateAuthorityData: e.cluster.CAPEM}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"admin": {ClientCertificateData: admin.CertPEM, ClientKeyData: admin.KeyPEM}},
		Contexts:       map[string]*clientcmdapi.Context{"admin@workload": {Cluster: "workload", AuthInfo: "admin"}},
		CurrentContext: "admin@workload",
	})
}

// CAPICluster describes a Cluster API Cluster.
type CAPICluster struct {
	Namespace, Name     string
	Labels, Annotations map[string]string
	// Version is v1beta2 by default, or v1beta1.
	Version string
	// Spec holds further fields of the spec.
	Spec map[string]any
	// Kubeconfig goes into the Secret NAME-kubeconfig.
	Kubeconfig []byte
	// Provisioning leaves the status empty until ProvisionCAPICluster.
	Provisioning bool
}

// CreateCAPICluster creates a Cluster, and does what Cluster API's controllers would: it writes the
// kubeconfig Secret and reports the control plane ready. It needs InstallClusterAPI.
func (c *Cluster) CreateCAPICluster(ctx context.Context, described CAPICluster) error {
	cluster, secret := &unstructured.Unstructured{}, &corev1.Secret{}
	if err := cmp.Or(c.fleet.readClusterAPI("cluster.json", cluster), c.fleet.readClusterAPI("secret.json", secret)); err != nil {
		return err
	}
	version := cmp.Or(described.Version, capiVersion)
	cluster.SetAPIVersion(capiGroup + "/" + version)
	cluster.SetName(described.Name)
	cluster.SetLabels(described.Labels)
	cluster.SetAnnotations(described.Annotations)
	maps.Copy(cluster.Object["spec"].(map[string]any), described.Spec)
	delete(cluster.Object, "status")
	strict := metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict}
	if _, err := c.capiClusters(version, described.Namespace).Create(ctx, cluster, strict); err != nil {
		return err
	}

	secret.Name, secret.Data = described.Name+"-kubeconfig", map[string][]byte{"value": described.Kubeconfig}
	secret.Labels[capiGroup+"/cluster-name"] = described.Name
	if _, err := c.Client.CoreV1().Secrets(described.Namespace).Create(ctx, secret, strict); err != nil || described.Provisioning {
		return err
	}
	return c.ProvisionCAPICluster(ctx, described)
}

// ProvisionCAPICluster reports a Cluster's control plane ready.
func (c *Cluster) ProvisionCAPICluster(ctx context.Context, described CAPICluster) error {
	var provisioned struct {
		Status any `json:"status"`
	}
	version := cmp.Or(described.Version, capiVersion)
	if version != capiVersion {
		provisioned.Status = map[string]any{"phase": "Provisioned", "infrastructureReady": true, "controlPlaneReady": true}
	} else if err := c.fleet.readClusterAPI("cluster.json", &provisioned); err != nil {
		return err
	}
	patch, err := json.Marshal(provisioned)
	if err != nil {
		return err
	}
	strict := metav1.PatchOptions{FieldValidation: metav1.FieldValidationStrict}
	_, err = c.capiClusters(version, described.Namespace).Patch(ctx, described.Name, types.MergePatchType, patch, strict, "status")
	return err
}

// DeleteCAPICluster deletes a v1beta2 Cluster and, as the garbage collector would, its kubeconfig.
// Cluster API would also end the API server; close the relay for that.
func (c *Cluster) DeleteCAPICluster(ctx context.Context, namespace, name string) error {
	if err := c.CAPIClusters(namespace).Delete(ctx, name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	return c.Client.CoreV1().Secrets(namespace).Delete(ctx, name+"-kubeconfig", metav1.DeleteOptions{})
}
