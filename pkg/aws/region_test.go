package aws_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/argocd-keyless/argocd-keyless/pkg/aws"
	emulated "github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/aws"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/cloudtest"
)

func TestRegionOrder(t *testing.T) {
	const (
		clusterARN = "arn:aws:eks:eu-west-2:" + spokeAccount + ":cluster/" + clusterName
		host       = "0A1B.gr7.eu-west-3.eks.amazonaws.com"
	)
	for name, test := range map[string]struct{ field, cluster, host, variable, want string }{
		"field":           {"eu-west-1", clusterARN, host, "us-west-2", "sts.eu-west-1.amazonaws.com"},
		"cluster's ARN":   {"", clusterARN, host, "us-west-2", "sts.eu-west-2.amazonaws.com"},
		"host":            {"", clusterName, host, "us-west-2", "sts.eu-west-3.amazonaws.com"},
		"IPv6 host":       {"", clusterName, "0a1b.gr7.ap-south-1.api.aws", "us-west-2", "sts.ap-south-1.amazonaws.com"},
		"look-alike host": {"", clusterName, host + ".example", "us-west-2", "sts.us-west-2.amazonaws.com"},
		"environment":     {"", clusterName, "10.0.0.1", "us-west-2", "sts.us-west-2.amazonaws.com"},
		"nothing":         {"", clusterName, "10.0.0.1", "", "sts.amazonaws.com"},
		"global by field": {"aws-global", clusterName, host, "us-west-2", "sts.amazonaws.com"},
	} {
		t.Run(name, func(t *testing.T) {
			hub := becomeIRSA(t)
			t.Setenv("AWS_REGION", test.variable)
			t.Setenv("AWS_DEFAULT_REGION", "")
			target := newRole(spokeAccount, emulated.Trust{Principal: hub})
			config := aws.Config{ClusterName: test.cluster, RoleARN: target, Options: aws.Options{Region: test.field}}
			requireUsesSTS(t, config, test.host, hub, test.want, test.want)
		})
	}
}

func TestEveryPartition(t *testing.T) {
	for partition, test := range map[string]struct{ host, want string }{
		"aws-cn":     {"a.yl4.cn-northwest-1.eks.amazonaws.com.cn", "sts.cn-northwest-1.amazonaws.com.cn"},
		"aws-us-gov": {"a.gr7.us-gov-east-1.eks.amazonaws.com", "sts.us-gov-east-1.amazonaws.com"},
		"aws-iso":    {"a.gr7.us-iso-west-1.eks.c2s.ic.gov", "sts.us-iso-west-1.c2s.ic.gov"},
		"aws-iso-b":  {"a.gr7.us-isob-east-1.eks.sc2s.sgov.gov", "sts.us-isob-east-1.sc2s.sgov.gov"},
		"aws-iso-e":  {"a.gr7.eu-isoe-west-1.eks.cloud.adc-e.uk", "sts.eu-isoe-west-1.cloud.adc-e.uk"},
		"aws-iso-f":  {"a.gr7.us-isof-east-1.eks.csp.hci.ic.gov", "sts.us-isof-east-1.csp.hci.ic.gov"},
		"aws-eusc":   {"a.gr7.eusc-de-east-1.eks.amazonaws.eu", "sts.eusc-de-east-1.amazonaws.eu"},
	} {
		t.Run(partition, func(t *testing.T) {
			hub := "arn:" + partition + ":iam::" + hubAccount + ":role/" + cloudtest.Name("hub")
			target := "arn:" + partition + ":iam::" + spokeAccount + ":role/with/path/" + cloudtest.Name("target")
			clouds.AWS.PutRole(emulated.Role{ARN: target, Trust: []emulated.Trust{{Principal: hub}}})
			cloudtest.Become(clouds.AWS.IRSA(hub))(t)
			requireUsesSTS(t, aws.Config{RoleARN: target}, test.host, hub, test.want, test.want)
		})
	}
}

func TestEndpointSettingsNeverSpoilTheToken(t *testing.T) {
	const plain = "sts.us-east-1.amazonaws.com"
	for variable, test := range map[string]struct{ value, called, signed string }{
		"AWS_USE_FIPS_ENDPOINT":      {"true", "sts-fips.us-east-1.amazonaws.com", "sts-fips.us-east-1.amazonaws.com"},
		"AWS_USE_DUALSTACK_ENDPOINT": {"true", "sts.us-east-1.api.aws", plain},
		"AWS_ENDPOINT_URL_STS":       {"https://sts.us-east-1.api.aws", "sts.us-east-1.api.aws", plain},
	} {
		t.Run(variable, func(t *testing.T) {
			hub := becomeIRSA(t)
			t.Setenv(variable, test.value)
			config := aws.Config{RoleARN: newRole(spokeAccount, emulated.Trust{Principal: hub})}
			requireUsesSTS(t, config, "10.0.0.1", hub, test.called, test.signed)
		})
	}
}

// requireUsesSTS checks the host of both calls, and the one that the token sends the cluster to.
func requireUsesSTS(t *testing.T, config aws.Config, host, hub, called, signed string) {
	t.Helper()
	token, err := newProcess().source(t, config, host).Token(t.Context())
	require.NoError(t, err)
	requireAcceptedAs(t, config.RoleARN, token)
	assert.Equal(t, signed, signedHost(t, token))
	calls := clouds.AWS.Calls(hub)
	require.Len(t, calls, 2)
	for _, call := range calls {
		assert.Equal(t, called, call.Host, call.Action)
	}
}
