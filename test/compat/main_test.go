// Package compat runs our binary next to stock Argo CD. `make test-compat` builds both.
package compat

import (
	"flag"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/aws"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/google"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet/fleettest"
)

var stockBinary = flag.String("stock", "", "stock Argo CD's binary")

// ourBinary is the fleet's default.
const ourBinary = ""

const (
	nativeGKE = `"gcpAuthConfig": {}`
	helperGKE = `"execProviderConfig": {"command": "argocd-k8s-auth", "args": ["gcp"], "apiVersion": "client.authentication.k8s.io/v1beta1"}`
)

var (
	hubRole      = aws.RoleARN("111111111111", "argocd")
	deployerRole = aws.RoleARN("222222222222", "deployer")
	hubAccount   = google.Email("argocd", "hub")
)

// rig is a fleet whose spoke lets deployerRole and hubAccount in.
type rig struct {
	*fleet.Fleet
	spoke    *fleet.Cluster
	identity []string
}

func newRig(t *testing.T) rig {
	t.Helper()
	if *stockBinary == "" {
		t.Skip("run `make test-compat`")
	}
	f := fleettest.Start(t, fleet.Options{Spokes: []string{"spoke"}})
	r := rig{Fleet: f, spoke: f.Spoke("spoke")}
	r.identity = append(fleettest.Must(f.Cloud.AWS.IRSA(hubRole))(t), fleettest.Must(f.Cloud.Google.WorkloadIdentity(hubAccount))(t)...)
	f.Cloud.AWS.PutRole(aws.Role{ARN: deployerRole, Trust: []aws.Trust{{Principal: hubRole}}})
	f.Cloud.AWS.MapIdentity(r.spoke.Name, deployerRole, deployerRole)
	for _, user := range []string{deployerRole, hubAccount} {
		require.NoError(t, r.spoke.GrantClusterRole(t.Context(), user, fleet.AllNamespaces, "cluster-admin"))
	}
	return r
}

func (r rig) start(t *testing.T, namespace, binary string) *fleet.ArgoCD {
	t.Helper()
	return fleettest.StartArgoCD(t, r.Fleet, fleet.ArgoCDOptions{
		Namespace: namespace, Binary: binary,
		Env: map[fleet.Component][]string{fleet.Server: r.identity, fleet.Controller: r.identity},
	})
}

// register gives a cluster an address and a namespace of its own.
func (r rig) register(t *testing.T, argo *fleet.ArgoCD, name, config string) fleet.ClusterSecret {
	t.Helper()
	entry := fleet.ClusterSecret{Name: name, Server: fleettest.NewRelay(t, r.spoke).URL, Config: config, Data: map[string]string{"namespaces": name}}
	require.NoError(t, r.spoke.CreateNamespace(t.Context(), name))
	require.NoError(t, argo.ApplyClusterSecret(t.Context(), entry))
	fleettest.Must(argo.WaitForCluster(t.Context(), name, ""))(t)
	return entry
}

// commit gives the app of each name a ConfigMap that holds the stage.
func (r rig) commit(t *testing.T, stage string, names ...string) (revision string) {
	t.Helper()
	files := map[string]string{}
	for _, name := range names {
		files[name+"/map.yaml"] = fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: app}\ndata: {stage: %s}\n", stage)
	}
	return fleettest.Must(r.Git.Commit(files))(t)
}

func (r rig) deployed(t *testing.T, name string) *corev1.ConfigMap {
	t.Helper()
	return fleettest.Must(r.spoke.Client.CoreV1().ConfigMaps(name).Get(t.Context(), "app", metav1.GetOptions{}))(t)
}

// secrets returns the data of each cluster Secret, by the cluster's name.
func (r rig) secrets(t *testing.T, argo *fleet.ArgoCD) map[string]map[string][]byte {
	t.Helper()
	options := metav1.ListOptions{LabelSelector: "argocd.argoproj.io/secret-type=cluster"}
	data := map[string]map[string][]byte{}
	for _, secret := range fleettest.Must(r.Hub.Client.CoreV1().Secrets(argo.Namespace).List(t.Context(), options))(t).Items {
		data[string(secret.Data["name"])] = secret.Data
	}
	return data
}

// kubeconfig returns the variable for a kubeconfig whose one context administers the spoke.
func (r rig) kubeconfig(t *testing.T, context string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:  map[string]*clientcmdapi.Cluster{context: {Server: fleettest.NewRelay(t, r.spoke).URL, CertificateAuthorityData: r.spoke.CAPEM}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{context: {ClientCertificateData: r.spoke.Config.CertData, ClientKeyData: r.spoke.Config.KeyData}},
		Contexts:  map[string]*clientcmdapi.Context{context: {Cluster: context, AuthInfo: context}},
	}, path))
	return "KUBECONFIG=" + path
}

func succeed(t *testing.T, cli fleet.CLI, args ...string) string {
	t.Helper()
	return fleettest.Must(cli.Run(t.Context(), args...))(t).Stdout
}
