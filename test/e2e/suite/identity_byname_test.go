package suite

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/argoproj/argo-cd/v2/pkg/apiclient/version"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/aws"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/azure"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/cloudtest"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/gateway"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/google"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet/fleettest"
)

// Each of these finds, adds and syncs a cluster as a tenant's ServiceAccount, the only identity with
// rights at the cloud and in the cluster.

func (h identityHub) testEKSByName(t *testing.T) {
	role := aws.RoleARN("222222222222", cloudtest.Name("deployer"))
	tenant := h.newTenant(t, map[string]string{"eks.amazonaws.com/role-arn": role})
	env.Cloud.AWS.TrustSubject(role, fleet.ServiceAccountUser(tenant, identityAccount))
	env.Cloud.AWS.MapIdentity(spoke.Name, role, role)
	cluster := aws.Cluster{
		Name: spoke.Name, Region: "eu-west-1", Account: "222222222222", Viewers: []string{role},
		Endpoint: fleettest.Must(spoke.NewEKSURL("eu-west-1"))(t), CAPEM: spoke.CAPEM,
	}
	env.Cloud.AWS.PutCluster(cluster)
	name, asTenant := identityNamespace(t, role), "--service-account-ref="+tenant+"/"+identityAccount

	// A context that is named by the ARN stays a context.
	elsewhere := newIdentityRecorder(t)
	cli := h.CLI().WithEnv(identityKubeconfig(t, cluster.ARN(), elsewhere.URL))
	_, err := cli.Run(t.Context(), "cluster", "add", cluster.ARN(), "--aws-cluster-name", spoke.Name, asTenant)
	assert.ErrorContains(t, err, "certificate")
	assert.NotZero(t, elsewhere.connections.Load())
	_, err = cli.Run(t.Context(), "cluster", "add", cluster.ARN(), asTenant)
	assert.ErrorContains(t, err, "To look it up at its cloud, give --by-name")
	assert.Zero(t, env.Cloud.AWS.Count(aws.DescribeCluster, role))

	added := h.add(t, cli, name, cluster.ARN(), "--by-name", asTenant)
	assert.Equal(t, cluster.Endpoint, added.Server)
	assert.JSONEq(t, fmt.Sprintf(`{"clusterName": %q, "region": "eu-west-1", %s}`, spoke.Name, identityRef(tenant, identityAccount)), identityConfigOf(t, added, "awsAuthConfig"))
	h.deploy(t, name, "1")
	diagnosed := fleettest.Must(h.CLI().Run(t.Context(), "cluster", "diagnose", name))(t)
	assert.Contains(t, diagnosed.Stdout, fleet.ServiceAccountUser(tenant, identityAccount))
}

func (h identityHub) testGKEByName(t *testing.T) {
	account := google.Email("team", cloudtest.Name("deployer"))
	tenant := h.newTenant(t, map[string]string{"iam.gke.io/gcp-service-account": account})
	env.Cloud.Google.AllowImpersonation(google.WorkloadPrincipal(tenant, identityAccount), account)
	relay, project := fleettest.NewRelay(t, spoke), cloudtest.Name("project")
	link := fleettest.Must(relay.NewGatewayLink(gateway.Membership{Project: project, Location: "europe-west1", Name: "member"}))(t)
	dns := relay.NewGKEURL("europe-west1")
	cluster := google.Cluster{
		Project: project, Location: "europe-west1", Name: cloudtest.Name("gke"), Viewers: []string{account}, Endpoint: relay.Addr, CAPEM: spoke.CAPEM,
		DNSEndpoint: strings.TrimPrefix(dns, "https://"), Membership: "member", MembershipLocation: "europe-west1",
	}
	env.Cloud.Google.PutCluster(cluster)
	asTenant := "--service-account-ref=" + tenant + "/" + identityAccount

	_, err := h.CLI().Run(t.Context(), "cluster", "add", cluster.ResourceName())
	assert.ErrorContains(t, err, "container.clusters.get", "the pod's identity has no rights")

	name := identityNamespace(t, account)
	assert.Equal(t, dns, h.add(t, h.CLI(), name, cluster.ResourceName(), "--gke-endpoint=dns", asTenant).Server)
	h.deploy(t, name, "1")
	assert.Equal(t, link.URL(), h.add(t, h.CLI(), identityNamespace(t, account), cluster.ResourceName(), "--gke-endpoint=gateway", asTenant).Server)

	// With --core the CLI looks it up itself. The entry gets the cluster's own name.
	onGKE := fleettest.Must(env.Cloud.Google.UnboundPod("operator", "laptop"))(t)
	fleettest.Must(h.CoreCLI().WithEnv(onGKE...).Run(t.Context(), "cluster", "add", cluster.ResourceName(), asTenant, "--namespace", name))(t)
	assert.Equal(t, relay.URL, fleettest.Must(h.WaitForCluster(t.Context(), cluster.Name, ""))(t).Server)
	fleettest.Must(h.CLI().Run(t.Context(), "cluster", "rm", "--yes", cluster.Name))(t)
}

