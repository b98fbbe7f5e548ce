package gcp_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/argocd-keyless/argocd-keyless/pkg/credential"
	"github.com/argocd-keyless/argocd-keyless/pkg/gcp"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/cloudtest"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/google"
)

const credentialsVariable = "GOOGLE_APPLICATION_CREDENTIALS"

var clouds *cloud.Cloud

func TestMain(m *testing.M) { cloudtest.Main(m, &clouds) }

type process struct{ cloudtest.Process }

func newProcess() process { return process{cloudtest.NewProcess()} }

func (p process) try(t *testing.T, config gcp.Config) (*credential.Token, error) {
	if err := config.Validate("10.0.0.1"); err != nil {
		return nil, err
	}
	return gcp.NewSource(config, "10.0.0.1", p.Env).Token(t.Context())
}

// user is who GKE takes the config's token for.
func (p process) user(t *testing.T, config gcp.Config) string {
	t.Helper()
	token, err := p.try(t, config)
	require.NoError(t, err)
	user, _, err := clouds.Google.Authenticate(string(token.Value))
	require.NoError(t, err)
	return user
}

// newAccount names an account, and creates it if there are members who may impersonate it.
func newAccount(members ...string) string {
	account := google.Email("project", cloudtest.Name("account"))
	for _, member := range members {
		clouds.Google.AllowImpersonation(member, account)
	}
	return account
}

// becomeWorkload binds the process to a new account, and returns it.
func becomeWorkload(t *testing.T) string {
	t.Helper()
	account := newAccount()
	cloudtest.Become(clouds.Google.WorkloadIdentity(account))(t)
	return account
}
