package aws_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/argocd-keyless/argocd-keyless/pkg/aws"
	"github.com/argocd-keyless/argocd-keyless/pkg/credential"
	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	emulated "github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/aws"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/cloudtest"
)

const roleAnnotation = "eks.amazonaws.com/role-arn"

func newProcessOnHub() (process, *cloudtest.Hub) {
	p, hub := newProcess(), cloudtest.NewHub(clouds)
	p.Env.Hub = hub
	return p, hub
}

// newTenant returns a ServiceAccount's config, and the role that it is annotated with and may assume.
func newTenant(hub *cloudtest.Hub) (aws.Config, string) {
	account, role := cloudtest.NewAccount(), newRole(hubAccount)
	clouds.AWS.TrustSubject(role, account.Subject())
	hub.Annotate(account, map[string]string{roleAnnotation: " " + role + "\n"})
	return aws.Config{Options: aws.Options{ServiceAccountRef: &account}}, role
}

func TestServiceAccountNeedsNoIdentityOfThePod(t *testing.T) {
	p, hub := newProcessOnHub()
	config, role := newTenant(hub)
	other, otherRole := newTenant(hub)
	for range 3 {
		requireAcceptedAs(t, role, p.token(t, config))
		requireAcceptedAs(t, otherRole, p.token(t, other))
	}
	assert.Equal(t, 1, clouds.AWS.Count(emulated.AssumeRoleWithWebIdentity, role))
	assert.Equal(t, []string{emulated.Audience, emulated.Audience}, hub.Issued())

	config.RoleARN = newRole(spokeAccount, emulated.Trust{Principal: role})
	token := p.token(t, config)
	requireAcceptedAs(t, config.RoleARN, token)
	assert.Len(t, token.Identities, 3)
	assert.Equal(t, config.ServiceAccountRef.Subject(), token.Identities[0])
}

func TestServiceAccountNeverFallsBackToThePod(t *testing.T) {
	podRole := becomeIRSA(t)
	p, hub := newProcessOnHub()
	config, role := newTenant(hub)
	account := *config.ServiceAccountRef
	try := func(annotations map[string]string) error {
		hub.Annotate(account, annotations)
		p.Clock.Step(time.Minute)
		_, err := p.try(t, config)
		return err
	}
	cloudtest.RequireFailure(t, clouds, try(nil), diagnosis.ServiceAccountUnusable, account.String(), roleAnnotation)
	cloudtest.RequireFailure(t, clouds, try(map[string]string{roleAnnotation: "deployer"}), diagnosis.ServiceAccountUnusable, roleAnnotation)
	cloudtest.RequireFailure(t, clouds, try(map[string]string{roleAnnotation: podRole}), diagnosis.CloudIdentityRejected, account.Subject(), podRole)
	cloudtest.RequireFailure(t, clouds, try(map[string]string{roleAnnotation: role, "eks.amazonaws.com/audience": "custom"}), diagnosis.CloudIdentityRejected, "audience")
	assert.NoError(t, try(map[string]string{roleAnnotation: role}))

	_, err := newProcess().try(t, config)
	cloudtest.RequireFailure(t, clouds, err, diagnosis.ServiceAccountUnusable, "no connection to the hub")
}

func TestServiceAccountRefIsValidated(t *testing.T) {
	for want, config := range map[string]aws.Config{
		"serviceAccountRef.namespace":   {Options: aws.Options{ServiceAccountRef: &credential.ServiceAccountRef{Name: "a"}}},
		"serviceAccountRef.name":        {Options: aws.Options{ServiceAccountRef: &credential.ServiceAccountRef{Namespace: "a", Name: "../b"}}},
		"profile and serviceAccountRef": {Profile: "p", Options: aws.Options{ServiceAccountRef: new(cloudtest.NewAccount())}},
	} {
		config.ClusterName = clusterName
		cloudtest.RequireFailure(t, clouds, config.Validate(""), diagnosis.InvalidConfig, want)
	}
}