// testAKSByName goes the way of the web UI: the look-up's reply is the cluster to create.
func (h identityHub) testAKSByName(t *testing.T) {
	app := azure.NewApp(cloudtest.Name("deployer"))
	tenant := h.newTenant(t, map[string]string{"azure.workload.identity/client-id": app.ClientID})
	env.Cloud.Azure.TrustSubject(app, fleet.ServiceAccountUser(tenant, identityAccount))
	name := identityNamespace(t, app.ObjectID())
	cluster := azure.Cluster{
		Subscription: "1", ResourceGroup: "prod", Name: name, Viewers: []string{app.ClientID}, FQDN: name + ".hcp.westeurope.azmk8s.io", CAPEM: env.Cloud.CAPEM(),
	}
	env.Cloud.Azure.PutCluster(cluster)
	env.Cloud.Front(cluster.FQDN, spoke.Proxy())

	found, err := identityLookUp(t, h.Session, cluster.ID(), "", `"azureAuthConfig": {`+identityRef(tenant, identityAccount)+"}")
	require.NoError(t, err)
	assert.Equal(t, "https://"+cluster.FQDN+":443", found["server"])
	found["namespaces"] = []string{name}
	require.NoError(t, identityCreate(t, h.Session, found))
	h.removeLater(t, name)
	h.deploy(t, name, "1")
}

func identityLookUp(t *testing.T, session *fleet.Session, name, project, auth string) (found map[string]any, err error) {
	request := map[string]any{"name": name, "project": project, "config": json.RawMessage("{" + auth + "}")}
	err = session.REST(t.Context(), http.MethodPost, "/api/v1/keyless/LookUpCluster", request, &found)
	return found, err
}

// identityStockVersion answers as stock's version service does.
type identityStockVersion struct{}

func (identityStockVersion) Version(context.Context, *emptypb.Empty) (*version.VersionMessage, error) {
	return &version.VersionMessage{Version: "v2.14.21+206a6ee"}, nil
}

func (h identityHub) testStockServer(t *testing.T) {
	var created atomic.Bool
	stock := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		if method, _ := grpc.MethodFromServerStream(stream); strings.HasPrefix(method, "/cluster.") {
			created.Store(true)
		}
		return status.Error(codes.Unimplemented, "unknown service")
	}))
	version.RegisterVersionServiceServer(stock, identityStockVersion{})
	listener := fleettest.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	go func() { _ = stock.Serve(listener) }()
	t.Cleanup(stock.Stop)

	cli := h.CLI().WithEnv("ARGOCD_SERVER="+listener.Addr().String(), identityKubeconfig(t, "prod", spoke.URL))
	for args, want := range map[string]string{
		"projects/a/locations/b/clusters/c":                   "cannot be looked up: the server is stock Argo CD",
		"prod --oidc-audience a":                              "does not know oidcAuthConfig",
		"prod --aws-cluster-name a --service-account-ref a/b": "does not know awsAuthConfig.serviceAccountRef",
	} {
		_, err := cli.Run(t.Context(), append([]string{"cluster", "add"}, strings.Fields(args)...)...)
		assert.ErrorContains(t, err, want)
	}
	assert.False(t, created.Load())
}
