package clustersecret_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/argocd-keyless/argocd-keyless/pkg/aws"
	"github.com/argocd-keyless/argocd-keyless/pkg/clustersecret"
	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/gcp"
)

const rounds = 500

type typist struct{ *rand.Rand }

func newTypist(seed int) typist { return typist{rand.New(rand.NewPCG(uint64(seed), 3))} }

func (r typist) pick(choices ...string) string { return choices[r.IntN(len(choices))] }

// awkward is text full of what the reader's syntax gives a meaning.
func (r typist) awkward() string {
	s := "a"
	for range r.IntN(8) {
		s += r.pick(`"`, "'", `\`, "//", "/*", "#", ",", "}", "]", ": ", " ", "é", "“", "😀", "true", "\t")
	}
	return s + "z"
}

func (r typist) config() config {
	c := config{NoGzip: r.IntN(2) == 0, Proxy: r.pick("", "http://user:pass@proxy:3128")}
	if c.TLS.Insecure = r.IntN(3) == 0; !c.TLS.Insecure {
		c.TLS.CA = []byte(caPEM)
	}
	switch r.IntN(5) {
	case 0:
		c.Token = token
	case 1:
		c.Username, c.Password = "admin", r.awkward()
	case 2:
		c.Exec = &execConfig{Command: "login", Args: []string{r.awkward(), "1"}, Env: map[string]string{"A": r.awkward()}}
	case 3:
		c.AWS = &aws.Config{ClusterName: "prod", RoleARN: role, Options: aws.Options{ExternalID: "0123", RoleChain: []string{role}}}
	case 4:
		c.GCPAuthConfig = &gcp.Config{Scopes: []string{"openid"}}
	}
	return c
}

// typeOut writes a decoded JSON value with random liberties.
func (r typist) typeOut(value any, key string) string {
	gap := func() string {
		return r.pick("", " ", "\r\n", "\t", " /* \"a\" */ ", " // it's {\n", " # ]\n", "\u00a0")
	}
	var parts []string
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			spelled := name
			if key != "env" {
				spelled = r.pick(name, strings.ToLower(name), strings.ToUpper(name))
			}
			parts = append(parts, gap()+r.pick(spelled, r.quote(spelled))+gap()+":"+gap()+r.typeOut(value[name], name)+gap())
		}
		return "{" + strings.Join(parts, ",") + r.pick("", ",") + gap() + "}"
	case []any:
		for _, item := range value {
			parts = append(parts, gap()+r.typeOut(item, key))
		}
		return "[" + strings.Join(parts, ",") + r.pick("", ",") + "]"
	case string:
		if key == "caData" {
			value = r.pick(value, caPEM, value[:76]+"\n  "+value[76:])
		}
		if !slices.Contains([]string{"password", "args", "A"}, key) {
			value = r.pick("", " ") + value + r.pick("", "\n")
		}
		return r.quote(value)
	}
	return r.pick(fmt.Sprint(value), r.quote(fmt.Sprint(value)))
}

func (r typist) quote(s string) string {
	if r.IntN(2) == 0 {
		return marshal(s)
	}
	return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(s) + "'"
}

func TestAnySpellingOfAConfigReadsTheSame(t *testing.T) {
	for seed := range rounds {
		r := newTypist(seed)
		want := r.config()
		var tree any
		require.NoError(t, json.Unmarshal([]byte(marshal(want)), &tree))
		asYAML, err := yaml.Marshal(tree)
		require.NoError(t, err)
		require.Zero(t, read(secretWith(marshal(want))).Notes, "seed %d", seed)
		for _, typed := range []string{marshal(want), string(asYAML), r.pick("", "\ufeff") + r.typeOut(tree, "")} {
			got := read(secretWith(typed))
			require.Nil(t, got.Problem, "seed %d: %s", seed, typed)
			require.Equal(t, want, got.config, "seed %d: %s", seed, typed)
			checkInvariants(t, typed)
		}
	}
}

func TestEveryCutOfAJSONConfigIsRefused(t *testing.T) {
	for seed := range 10 {
		whole := marshal(newTypist(seed).config())
		for length := 1; length < len(whole); length++ {
			require.NotNil(t, read(secretWith(whole[:length])).Problem, whole[:length])
		}
	}
}

func TestDamagedConfigsShowNoSecret(t *testing.T) {
	const opaque = "hunter2hunter2"
	whole := marshal(config{
		Username: "a", Password: opaque, Token: opaque, Proxy: "http://a:" + opaque + "@proxy",
		Exec: &execConfig{Args: []string{opaque}, Env: map[string]string{opaque: opaque}},
	})
	for seed := range 4 * rounds {
		r := newTypist(seed)
		from := r.IntN(len(whole))
		typed := whole[:from] + r.pick("", `"`, ":", ",", "\n", "*", "{", `\`) + whole[min(from+r.IntN(20), len(whole)):]
		require.NotContains(t, marshal(read(secretWith(typed)).Notes), "hunter", "seed %d", seed)
		checkInvariants(t, typed)
	}
}

func TestAPastedSecretIsNeverShown(t *testing.T) {
	const opaque = "Zq7hunter2Xk"
	anywhere := []string{
		`@`, `"@"`, `{"@": 1}`, `{@}`, `a: *@`, `{"tlsClientConfig": {"@": "@", "insecure": "@"}}`, `{"tlsClientConfig": {"caData": "@"}}`,
		`{"awsAuthConfig": "@"}`, `{"awsAuthConfig": {"clusterName": "a", "roleARN": "@"}}`, `{"awsAuthConfig": {"clusterName": "a", "region": "@"}}`,
		`{"gcpAuthConfig": {"impersonateServiceAccount": "@"}}`, `{"execProviderConfig": {"env": {"@": 1}}}`, `{"proxyUrl": "@"}`,
	}
	for _, pasted := range []string{opaque, token} {
		for _, form := range anywhere {
			require.NotContains(t, read(secretWith(strings.ReplaceAll(form, "@", pasted))).shown(), pasted[:10], form)
		}
		for _, url := range []string{"https://a:%s@host", "https://%s@host", "a:%s@host", "https://a:1/%s@host", "https://a:%s #@host", "https://host?access_token=%s"} {
			require.NotContains(t, read(secretWith("{}", "server", fmt.Sprintf(url, pasted))).shown(), pasted[:10], url)
		}
		require.NotContains(t, read(secretWith("{}", "shard", pasted, "clusterResources", pasted, pasted, "")).shown(), pasted[:10])
	}
	// Any text is valid in these places, so only its shape or a repeat gives a secret away.
	for _, key := range []string{"server", "name", "project", "namespaces"} {
		require.NotContains(t, read(secretWith("{}", key, token)).shown(), token[:10], key)
	}
	for _, form := range []string{
		`{"awsAuthConfig": {"clusterName": "` + token + `"}}`, `{"futureAuthConfig": {"accountRef": {"name": "` + token + `"}}}`,
		`{"awsAuthConfig": {"clusterName": "a", "roleARN": "` + role + `", "sessionTags": {"` + token + `": "a"}}}`,
		`{"bearerToken": "` + opaque + opaque + `", "awsAuthConfig": {"clusterName": "` + opaque + opaque + `"}}`,
	} {
		shown := read(secretWith(form)).shown()
		require.NotContains(t, shown, token[:10])
		require.NotContains(t, shown, opaque)
	}
}

// checkInvariants holds for any config at all.
func checkInvariants(t *testing.T, typed string) {
	t.Helper()
	secret := secretWith(typed)
	got := read(secret)
	require.Equal(t, got, read(secret), "reading is repeatable")
	require.Equal(t, typed, string(secret.Data["config"]), "reading changes nothing")
	require.Equal(t, server, got.data["server"])
	for _, note := range got.Warnings {
		require.True(t, utf8.ValidString(note.Message) && !strings.ContainsAny(note.Message, "\r\n\x1b"), note.Message)
	}
	data, err := update(secret, "renamed", func(*config) {})
	require.NoError(t, err)
	require.Equal(t, typed, string(data["config"]), "a rename keeps the config")

	var stock config
	stockReads := typed == "" || json.Unmarshal([]byte(typed), &stock) == nil
	switch {
	case got.Problem != nil:
		require.Zero(t, got.config)
		if stockReads {
			require.NotRegexp(t, `valid JSON|cut off|must be|YAML`, got.Problem.Message, "stock decodes %q", typed)
		}
	case !stockReads:
		require.Contains(t, got.reasons(), diagnosis.NonStandardConfig, "stock does not decode %q", typed)
	case len(got.Warnings) == 0:
		require.Equal(t, stock, got.config)
	default:
		require.Equal(t, stock.TLS.Insecure, got.config.TLS.Insecure)
	}
}

func FuzzRead(f *testing.F) {
	for seed := range 10 {
		f.Add(marshal(newTypist(seed).config()), server)
	}
	f.Add("{'a': [1,], /* b */ c: ${D}} # e", " 'https://a:b@c/?token=d' ")
	f.Add("awsAuthConfig:\n\tclusterName: |\n\t\tprod", "a:1")
	f.Fuzz(func(t *testing.T, typed, url string) {
		checkInvariants(t, typed)
		secret := secretWith(typed, "server", url)
		known := read(secret).data["server"]
		require.Equal(t, clustersecret.Server(secret), known)
		require.Equal(t, known, clustersecret.CleanServer(known), "a cluster is found by the server that is listed")
		if !strings.HasSuffix(known, ".secret.invalid") {
			require.Equal(t, known, clustersecret.CleanServer(url), "and by the one that was typed")
		}
	})
}
