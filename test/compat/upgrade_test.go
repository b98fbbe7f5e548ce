package compat

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet/fleettest"
)

// stockConfigs has a config for each kind of credential that stock knows, by the cluster's name.
func (r rig) stockConfigs(t *testing.T) map[string]string {
	t.Helper()
	require.NoError(t, r.spoke.CreateServiceAccount(t.Context(), "kube-system", "manager", nil))
	require.NoError(t, r.spoke.GrantClusterRole(t.Context(), fleet.ServiceAccountUser("kube-system", "manager"), fleet.AllNamespaces, "cluster-admin"))
	token := fleettest.Must(r.spoke.ServiceAccountToken(t.Context(), "kube-system", "manager"))(t)
	certificate := fleettest.Must(json.Marshal(map[string]map[string][]byte{
		"tlsClientConfig": {"caData": r.spoke.CAPEM, "certData": r.spoke.Config.CertData, "keyData": r.spoke.Config.KeyData},
	}))(t)
	return map[string]string{
		"token":       r.spoke.SecretConfig(fmt.Sprintf(`"bearerToken": %q`, token)),
		"certificate": string(certificate),
		"eks":         r.spoke.SecretConfig(fmt.Sprintf(`"awsAuthConfig": {"clusterName": %q, "roleARN": %q}`, r.spoke.Name, deployerRole)),
		"gke-helper":  r.spoke.SecretConfig(helperGKE),
	}
}

// rollOut has the app of each cluster sync a new commit.
func (r rig) rollOut(t *testing.T, argo *fleet.ArgoCD, stage string, names ...string) {
	t.Helper()
	revision := r.commit(t, stage, names...)
	for _, name := range names {
		require.NoError(t, argo.ApplyApp(t.Context(), fleet.App{Name: name, ClusterName: name, Namespace: name, Revision: revision, Automated: true}))
	}
	for _, name := range names {
		fleettest.Must(argo.WaitForApp(t.Context(), name, "at stage "+stage, func(s fleet.AppStatus) bool {
			return s.Sync.Status == "Synced" && s.Sync.Revision == revision && s.OperationState.Phase == "Succeeded"
		}))(t)
		require.Equal(t, stage, r.deployed(t, name).Data["stage"], name)
		fleettest.Must(argo.WaitForCluster(t.Context(), name, "Successful"))(t)
	}
}

// switchTo changes the binary, which must change no Secret and make no app sync or drift. The
// admin's session must outlive it too.
func (r rig) switchTo(t *testing.T, argo *fleet.ArgoCD, binary string, names ...string) {
	t.Helper()
	secrets, versions := r.secrets(t, argo), map[string]string{}
	for _, name := range names {
		versions[name] = r.deployed(t, name).ResourceVersion
	}
	require.NoError(t, argo.SwitchBinary(t.Context(), binary))
	_, server, _ := strings.Cut(succeed(t, argo.CLI(), "version", "--short"), "argocd-server: ")
	require.Equal(t, binary == ourBinary, strings.Contains(server, "+keyless"), server)

	for _, name := range names {
		status := fleettest.Must(argo.RefreshApp(t.Context(), name))(t)
		require.Equal(t, "Synced", status.Sync.Status, "%s: %s", name, status)
		require.Empty(t, status.Conditions, name)
		require.Equal(t, versions[name], r.deployed(t, name).ResourceVersion, name)
	}
	require.Equal(t, secrets, r.secrets(t, argo))
}

func TestUpgradeFromStockAndGoBack(t *testing.T) {
	r := newRig(t)
	argo, configs := r.start(t, "argocd", *stockBinary), r.stockConfigs(t)
	names := slices.Sorted(maps.Keys(configs))
	for name, config := range configs {
		r.register(t, argo, name, config)
	}
	r.rollOut(t, argo, "stock", names...)

	r.switchTo(t, argo, ourBinary, names...)
	native := r.register(t, argo, "gke-native", r.spoke.SecretConfig(nativeGKE))
	names = append(names, native.Name)
	r.rollOut(t, argo, "upgraded", names...)
	// Stock must be able to read the Secrets that we write.
	for _, name := range names {
		succeed(t, argo.CLI(), "cluster", "set", name, "--label", "saved-by=keyless")
	}

	// What docs/upgrading.md asks for before going back.
	native.Config = r.spoke.SecretConfig(helperGKE)
	require.NoError(t, argo.ApplyClusterSecret(t.Context(), native))
	r.switchTo(t, argo, *stockBinary, names...)
	r.rollOut(t, argo, "back", names...)
}
