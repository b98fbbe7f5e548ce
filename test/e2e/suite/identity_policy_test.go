package suite

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/argocd-keyless/argocd-keyless/pkg/policy"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/cloudtest"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/google"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet/fleettest"
)

// identityTenant is a user who manages the clusters of two projects. The policy gives team-a one
// Google account on two servers, and team-b nothing.
type identityTenant struct {
	identityHub
	user *fleet.Session
	// live serves the tenant's cluster, which is called name. Nothing may ever reach idle or foreign.
	live, idle, foreign *identityRecorder
	name                string
	// The pod could impersonate both accounts.
	account, victim string
	rule            string
}

func (h identityHub) testPolicy(t *testing.T) {
	p := identityTenant{
		identityHub: h, live: newIdentityRecorder(t), idle: newIdentityRecorder(t), foreign: newIdentityRecorder(t),
		account: google.Email("team-a", cloudtest.Name("deployer")), victim: google.Email("admins", cloudtest.Name("victim")),
		user: fleettest.Must(h.AddAccount(t.Context(), "tenant", "p, tenant, clusters, *, team-a/*, allow", "p, tenant, clusters, *, team-b/*, allow"))(t),
	}
	p.name = identityNamespace(t, p.account)
	p.rule = fmt.Sprintf("- {name: ours, projects: team-a, providers: gcp, gcpAccounts: %q, servers: [%q, %q], customCA: true}", p.account, p.live.URL, p.idle.URL)
	for _, account := range []string{p.account, p.victim} {
		env.Cloud.Google.AllowImpersonation(google.WorkloadPrincipal(h.Namespace, "pod"), account)
	}

	identityRefused(t, identityCreate(t, p.user, p.idle.cluster("team-a", gcpMember(p.account))), "has no rule for it")
	h.setPolicy(t, "", p.rule)
	cluster := p.live.cluster("team-a", gcpMember(p.account))
	cluster["name"], cluster["namespaces"] = p.name, []string{p.name}
	require.NoError(t, identityCreate(t, p.user, cluster))
	h.removeLater(t, p.name)

	t.Run("create", p.testCreate)
	t.Run("update", func(t *testing.T) { p.testUpdate(t, cluster) })
	t.Run("look-up", p.testLookUp)
	t.Run("Secret and commands", p.testSecretAndCommands)
	t.Run("strict", p.testStrict)
	t.Run("broken", p.testBroken)
	t.Run("tightened", p.testTightened)

	assert.Zero(t, p.idle.connections.Load())
	assert.Zero(t, p.foreign.connections.Load())
	assert.Empty(t, env.Cloud.Google.Calls(p.victim))
	require.NotEmpty(t, p.live.tokens())
	for _, token := range p.live.tokens() {
		owner, _ := env.Cloud.Google.Caller(token)
		assert.Equal(t, p.account, owner)
	}
}

// setPolicy returns once argocd-server has the policy, which a refusal shows by naming a marker rule.
func (h identityHub) setPolicy(t *testing.T, settings string, rules ...string) {
	t.Helper()
	marker := cloudtest.Name("marker")
	text := fmt.Sprintf("%s\nrules:\n- {name: %s, projects: marker, providers: static}\n%s", settings, marker, strings.Join(rules, "\n"))
	h.setPolicyText(t, text, marker)
}

func (h identityHub) setPolicyText(t *testing.T, text, sign string) {
	t.Helper()
	require.NoError(t, h.PatchSettings(t.Context(), map[string]string{policy.Key: text}))
	fleettest.Eventually(t, "argocd-server to have the policy", func(context.Context) error {
		_, err := identityLookUp(t, h.Session, "projects/a/locations/b/clusters/c", "marker", `"gcpAuthConfig": {`+identityRef("a", "b")+"}")
		if !strings.Contains(fmt.Sprint(err), sign) {
			return errors.Join(errors.New("it answers otherwise"), err)
		}
		return nil
	})
}

func identityRefused(t *testing.T, err error, mention string) {
	t.Helper()
	assert.ErrorContains(t, err, policy.Key)
	assert.ErrorContains(t, err, mention)
}

// forbidden maps configs that the rule does not allow to what it lacks for each.
func (p identityTenant) forbidden() map[string]string {
	allowed := gcpMember(p.account)
	return map[string]string{
		`"gcpAuthConfig": {}`: "lacks podIdentity",
		gcpMember(p.victim):   "lacks gcpAccounts",
		fmt.Sprintf(`"gcpAuthConfig": {"impersonateServiceAccount": %q, "delegates": [%q]}`, p.account, p.victim): "lacks gcpAccounts",
		`"gcpAuthConfig": {` + identityRef(p.Namespace, identityAccount) + "}":                                    "lacks serviceAccounts",

		allowed + `, "proxyUrl": "http://` + p.foreign.Listener.Addr().String() + `"`: "lacks proxy",
		allowed + `, "tlsClientConfig": {"insecure": true, "caData": null}`:           "lacks insecure",

		`"azureAuthConfig": {"clientID": "` + p.podApp.ClientID + `"}`: "azureClientIDs",
		`"oidcAuthConfig": {"audience": "spoke"}`:                      "audiences",
		`"awsAuthConfig": {"clusterName": "a", "region": "us-east-1"}`: "eksClusterNames",
	}
}

