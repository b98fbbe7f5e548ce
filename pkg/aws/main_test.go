package aws_test

import (
	"encoding/base64"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/argocd-keyless/argocd-keyless/pkg/aws"
	"github.com/argocd-keyless/argocd-keyless/pkg/credential"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud"
	emulated "github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/aws"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/cloudtest"
)

const (
	hubAccount, spokeAccount = "111111111111", "222222222222"
	clusterName              = "prod"
)

var clouds *cloud.Cloud

func TestMain(m *testing.M) { cloudtest.Main(m, &clouds) }

type process struct{ cloudtest.Process }

func newProcess() process { return process{cloudtest.NewProcess()} }

func (p process) source(t *testing.T, config aws.Config, host string) credential.Source {
	t.Helper()
	if config.ClusterName == "" {
		config.ClusterName = clusterName
	}
	require.NoError(t, config.Validate(host))
	return aws.NewSource(config, host, p.Env)
}

func (p process) try(t *testing.T, config aws.Config) (*credential.Token, error) {
	t.Helper()
	return p.source(t, config, "cluster.example").Token(t.Context())
}

func (p process) token(t *testing.T, config aws.Config) *credential.Token {
	t.Helper()
	token, err := p.try(t, config)
	require.NoError(t, err)
	return token
}

// newRole creates a role that trusts the given principals.
func newRole(account string, trust ...emulated.Trust) string {
	role := emulated.RoleARN(account, cloudtest.Name("role"))
	clouds.AWS.PutRole(emulated.Role{ARN: role, Trust: trust})
	return role
}

func newUser() string { return "arn:aws:iam::" + hubAccount + ":user/" + cloudtest.Name("user") }

// becomeIRSA gives the process a new role, and returns it.
func becomeIRSA(t *testing.T) string {
	t.Helper()
	role := newRole(hubAccount)
	cloudtest.Become(clouds.AWS.IRSA(role))(t)
	return role
}

// requireAcceptedAs checks a token by every rule of EKS, and returns the session's name.
func requireAcceptedAs(t *testing.T, principal string, token *credential.Token) string {
	t.Helper()
	clouds.AWS.MapIdentity(clusterName, principal, principal+" {{SessionName}}")
	user, _, err := clouds.AWS.Authenticate(t.Context(), clusterName, string(token.Value))
	require.NoError(t, err)
	seen, sessionName, _ := strings.Cut(user, " ")
	require.Equal(t, principal, seen)
	return sessionName
}

func signedHost(t *testing.T, token *credential.Token) string {
	t.Helper()
	decoded, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(string(token.Value), "k8s-aws-v1."))
	require.NoError(t, err)
	signed, err := url.Parse(string(decoded))
	require.NoError(t, err)
	return signed.Host
}

// mount writes the file that a variable names, and sets the variable if it is not set.
func mount(t *testing.T, variable, content string) {
	t.Helper()
	if os.Getenv(variable) == "" {
		t.Setenv(variable, filepath.Join(t.TempDir(), "file"))
	}
	require.NoError(t, os.WriteFile(os.Getenv(variable), []byte(content), 0o600))
}

// keysProfile is a section of a credentials file with new keys.
func keysProfile(t *testing.T, profile, principal string) string {
	t.Helper()
	keys, err := clouds.AWS.NewKeys(principal)
	require.NoError(t, err)
	return "[" + profile + "]\naws_access_key_id = " + keys.AccessKeyID + "\naws_secret_access_key = " + keys.SecretAccessKey + "\n"
}
