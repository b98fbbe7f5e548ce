package aws_test

import (
	"fmt"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticator "sigs.k8s.io/aws-iam-authenticator/pkg/token"

	"github.com/argocd-keyless/argocd-keyless/pkg/aws"
	emulated "github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/aws"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/cloudtest"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/emu"
)

func TestEverySourceOfTheDefaultChain(t *testing.T) {
	for name, test := range map[string]struct {
		principal string
		become    func(string) ([]string, error)
	}{
		"IRSA":         {newRole(hubAccount), clouds.AWS.IRSA},
		"Pod Identity": {newRole(hubAccount), clouds.AWS.PodIdentity},
		"node's role":  {newRole(hubAccount), clouds.AWS.NodeRole},
		"user's keys":  {newUser(), clouds.AWS.StaticKeys},
		"role's keys":  {newRole(hubAccount), clouds.AWS.StaticKeys},
	} {
		t.Run(name, func(t *testing.T) {
			cloudtest.Become(test.become(test.principal))(t)
			p := newProcess()
			requireAcceptedAs(t, test.principal, p.token(t, aws.Config{}))

			target := newRole(spokeAccount, emulated.Trust{Principal: test.principal, TagSession: name == "Pod Identity"})
			assert.Equal(t, "argocd", requireAcceptedAs(t, target, p.token(t, aws.Config{RoleARN: target})))
		})
	}
}

func TestReferenceVerifierAcceptsOurTokens(t *testing.T) {
	for partition, region := range map[string]string{"aws": "eu-west-1", "aws-cn": "cn-northwest-1", "aws-us-gov": "us-gov-east-1"} {
		t.Run(partition, func(t *testing.T) {
			role := "arn:" + partition + ":iam::" + hubAccount + ":role/" + cloudtest.Name("role")
			cloudtest.Become(clouds.AWS.IRSA(role))(t)
			token := string(newProcess().token(t, aws.Config{Options: aws.Options{Region: region}}).Value)

			identity, err := authenticator.NewVerifier(clusterName, partition, region).Verify(token)
			require.NoError(t, err)
			assert.Equal(t, role, identity.CanonicalARN)
			_, err = authenticator.NewVerifier("another", partition, region).Verify(token)
			assert.ErrorContains(t, err, "SignatureDoesNotMatch")
		})
	}
}

func TestEveryFieldReachesSTS(t *testing.T) {
	hub := becomeIRSA(t)
	middle := newRole(hubAccount, emulated.Trust{Principal: hub, SetSourceIdentity: true})
	target := newRole(spokeAccount, emulated.Trust{Principal: middle, ExternalID: "id:1", TagSession: true, SetSourceIdentity: true})
	tags := map[string]string{"team": "a b", "stage": ""}

	token := newProcess().token(t, aws.Config{RoleARN: target, Options: aws.Options{
		Region: "eu-north-1", ExternalID: "id:1", SessionName: "hub-1", SessionTags: tags, SourceIdentity: "gitops", RoleChain: []string{middle},
	}})

	assert.Equal(t, "hub-1", requireAcceptedAs(t, target, token))
	assert.Equal(t, []emulated.Call{{
		Action: emulated.AssumeRole, Host: "sts.eu-north-1.amazonaws.com", Caller: middle, Role: target,
		SessionName: "hub-1", ExternalID: "id:1", SourceIdentity: "gitops", Tags: tags, Duration: time.Hour,
	}}, clouds.AWS.Calls(target))
	assert.Empty(t, clouds.AWS.Calls(middle)[0].ExternalID, "it is meant for the last role alone")
	assert.Len(t, token.Identities, 3)
	assert.Equal(t, "arn:aws:sts::"+spokeAccount+":assumed-role/"+path.Base(target)+"/hub-1", token.Identity())
}

func TestPodNeedNotAssumeItsOwnRole(t *testing.T) {
	for name, become := range map[string]func(string) ([]string, error){"IRSA": clouds.AWS.IRSA, "Pod Identity": clouds.AWS.PodIdentity} {
		t.Run(name, func(t *testing.T) {
			role := newRole(hubAccount)
			cloudtest.Become(become(role))(t)
			requireAcceptedAs(t, role, newProcess().token(t, aws.Config{RoleARN: role}))
			assert.Zero(t, clouds.AWS.Count(emulated.AssumeRole, role))

			namesake := strings.Replace(role, ":role/", ":role/team-a/", 1)
			_, err := newProcess().try(t, aws.Config{RoleARN: namesake})
			assert.ErrorContains(t, err, "AccessDenied", "a path makes it another role")
		})
	}
}

