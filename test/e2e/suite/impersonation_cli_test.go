package suite

import (
	"errors"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet/fleettest"
)

const impAdd, impRemove, impCheck = "add-destination-service-account", "remove-destination-service-account", "check-destination-service-accounts"

func TestImpersonationStory(t *testing.T) {
	t.Parallel()
	for name, cliOf := range map[string]func(impInstallation) fleet.CLI{
		"imp-story": func(argo impInstallation) fleet.CLI { return argo.CLI() },
		// With --core the CLI is its own argocd-server, and needs that one's cloud identity.
		"imp-story-core": func(argo impInstallation) fleet.CLI { return argo.CoreCLI().WithEnv(hubIdentity...) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			argo := fleettest.Must(impStart())(t)
			fleettest.LogsOnFailure(t, argo.Server, argo.Controller)
			testImpersonationStory(argo.bareTenant(t, name, configMap("web", "1")), cliOf(argo))
		})
	}
}

func testImpersonationStory(n *impTenant, cli fleet.CLI) {
	t, ctx := n.t, n.t.Context()
	succeed := func(args ...string) string { return fleettest.Must(cli.Run(ctx, args...))(t).Stdout }
	fail := func(args ...string) string {
		result, _ := cli.Run(ctx, args...)
		assert.Positive(t, result.ExitCode, args)
		return result.Stdout + result.Stderr
	}
	createApp := func(name string) {
		succeed("app", "create", name, "--project", n.name, "--repo", env.Git.URL, "--path", n.name, "--dest-name", impCluster, "--dest-namespace", name)
		fleettest.Must(n.WaitForApp(ctx, name, "compared", func(s fleet.AppStatus) bool { return len(s.Resources) > 0 }))(t)
	}

	succeed("proj", "create", n.name, "--src", "*", "--dest", n.server+",*")
	succeed("proj", impAdd, n.name, n.server, n.name, impAccount)
	n.waitForProject(n.name)
	createApp(n.name)

	assert.Contains(t, fail("app", "sync", n.name), impAccountRefused+". It is "+n.account)
	n.audited(n.since, "get configmaps", true)
	assert.Contains(t, fail("proj", impCheck, n.name), "may not get configmaps in "+n.name)
	assert.False(t, n.hasConfigMap("web"))

	n.grant("edit")
	assert.Regexp(t, n.account+` +Allowed`, succeed("proj", impCheck, n.name))
	succeed("app", "sync", n.name)
	n.audited(n.since, "create configmaps", false)
	n.assertOnlyAsAccount()

	unmapped := n.name + "-unmapped"
	require.NoError(t, spoke.CreateNamespace(ctx, unmapped))
	createApp(unmapped)
	assert.Contains(t, fail("app", "sync", unmapped),
		`project "`+n.name+`" has no matching service account for server "`+n.server+`" and namespace "`+unmapped+`"; mappings tried: `+n.server+","+n.name+","+impAccount)
	for _, event := range fleettest.Must(spoke.AuditSince(n.since))(t) {
		assert.NotEqual(t, unmapped, event.Namespace, event.String())
	}
}

func TestImpersonationMappingsInTheCLI(t *testing.T) {
	n := newImpTenant(t, "imp-cli")
	ctx := t.Context()
	proj := func(command string, args ...string) error {
		_, err := n.CLI().Run(ctx, append([]string{"proj", command, n.name}, args...)...)
		return err
	}
	shown := func() string {
		n.waitForProject(n.name)
		return fleettest.Must(n.CLI().Run(ctx, "proj", "get", n.name))(t).Stdout
	}
	// A manifest can hold what the API refuses, and that must not block other changes.
	n.setMappings(impMapping("*", "old", "Not_Valid"), impMapping("*", "full", "system:serviceaccount:ops:ci"))

	flagged := []string{"*", "web", "ci", "--service-account-namespace", "ops"}
	require.NoError(t, proj(impAdd, flagged...))
	require.NoError(t, proj(impAdd, "*", "db", " system:serviceaccount:ops:db "))
	assert.Regexp(t, `\*,web,ops:ci\n +\*,db,ops:db\n`, shown())

	assert.ErrorContains(t, proj(impAdd, "*", "api", "My_Account"), `"My_Account" cannot be a service account`)
	assert.ErrorContains(t, proj(impAdd, "*", "api", "dev:ci", "--service-account-namespace", "ops"), "give only one of them")
	assert.ErrorContains(t, proj("set", "--dest-service-accounts", "*,api,a:b:c"), "too many colons")
	refused, _ := errors.AsType[*fleet.HTTPError](n.REST(ctx, http.MethodPost, "/api/v1/projects", map[string]any{"project": map[string]any{
		"metadata": map[string]any{"name": "imp-never"}, "spec": map[string]any{"destinationServiceAccounts": []any{impMapping("*", "*", "ops:")}},
	}}, nil))
	require.NotNil(t, refused)
	assert.Equal(t, http.StatusBadRequest, refused.StatusCode)
	assert.Contains(t, refused.Error(), "cannot be a service account")

	assert.ErrorContains(t, proj(impRemove, "*", "web", "ci"), "does not exist")
	for _, args := range [][]string{flagged, {"*", "db", "system:serviceaccount:ops:db"}, {"*", "full", "ops:ci"}, {"*", "old", "Not_Valid"}} {
		require.NoError(t, proj(impRemove, args...))
	}
	assert.Regexp(t, `Service Accounts: +<none>\n`, shown())
}
