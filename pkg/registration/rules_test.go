package registration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASourceChoosesOnlyWhatIsAllowed(t *testing.T) {
	rules := Rules{Mode: ServiceAccount, AllowedModes: []Mode{Native}, Role: "view", AllowedRoles: []string{"edit"}}
	for value, want := range map[string]Mode{"": ServiceAccount, "ServiceAccount": ServiceAccount, " Native\n": Native} {
		mode, err := rules.ModeFor(map[string]string{CredentialsKey: value})
		require.NoError(t, err)
		assert.Equal(t, want, mode)
	}
	_, err := rules.ModeFor(map[string]string{CredentialsKey: "copy"})
	requireRefusal(t, err, NotAllowed, "add copy to --allowed-credentials")
	_, err = rules.ModeFor(map[string]string{CredentialsKey: "cpy"})
	requireRefusal(t, err, InvalidSource, "service-account native copy")

	for value, want := range map[string]string{"": "view", " edit ": "edit"} {
		role, err := rules.RoleFor(map[string]string{RoleKey: value})
		require.NoError(t, err)
		assert.Equal(t, want, role)
	}
	_, err = rules.RoleFor(map[string]string{RoleKey: "cluster-admin"})
	requireRefusal(t, err, NotAllowed, "--allowed-cluster-roles")
}

func TestProjectsComeFromTheMapping(t *testing.T) {
	rules := Rules{Projects: map[string]string{"team-a": "payments", "platform": "", AnyNamespace: "sandbox"}}
	assert.Equal(t, "payments", rules.Project("team-a"))
	assert.Equal(t, "sandbox", rules.Project("team-b"))
	assert.Empty(t, rules.Project("platform"))
}

func TestWanted(t *testing.T) {
	says := func(value string) map[string]string { return map[string]string{RegisterKey: value} }
	for _, c := range []struct {
		kind                Kind
		labels, annotations map[string]string
		want                bool
	}{
		{Cluster, nil, nil, true},
		{Cluster, says("False"), nil, false},
		{Cluster, says("true"), says(" no\n"), false},
		{Secret, nil, nil, false},
		{Secret, nil, says("true"), false},
		{Secret, says("true"), nil, true},
		{Secret, says("true"), says("false"), false},
	} {
		wanted, err := Wanted(c.kind, c.labels, c.annotations)
		require.NoError(t, err)
		assert.Equal(t, c.want, wanted, c)
	}
	_, err := Wanted(Cluster, says("flase"), nil)
	requireRefusal(t, err, InvalidSource, "flase")
}

func TestTrackingMetadataIsNeverCopied(t *testing.T) {
	for _, key := range []string{
		"kubectl.kubernetes.io/last-applied-configuration", "objectset.rio.cattle.io/applied", "app.kubernetes.io/instance",
		"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/secret-type", "app.kubernetes.io/part-of", "meta.helm.sh/release-name",
		"kustomize.toolkit.fluxcd.io/name", "clusterctl.cluster.x-k8s.io/move", Prefix + "source",
	} {
		assert.Empty(t, KeyPatterns{"*", key}.Select(map[string]string{key: "x"}, ""), key)
		assert.ErrorContains(t, KeyPatterns{key}.Validate(), "never copied")
	}
	assert.Empty(t, KeyPatterns{"app"}.Select(map[string]string{"app": "x"}, "app"))
}

func TestReservedKeysMustBeNamedInFull(t *testing.T) {
	const key = "argocd.argoproj.io/auto-label-cluster-info"
	metadata := map[string]string{key: "true"}
	assert.Empty(t, KeyPatterns{"*", "argocd.argoproj.io/*"}.Select(metadata, ""))
	assert.Equal(t, metadata, KeyPatterns{key}.Select(metadata, ""))
}

func TestKeyPatterns(t *testing.T) {
	metadata := map[string]string{"env": "1", "environment": "2", "example.com/tier": "3", "eu.example.com/zone": "4", "aba": "5"}
	assert.Empty(t, KeyPatterns(nil).Select(metadata, ""))
	assert.Equal(t, metadata, KeyPatterns{"*"}.Select(metadata, ""))
	assert.Equal(t, map[string]string{"env": "1", "eu.example.com/zone": "4"}, KeyPatterns{"env", "*.example.com/*", "ab*ba"}.Select(metadata, ""))
	assert.NoError(t, KeyPatterns{"*", "env", "*.example.com/*"}.Validate())
	assert.ErrorContains(t, KeyPatterns{"env=prod"}.Validate(), "not a key")
}
