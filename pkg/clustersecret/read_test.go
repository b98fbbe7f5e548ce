package clustersecret_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/argocd-keyless/argocd-keyless/pkg/clustersecret"
	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/entry"
)

func withCA(value string) string { return `{"tlsClientConfig": {"caData": "` + value + `"}}` }

func TestSloppyFormsReadAsCleanOnesWithAWarning(t *testing.T) {
	const eks = `{"awsAuthConfig": {"clusterName": "prod"}}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(eks)
	require.NoError(t, err)
	bearer := marshal(config{Token: token})
	for name, c := range map[string]struct{ typed, clean string }{
		"trailing commas":   {`{"awsAuthConfig": {"clusterName": "prod",},}`, eks},
		"comments":          {"// EKS\n{ # a\n\"awsAuthConfig\": /* b */ {\"clusterName\": \"prod\"}} // c", eks},
		"comment on a word": {`{"disableCompression": true/* slow CPU */}`, `{"disableCompression": true}`},
		"byte order mark":   {"\ufeff" + eks + "\r\n", eks},
		"UTF-16":            {utf16, eks},
		"single quotes":     {`{'awsAuthConfig': {'clusterName': 'prod'}}`, eks},
		"quotes in quotes":  {`{'username': 'a', 'password': 'it\'s "x" // #'}`, `{"username": "a", "password": "it's \"x\" // #"}`},
		"curly quotes":      {`{“awsAuthConfig”: {“clusterName”: “prod”}}`, eks},
		"no-break spaces":   {"{\u00a0\"awsAuthConfig\":\u200b{\"clusterName\": \"prod\"}}", eks},
		"semicolon":         {eks + ";", eks},
		"Python":            {`{'disableCompression': True, 'awsAuthConfig': None}`, `{"disableCompression": true}`},
		"flow YAML":         {`{awsAuthConfig: {clusterName: prod, roleARN: ` + role + `}}`, `{"awsAuthConfig": {"clusterName": "prod", "roleARN": "` + role + `"}}`},
		"YAML":              {"---\n# EKS\nawsAuthConfig:\r\n  clusterName: prod\r\n", eks},
		"YAML with tabs":    {"awsAuthConfig:\n\tclusterName: prod\n", eks},
		"YAML from a page":  {"```yaml\nawsAuthConfig:\n\u00a0\u00a0clusterName:\u00a0prod\n\u00a0\u00a0profile: ''\n```\n", eks},
		"YAML digits":       {"awsAuthConfig:\n  clusterName: 0123\nexecProviderConfig: ~", `{"awsAuthConfig": {"clusterName": "0123"}}`},
		"YAML block":        {"tlsClientConfig:\n  caData: |\n    " + strings.ReplaceAll(caPEM, "\n", "\n    "), withCA(caBase64)},
		"blank":             {" \n", "{}"},
		"padded value":      {`{"awsAuthConfig": {"clusterName": " prod\n"}}`, eks},
		"padded new field":  {`{"futureAuthConfig": {"accountRef": {"name": "a "}}}`, `{"futureAuthConfig": {"accountRef": {"name": "a"}}}`},
		"quoted false":      {`{"tlsClientConfig": {"insecure": "false"}}`, `{}`},
		"quoted true":       {`{"tlsClientConfig": {"insecure": " True"}}`, `{"tlsClientConfig": {"insecure": true}}`},
		"PEM":               {withCA(strings.ReplaceAll(caPEM, "\n", `\n`)), withCA(caBase64)},
		"PEM over lines":    {withCA(caPEM + caPEM), withCA(encode(caPEM + caPEM))},
		"PEM on one line":   {withCA(strings.ReplaceAll(caPEM, "\n", " ")), withCA(caBase64)},
		"wrapped base64":    {withCA(caBase64[:64] + "\n    " + strings.TrimRight(caBase64[64:], "=")), withCA(caBase64)},
		"token and newline": {marshal(config{Token: token + "\n"}), bearer},
		"wrapped token":     {marshal(config{Token: token[:20] + "\n  " + token[20:]}), bearer},
		"Bearer prefix":     {marshal(config{Token: "Bearer " + token}), bearer},
	} {
		t.Run(name, func(t *testing.T) {
			got, want := read(secretWith(c.typed)), read(secretWith(c.clean))
			require.Zero(t, want.Notes)
			require.Nil(t, got.Problem)
			require.Equal(t, want.config, got.config)
			require.Equal(t, []diagnosis.Reason{diagnosis.NonStandardConfig}, got.reasons())
		})
	}
}

func TestWhatWorksOnStockReadsTheSame(t *testing.T) {
	for name, c := range map[string]struct{ typed, server, warning string }{
		"null":                {typed: `null`},
		"CRLF":                {typed: "{\r\n\"bearerToken\": \"abc\"\r\n}\r\n"},
		"any case":            {typed: `{"awsauthconfig": {"clustername": "prod", "roleArn": "` + role + `"}}`},
		"escaped line breaks": {typed: withCA(caBase64[:64] + `\n` + caBase64[64:])},
		"odd password":        {typed: `{"username": "a", "password": " ${b} \ud83d\ude00 "}`},
		"shell in exec":       {typed: `{"execProviderConfig": {"command": "sh", "args": [" echo ${A} "], "env": {"A": "$(b)\n"}}}`},
		"repeated key":        {typed: `{"bearerToken": "<token>", "bearerToken": "abc"}`, warning: "bearerToken is given again at line 1, column 28"},
		"insecure on top":     {typed: `{"bearerToken": "abc", "insecure": true}`, warning: "insecure is ignored: it belongs under tlsClientConfig"},
		"caData on top":       {typed: `{"caData": "` + caBase64 + `"}`, warning: "caData is ignored: it belongs under tlsClientConfig"},
		"kubeconfig's name":   {typed: `{"tlsClientConfig": {"insecure-skip-tls-verify": true}}`, warning: "nearest known one is tlsClientConfig.insecure"},
		"snake case":          {typed: `{"awsAuthConfig": {"clusterName": "a", "role_arn": "b"}}`, warning: "nearest known one is awsAuthConfig.roleARN"},
		"foreign key":         {typed: `{"owner": "team"}`, warning: "the key at line 1, column 2 of config is unknown"},
		"Secret's key":        {typed: `{"namespaces": ["a"]}`, warning: "namespaces is ignored inside config"},
		"unused placeholder":  {typed: `{"bearerToken": "<token>", "awsAuthConfig": {"clusterName": "a"}}`, warning: "awsAuthConfig takes precedence"},
		"half a key pair":     {typed: `{"bearerToken": "abc", "tlsClientConfig": {"certData": "AAAA"}}`, warning: "certData is ignored without"},
		"in-cluster CA":       {typed: withCA("AAAA"), server: entry.InClusterServer, warning: "holds no PEM"},
		"roots on gke.goog":   {typed: withCA(caBase64), server: "https://gke-1.us-east1.gke.goog", warning: "uses public roots"},
	} {
		t.Run(name, func(t *testing.T) {
			var stock config
			require.NoError(t, json.Unmarshal([]byte(c.typed), &stock))
			secret := secretWith(c.typed)
			if c.server != "" {
				secret.Data["server"] = []byte(c.server)
			}
			got := read(secret)
			require.Nil(t, got.Problem)
			require.Equal(t, stock, got.config)
			require.NotContains(t, got.reasons(), diagnosis.NonStandardConfig)
			require.Equal(t, c.warning == "", len(got.Warnings) == 0, got.Warnings)
			require.Contains(t, marshal(got.Warnings), c.warning)
		})
	}
}

func TestBrokenConfigsNameTheCause(t *testing.T) {
	withRole := func(arn string) string {
		return `{"awsAuthConfig": {"clusterName": "prod", "region": "us-west-2", "roleARN": "` + arn + `"}}`
	}
	for name, c := range map[string]struct{ typed, want string }{
		"annotation as role":   {withRole("eks.amazonaws.com/role-arn: " + role), "roleARN has other text around the ARN. Set it to " + role},
		"session as role":      {withRole("arn:aws:sts::111111111111:assumed-role/argocd/x"), "roleARN is the ARN of an assumed-role session"},
		"user as role":         {withRole("arn:aws:iam::111111111111:user/x"), "roleARN is the ARN of a user"},
		"other partition":      {withRole("arn:aws-cn:iam::111111111111:role/x"), "roleARN is in partition aws-cn"},
		"misspelt credential":  {`{"gcpAuthConfg": {}}`, "no credential: the key gcpAuthConfg is unknown, and ignored; the nearest known one is gcpAuthConfig"},
		"misspelt new one":     {`{"futureAuthCnofig": {}}`, "nearest known one is futureAuthConfig"},
		"kubeconfig's token":   {`{"token": "abc"}`, "nearest known one is bearerToken"},
		"unwrapped credential": {`{"clusterName": "prod"}`, "belongs under awsAuthConfig"},
		"two credentials":      {`{"awsAuthConfig": {"clusterName": "a"}, "gcpAuthConfig": {}}`, "awsAuthConfig and gcpAuthConfig"},
		"angle placeholder":    {`{"awsAuthConfig": {"clusterName": "<cluster-name>"}}`, "awsAuthConfig.clusterName still holds a placeholder"},
		"part placeholder":     {withRole("arn:aws:iam::${ACCOUNT}:role/x"), "roleARN still holds a placeholder"},
		"shell placeholder":    {withCA("${CA}"), "tlsClientConfig.caData still holds a placeholder"},
		"bare placeholder":     {`{"tlsClientConfig": {"insecure": {{ .Values.insecure }}}}`, "insecure still holds a placeholder"},
		"YAML placeholder":     {"bearerToken: {{ .Values.token }}", "bearerToken still holds a placeholder"},
		"whole placeholder":    {"${CONFIG}", "config still holds a placeholder"},
		"whole template":       {"{{ .Values.config }}", "config still holds a placeholder"},
		"cut off":              {"{\n  \"bearerToken\": \"abc", "cut off at line 2, column 22"},
		"open comment":         {"/* {}", "cut off"},
		"missing comma":        {"{\"username\": \"a\"\n \"password\": \"b\"}", "a comma or } should come at line 2, column 2"},
		"two objects":          {`{} {}`, "the end should come at line 1, column 4"},
		"bad escape":           {`{"password": "a\qb"}`, "valid escapes should come at line 1, column 14"},
		"number for string":    {`{"bearerToken": 12}`, "bearerToken is a number, and must be a string"},
		"string for object":    {`{"awsAuthConfig": "prod"}`, "awsAuthConfig is a string, and must be an object"},
		"list for map":         {`{"execProviderConfig": {"env": [{"name": "A"}]}}`, "execProviderConfig.env is a list"},
		"word for boolean":     {`{"tlsClientConfig": {"insecure": "maybe"}}`, "insecure is a string, and must be true or false"},
		"list for config":      {`[{}]`, "config is a list"},
		"quoted config":        {`"{\"username\": \"a\"}"`, "a string that holds JSON"},
		"base64 config":        {encode(`{"username": "a"}`), "config is base64"},
		"kubeconfig":           {"kind: Config\nclusters:\n- name: a", "config is a kubeconfig"},
		"prose":                {"todo: fill in", "unknown keys and no credential"},
		"bad YAML":             {"a: b\n  c: d", "near line 2"},
		"two YAML documents":   {"username: a\n---\nusername: b", "second YAML document"},
		"YAML alias":           {"a: &x b\nusername: *x", "alias or tag at line 2"},
		"CA encoded twice":     {withCA(encode(caBase64)), "caData is base64-encoded twice"},
		"CA is a path":         {withCA("/etc/ca.crt"), "caData is neither base64 nor whole PEM"},
		"CA cut off":           {withCA(caPEM[:100]), "caData is neither base64 nor whole PEM"},
		"CA and insecure":      {`{"tlsClientConfig": {"insecure": true, "caData": "` + caBase64 + `"}}`, "insecure is true, and tlsClientConfig.caData is set"},
		"encoded token":        {marshal(config{Token: encode(token)}), "bearerToken is still base64-encoded"},
		"proxy with no scheme": {`{"proxyUrl": "proxy:3128"}`, "proxyUrl is not an http"},
		"slash in a password":  {`{"proxyUrl": "http://argo:/hunter2@proxy:3128"}`, "percent-encode"},
		"hash in a password":   {`{"proxyUrl": "http://argo:1234#hunter2@proxy:3128"}`, "percent-encode"},
		"too large":            {`{"a": "` + strings.Repeat("a", clustersecret.MaxConfigBytes) + `"}`, "limit of 256 KiB"},
		"too deep":             {strings.Repeat(`{"a":`, 33) + "1" + strings.Repeat("}", 33), "limit of 32 levels"},
		"far too deep":         {strings.Repeat("[", 200_000), "limit of 32 levels"},
		"too deep in YAML":     {"a: " + strings.Repeat("[", 32) + strings.Repeat("]", 32), "limit of 32 levels"},
		"far too deep in YAML": {strings.Repeat("- ", 100_000), "limit of 32 levels"},
	} {
		t.Run(name, func(t *testing.T) {
			got := read(secretWith(c.typed))
			require.NotNil(t, got.Problem)
			require.ErrorContains(t, got.Problem, "Secret prod-secret: ")
			require.ErrorContains(t, got.Problem, c.want)
			require.NotEmpty(t, got.Problem.Fix)
			require.Zero(t, got.config)
			require.Equal(t, server, got.data["server"])
		})
	}
}

func TestConfigAtTheLimitsIsRead(t *testing.T) {
	deep := strings.Repeat(`{"a":`, clustersecret.MaxConfigDepth) + "1" + strings.Repeat("}", clustersecret.MaxConfigDepth)
	require.Nil(t, read(secretWith(deep+strings.Repeat(" ", clustersecret.MaxConfigBytes-len(deep)))).Problem)
}

func TestPinnedCAOnGooglesPublicEndpoints(t *testing.T) {
	for _, url := range []string{"https://gke-1.us-east1.gke.goog", "https://connectgateway.googleapis.com/v1/projects/1/locations/global/gkeMemberships/a"} {
		got := read(secretWith(`{"gcpAuthConfig": {}, "tlsClientConfig": {"caData": "`+caBase64+`"}}`, "server", url))
		require.ErrorContains(t, got.Problem, "uses public roots, not the cluster's CA. Remove caData.")
	}
}

func BenchmarkReadClean(b *testing.B) {
	secret := secretWith(`{"awsAuthConfig": {"clusterName": "prod", "roleARN": "` + role + `"}, "tlsClientConfig": {"caData": "` + caBase64 + `"}}`)
	for b.Loop() {
		clustersecret.Read[config](secret, nil)
	}
}
