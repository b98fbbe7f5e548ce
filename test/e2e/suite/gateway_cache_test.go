package suite

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/gateway"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/google"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet/fleettest"
)

var gatewayCRDs = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// gatewayCRD defines a kind Xs, whose resource is xs.
func gatewayCRD(name, description string) string {
	return fmt.Sprintf(`---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]s.gateway.example.com},
spec: {group: gateway.example.com, scope: Namespaced, names: {plural: %[1]s, kind: X%[1]s},
versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, description: "%[2]s"}}}]}}`, name, description)
}

// It runs alone: a CRD that leaves the shared spoke fails any cache that is being built just then.
func TestGatewayCacheFollowsCRDs(t *testing.T) {
	g := newGatewayRig(t, fleet.GatewayOptions{Name: "crds", Unprobed: true})
	remove := func(name string) {
		require.NoError(t, spoke.Dynamic.Resource(gatewayCRDs).Delete(t.Context(), name+".gateway.example.com", metav1.DeleteOptions{}))
	}
	waitForWatch := func(name string) {
		g.waitFor("a watch of "+name, func() bool { return g.count(0, gatewayWatchOf(name)) > 0 })
	}
	require.NoError(t, spoke.Apply(t.Context(), gatewayCRD("olds", "")))
	g.deploy(configMap("any", "git"))
	require.NoError(t, spoke.Apply(t.Context(), gatewayCRD("news", "")))
	waitForWatch("olds")
	waitForWatch("news")

	remove("news")
	g.SetMode(gateway.AgentAway)
	g.waitForLog("Cluster is away")
	remove("olds")
	require.NoError(t, spoke.Apply(t.Context(), gatewayCRD("busies", "")))
	g.SetMode(gateway.Up)
	waitForWatch("busies")
	g.waitForLog("Stop watching: Xnews.gateway.example.com")
	g.waitForLog("Stop watching: Xolds.gateway.example.com")
	assert.Empty(t, g.logLines("Stop watching: ConfigMap"))

	// Stock runs discovery and downloads the schema for every one of these changes.
	const changes = 40
	mark := len(g.Requests())
	for i := range changes {
		require.NoError(t, spoke.Apply(t.Context(), gatewayCRD("busies", fmt.Sprint("edition ", i))))
	}
	require.NoError(t, spoke.Apply(t.Context(), gatewayCRD("lasts", "")))
	waitForWatch("lasts")
	downloads := g.count(mark, func(r gateway.Request) bool { return r.Path == "/openapi/v2" })
	assert.Positive(t, downloads)
	assert.Less(t, downloads, changes/4)
	assert.Equal(t, 1, g.builds())
	remove("busies")
	remove("lasts")
}

func TestGatewayTokenSwapKeepsTheCache(t *testing.T) {
	t.Parallel()
	g := newGatewayRig(t, fleet.GatewayOptions{Name: "token-swap", Unprobed: true})
	setToken := func(token string) {
		g.Entry.Config = fmt.Sprintf(`{"bearerToken": %q}`, token)
		require.NoError(t, g.Add(t.Context()))
	}
	newAccount := func(name, role string) string {
		account := google.Email("gateway", name)
		require.NoError(t, spoke.GrantClusterRole(t.Context(), account, fleet.AllNamespaces, role))
		return account
	}
	setToken(env.Cloud.Google.NewToken(g.Account))
	g.deploy(configMap("edited", "git"))

	// Another account's token, so that the gateway's log tells the two apart.
	second, mark := newAccount("token-swap-second", "cluster-admin"), len(g.Requests())
	setToken(env.Cloud.Google.NewToken(second))
	g.waitFor("a watch with the new token", func() bool {
		return g.count(mark, func(r gateway.Request) bool { return r.Caller == second && gatewayWatchOf("configmaps")(r) }) > 0
	})

	setToken("ya29.revoked")
	g.waitForStatus("Failed", "401")
	g.tamper("edited")
	setToken(env.Cloud.Google.NewToken(second))
	g.waitForValue("edited", "git")
	assert.Zero(t, g.count(mark, gatewayListOf("configmaps")))
	assert.Equal(t, 1, g.builds())

	// Any other change still rebuilds, and the swap works on the new cache too.
	g.Entry.Config = fmt.Sprintf(`{"bearerToken": %q, "disableCompression": true}`, env.Cloud.Google.NewToken(g.Account))
	require.NoError(t, g.Add(t.Context()))
	g.waitFor("a second build", func() bool { return len(g.logLines("successfully synced")) == 2 })
	mark = len(g.Requests())
	g.CutStreams()
	g.waitFor("watches to reopen", func() bool { return g.count(mark, gatewayWatchOf("configmaps")) > 0 })
	g.tamper("edited")
	g.waitForValue("edited", "git")

	// A token with fewer rights must not leave the cache stale and the cluster Successful.
	g.Entry.Config = fmt.Sprintf(`{"bearerToken": %q, "disableCompression": true}`, env.Cloud.Google.NewToken(newAccount("token-swap-viewer", "view")))
	require.NoError(t, g.Add(t.Context()))
	g.waitForStatus("Failed", "cannot list resource")
	assert.NotContains(t, fleettest.Must(g.argo.Controller.Log())(t), "ya29.")
}
