package aws_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/argocd-keyless/argocd-keyless/pkg/aws"
	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	emulated "github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/aws"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/cloudtest"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/emu"
)

func TestProfilesBeatThePodsOwnRoleAndStayApart(t *testing.T) {
	hub, first, second := becomeIRSA(t), newUser(), newUser()
	role := newRole(spokeAccount, emulated.Trust{Principal: second})
	mount(t, "AWS_SHARED_CREDENTIALS_FILE", keysProfile(t, "first", first)+keysProfile(t, "second", second))
	mount(t, "AWS_CONFIG_FILE", "[profile chained]\nrole_arn = "+role+"\nsource_profile = second\n")

	p := newProcess()
	for profile, principal := range map[string]string{"": hub, "first": first, "second": second, "chained": role} {
		requireAcceptedAs(t, principal, p.token(t, aws.Config{Profile: profile}))
	}
}

func TestUnknownProfileFallsBackToTheNodeAsOnStock(t *testing.T) {
	node := newRole(hubAccount)
	cloudtest.Become(clouds.AWS.NodeRole(node))(t)
	requireAcceptedAs(t, node, newProcess().token(t, aws.Config{Profile: "left-over"}))
}

func TestUnknownProfileIsNotTakenForThePodsOwnRole(t *testing.T) {
	becomeIRSA(t)
	_, err := newProcess().try(t, aws.Config{Profile: "left-over"})
	cloudtest.RequireFailure(t, clouds, err, diagnosis.NoCloudIdentity, `"left-over"`)

	t.Setenv("AWS_PROFILE", "left-over")
	_, err = newProcess().try(t, aws.Config{})
	cloudtest.RequireFailure(t, clouds, err, diagnosis.NoCloudIdentity, `"left-over"`)
}

func TestRewrittenFilesAreNoticed(t *testing.T) {
	p, config := newProcess(), aws.Config{Profile: "deploy"}
	_, err := p.try(t, config)
	cloudtest.RequireFailure(t, clouds, err, diagnosis.NoCloudIdentity, `"deploy"`)

	var user string
	for range 2 {
		user = newUser()
		mount(t, "AWS_SHARED_CREDENTIALS_FILE", keysProfile(t, "deploy", user))
		requireAcceptedAs(t, user, p.token(t, config))
	}
	config.Profile = "role"
	for range 2 {
		role := newRole(spokeAccount, emulated.Trust{Principal: user})
		mount(t, "AWS_CONFIG_FILE", "[profile role]\nrole_arn = "+role+"\nsource_profile = deploy\n")
		requireAcceptedAs(t, role, p.token(t, config))
	}
}

func TestRoleSessionIsNotInheritedByThePodsNextIdentity(t *testing.T) {
	p := newProcess()
	config := aws.Config{RoleARN: newRole(spokeAccount, emulated.Trust{Principal: becomeIRSA(t)})}
	p.token(t, config)

	becomeIRSA(t)
	_, err := p.try(t, config)
	require.ErrorContains(t, err, "AccessDenied")
}

func TestRotatedTokenFileIsReadAgain(t *testing.T) {
	for variable, test := range map[string]struct {
		become func(string) ([]string, error)
		token  func(role string, life time.Duration) string
	}{
		"AWS_WEB_IDENTITY_TOKEN_FILE": {clouds.AWS.IRSA, func(role string, life time.Duration) string {
			return clouds.AWS.WebIdentityToken(emu.PodSubject(role), life)
		}},
		"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": {clouds.AWS.PodIdentity, clouds.AWS.PodIdentityToken},
	} {
		t.Run(variable, func(t *testing.T) {
			role, p := newRole(hubAccount), newProcess()
			cloudtest.Become(test.become(role))(t)
			require.NoError(t, os.Remove(os.Getenv(variable)))
			_, err := p.try(t, aws.Config{})
			cloudtest.RequireFailure(t, clouds, err, diagnosis.TokenFileUnreadable, variable)

			mount(t, variable, test.token(role, -time.Minute))
			p.Clock.Step(10 * time.Second)
			_, err = p.try(t, aws.Config{})
			cloudtest.RequireFailure(t, clouds, err, diagnosis.CloudIdentityRejected, "expired", emu.PodSubject(role))

			mount(t, variable, test.token(role, time.Hour))
			p.Clock.Step(10 * time.Second)
			requireAcceptedAs(t, role, p.token(t, aws.Config{}))
		})
	}
}

func TestLastingKeysAreReadAgainEveryTenMinutes(t *testing.T) {
	for name, become := range map[string]func(string) ([]string, error){
		"IRSA": clouds.AWS.IRSA, "Pod Identity": clouds.AWS.PodIdentity, "node's role": clouds.AWS.NodeRole,
	} {
		t.Run(name, func(t *testing.T) {
			role, p := newRole(hubAccount), newProcess()
			cloudtest.Become(become(role))(t)
			source := p.source(t, aws.Config{}, "10.0.0.1")
			requireAcceptedAs(t, role, p.token(t, aws.Config{}))

			clouds.AWS.Revoke(role)
			p.Clock.Step(10 * time.Minute)
			require.EventuallyWithT(t, func(c *assert.CollectT) {
				if token, err := source.Token(t.Context()); assert.NoError(c, err) {
					_, _, err = clouds.AWS.Authenticate(t.Context(), clusterName, string(token.Value))
					assert.NoError(c, err)
				}
			}, time.Minute, 10*time.Millisecond)
		})
	}
}

func TestKeysThatSTSNoLongerKnowsAreReplaced(t *testing.T) {
	for name, chainHasOwnRole := range map[string]bool{"directly": false, "behind a hop that is skipped": true} {
		t.Run(name, func(t *testing.T) {
			hub, p := becomeIRSA(t), newProcess()
			p.token(t, aws.Config{})
			clouds.AWS.Revoke(hub)

			config := aws.Config{RoleARN: newRole(spokeAccount, emulated.Trust{Principal: hub})}
			if chainHasOwnRole {
				config.RoleChain = []string{hub}
			}
			_, err := p.try(t, config)
			cloudtest.RequireFailure(t, clouds, err, diagnosis.CloudIdentityRejected, "InvalidClientTokenId")
			p.Clock.Step(time.Second)
			requireAcceptedAs(t, config.RoleARN, p.token(t, config))
		})
	}
}
