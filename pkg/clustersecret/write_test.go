package clustersecret_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/argocd-keyless/argocd-keyless/pkg/clustersecret"
)

// update reads a Secret, changes its name and config, and merges the result as Argo CD would.
func update(secret *corev1.Secret, name string, change func(*config)) (map[string][]byte, error) {
	current := read(secret)
	written := func(name string) map[string][]byte {
		return map[string][]byte{"server": []byte(current.data["server"]), "name": []byte(name), "config": []byte(marshal(current.config))}
	}
	before := written(current.data["name"])
	change(&current.config)
	return clustersecret.Merge[config](clustersecret.Update{Stored: secret, Before: before, After: written(name), Problem: current.Problem})
}

func TestRenamingChangesNothingElse(t *testing.T) {
	for _, typed := range []string{"# ours\nbearerToken: abc\nowner: team\n", `{"bearerToken": "cut`} {
		for _, url := range []string{server + "/\n", "${SERVER}", "https://a:b@prod.example.com"} {
			more := []string{"server", url, "shard", "two", "owner", "team"}
			data, err := update(secretWith(typed, more...), "new", func(*config) {})
			require.NoError(t, err)
			require.Equal(t, secretWith(typed, append(more, "name", "new")...).Data, data)
		}
	}
}

func TestUnknownKeysSurviveANewConfig(t *testing.T) {
	secret := secretWith(`{'BEARERTOKEN': 'old', 'owner': {'ids': [1e400, null]}, 'tlsClientConfig': {'pin': true}, 'execProviderConfig': {'x': 1}}`)
	data, err := update(secret, "prod", func(c *config) { c.Token, c.Exec = "new", nil })
	require.NoError(t, err)
	require.Equal(t, `{"bearerToken":"new","tlsClientConfig":{"insecure":false,"pin":true},"owner":{"ids":[1e400,null]}}`, string(data["config"]))
}

func TestUnreadableConfigIsNeverLost(t *testing.T) {
	const typed = `{"bearerToken": "cut`
	_, err := update(secretWith(typed), "prod", func(c *config) { c.TLS.Insecure = true })
	require.ErrorContains(t, err, "cut off")

	data, err := update(secretWith(typed), "prod", func(c *config) { c.Token = "new" })
	require.NoError(t, err)
	require.Equal(t, typed, string(data[clustersecret.ReplacedConfigKey]))
	repaired := read(&corev1.Secret{Data: data})
	require.Zero(t, repaired.Notes)
	require.Equal(t, "new", repaired.config.Token)
}

func TestANewCredentialReplacesTheOneInTheURL(t *testing.T) {
	data, err := update(secretWith("{}", "server", "https://a:b@prod.example.com"), "prod", func(c *config) { *c = config{Token: "new"} })
	require.NoError(t, err)
	require.Equal(t, config{Token: "new"}, read(&corev1.Secret{Data: data}).config)
}

func TestASecretWithNoDataCanBeUpdated(t *testing.T) {
	data, err := update(&corev1.Secret{}, "new", func(*config) {})
	require.NoError(t, err)
	require.Equal(t, "new", string(data["name"]))
}