func TestTokenNeverOutlivesItsKeys(t *testing.T) {
	const short = 3 * time.Minute
	for name, become := range map[string]func(string) ([]string, error){
		"IRSA": clouds.AWS.IRSA, "Pod Identity": clouds.AWS.PodIdentity, "node's role": clouds.AWS.NodeRole,
	} {
		t.Run(name, func(t *testing.T) {
			hub := newRole(hubAccount)
			brief := newRole(spokeAccount, emulated.Trust{Principal: hub, TagSession: true})
			lasting := newRole(spokeAccount, emulated.Trust{Principal: hub, TagSession: true})
			clouds.AWS.SetLifetime(hub, short)
			clouds.AWS.SetLifetime(brief, short)
			cloudtest.Become(become(hub))(t)

			p := newProcess()
			for _, role := range []string{"", brief} {
				expiry := p.token(t, aws.Config{RoleARN: role}).Expiry
				assert.WithinRange(t, expiry, p.Clock.Now().Add(short-time.Second), time.Now().Add(short))
			}
			assert.Equal(t, 14*time.Minute, p.token(t, aws.Config{RoleARN: lasting}).Expiry.Sub(p.Clock.Now()))
		})
	}
}

func TestClustersOfOneIdentityShareItsCalls(t *testing.T) {
	hub := becomeIRSA(t)
	target := newRole(spokeAccount, emulated.Trust{Principal: hub})
	p := newProcess()
	var clusters sync.WaitGroup
	for i := range 200 {
		name := fmt.Sprint("cluster-", i)
		clouds.AWS.MapIdentity(name, target, "deployer")
		source := p.source(t, aws.Config{ClusterName: name, RoleARN: target}, name+".gr7.eu-west-1.eks.amazonaws.com")
		clusters.Go(func() {
			if token, err := source.Token(t.Context()); assert.NoError(t, err) {
				_, _, err = clouds.AWS.Authenticate(t.Context(), name, string(token.Value))
				assert.NoError(t, err)
			}
		})
	}
	clusters.Wait()
	assert.Equal(t, 1, clouds.AWS.Count(emulated.AssumeRoleWithWebIdentity, hub))
	assert.Len(t, clouds.AWS.Calls(target), 1)
}

func TestSessionIsNotSharedWithAnEntryThatDiffers(t *testing.T) {
	hub := becomeIRSA(t)
	root := emulated.Trust{Principal: "arn:aws:iam::" + hubAccount + ":root", TagSession: true, SetSourceIdentity: true}
	target := newRole(spokeAccount, root)
	p := newProcess()
	for i, options := range []aws.Options{
		{}, {Region: "eu-west-2"}, {ExternalID: "one"}, {ExternalID: "two"}, {SessionName: "one"}, {SourceIdentity: "one"},
		{SessionTags: map[string]string{"a": "1"}}, {SessionTags: map[string]string{"a": "2"}},
		{RoleChain: []string{newRole(hubAccount, emulated.Trust{Principal: hub})}},
	} {
		for range 2 {
			p.token(t, aws.Config{RoleARN: target, Options: options})
			require.Len(t, clouds.AWS.Calls(target), i+1, "%+v", options)
		}
	}
}

func TestBriefOutageOfSTSIsRetried(t *testing.T) {
	for name, fault := range map[string]emu.Fault{
		"throttled":         {Kind: emu.Throttle, Times: 2},
		"unavailable":       {Kind: emu.Unavailable, Times: 2},
		"issuer unreadable": {Kind: emu.Deny, Status: 400, Code: "IDPCommunicationError", Times: 2},
	} {
		t.Run(name, func(t *testing.T) {
			hub := becomeIRSA(t)
			clouds.AWS.SetFault(hub, fault)
			requireAcceptedAs(t, hub, newProcess().token(t, aws.Config{}))
		})
	}
}