func (p identityTenant) testCreate(t *testing.T) {
	for config, lacking := range p.forbidden() {
		identityRefused(t, identityCreate(t, p.user, p.idle.cluster("team-a", config)), lacking)
	}
	err := identityCreate(t, p.user, p.foreign.cluster("team-a", gcpMember(p.account)))
	identityRefused(t, err, "lacks servers")
	if refusal, ok := errors.AsType[*fleet.HTTPError](err); assert.True(t, ok) {
		assert.Equal(t, http.StatusForbidden, refusal.StatusCode)
	}
	identityRefused(t, identityCreate(t, p.user, p.idle.cluster("team-b", gcpMember(p.account))), "has no rule for it")

	// RBAC lets the tenant create this one, though it has no project.
	disguised := p.foreign.cluster("", `"gcpAuthConfig": {}, "proxyUrl": "http://`+p.foreign.Listener.Addr().String()+`"`)
	disguised["server"] = "team-a/?x"
	identityRefused(t, identityCreate(t, p.user, disguised), "podIdentity")
}

func (p identityTenant) testUpdate(t *testing.T, cluster map[string]any) {
	with := func(field string, value any) map[string]any {
		changed := maps.Clone(cluster)
		changed[field] = value
		return changed
	}
	put := func(mask string, body map[string]any) error {
		return p.user.REST(t.Context(), http.MethodPut, pathOfName(p.name)+mask, body, nil)
	}
	for members, lacking := range p.forbidden() {
		config := json.RawMessage(p.live.config(members))
		identityRefused(t, put("", with("config", config)), lacking)
		identityRefused(t, put("&updatedFields=config", map[string]any{"config": config}), lacking)
		identityRefused(t, p.user.REST(t.Context(), http.MethodPost, "/api/v1/clusters?upsert=true", with("config", config), nil), lacking)
	}
	identityRefused(t, put("", with("server", p.foreign.URL)), "lacks servers")
	// The body's server decides which Secret is written, whatever cluster the path names.
	assert.ErrorContains(t, put("", with("server", fleet.InCluster)), "permission denied")
	identityRefused(t, put("", with("project", "team-b")), "has no rule for it")
	identityRefused(t, put("&updatedFields=project", map[string]any{"project": "team-b"}), "has no rule for it")
	// An update that names no credential keeps the stored one, and so is judged with it.
	identityRefused(t, put("&updatedFields=config", map[string]any{"config": json.RawMessage(`{"tlsClientConfig": {"insecure": true}}`)}), "lacks insecure")
	assert.NoError(t, put("&updatedFields=labels", map[string]any{"labels": map[string]string{"a": "b"}}))
}

func (p identityTenant) testLookUp(t *testing.T) {
	describe := func(server *identityRecorder) string {
		cluster := google.Cluster{Project: cloudtest.Name("team"), Location: "a", Name: "b", Endpoint: server.Listener.Addr().String(), CAPEM: spoke.CAPEM}
		env.Cloud.Google.PutCluster(cluster)
		return cluster.ResourceName()
	}
	ours, theirs := describe(p.idle), describe(p.foreign)
	lookUp := func(name, project, auth string) error {
		_, err := identityLookUp(t, p.user, name, project, auth)
		return err
	}
	assert.ErrorContains(t, lookUp(ours, "", gcpMember(p.victim)), "permission denied")
	assert.ErrorContains(t, lookUp(ours, "team-c", gcpMember(p.victim)), "permission denied")
	identityRefused(t, lookUp(ours, "team-a", ""), "lacks podIdentity")
	identityRefused(t, lookUp(ours, "team-a", gcpMember(p.victim)), "lacks gcpAccounts")
	assert.Empty(t, env.Cloud.Google.Calls(ours))
	identityRefused(t, lookUp(theirs, "team-a", gcpMember(p.account)), "lacks servers")
	assert.NoError(t, lookUp(ours, "team-a", gcpMember(p.account)))
}

func (p identityTenant) testSecretAndCommands(t *testing.T) {
	name := cloudtest.Name("declared")
	require.NoError(t, p.ApplyClusterSecret(t.Context(), fleet.ClusterSecret{
		Name: name, Server: p.idle.URL, Config: p.idle.config(gcpMember(p.victim)), Data: map[string]string{"project": "team-a"},
	}))
	p.removeLater(t, name)
	p.waitForRefusal(t, name, "lacks gcpAccounts")
	require.NoError(t, p.ApplyApp(t.Context(), fleet.App{Name: name, ClusterName: name, Namespace: name, Path: ".", Automated: true}))
	fleettest.Must(p.WaitForApp(t.Context(), name, "refused", func(s fleet.AppStatus) bool { return strings.Contains(s.String(), policy.Key) }))(t)

	_, err := p.CoreCLI().Run(t.Context(), "admin", "cluster", "kubeconfig", p.idle.URL, filepath.Join(t.TempDir(), "kubeconfig"))
	identityRefused(t, err, "lacks gcpAccounts")
	_, err = p.CoreCLI().Run(t.Context(), "cluster", "set", name, "--label", "a=b")
	identityRefused(t, err, "lacks gcpAccounts")
}

// waitForRefusal waits for the controller's view of a cluster.
func (h identityHub) waitForRefusal(t *testing.T, cluster, mention string) {
	t.Helper()
	fleettest.Eventually(t, cluster+" to be refused", func(ctx context.Context) error {
		listed, err := h.WaitForCluster(ctx, cluster, "Failed")
		if message := listed.Info.ConnectionState.Message; err == nil && !strings.Contains(message, mention) {
			return errors.New(message)
		}
		return err
	})
}
