package cloud_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticator "sigs.k8s.io/aws-iam-authenticator/pkg/token"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/aws"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/emu"
)

// presigning describes a token that is correctly signed, however it breaks EKS's rules.
type presigning struct {
	url, region, cluster string
	age                  time.Duration
}

func validPresigning() presigning {
	return presigning{url: "https://sts.us-west-2.amazonaws.com/?Action=GetCallerIdentity&Version=2011-06-15&X-Amz-Expires=60", region: "us-west-2", cluster: "prod"}
}

func (p presigning) token(t *testing.T, keys aws.Keys) string {
	t.Helper()
	request := newRequest(t, http.MethodGet, p.url, "", "")
	if p.cluster != "" {
		request.Header.Set("x-k8s-aws-id", p.cluster)
	}
	signer := sdk.Credentials{AccessKeyID: keys.AccessKeyID, SecretAccessKey: keys.SecretAccessKey, SessionToken: keys.SessionToken}
	url, _, err := v4.NewSigner().PresignHTTP(t.Context(), signer, request, fmt.Sprintf("%x", sha256.Sum256(nil)), "sts", p.region, time.Now().Add(-p.age))
	require.NoError(t, err)
	return "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(url))
}

func TestEKSTokenRules(t *testing.T) {
	role := newRole()
	keys := newKeys(t, role)
	clouds.AWS.MapIdentity("prod", role, "deployer:{{SessionName}}", "deployers")
	replace := func(from, to string) func(*presigning) {
		return func(p *presigning) { p.url = strings.Replace(p.url, from, to, 1) }
	}
	for name, test := range map[string]struct {
		change  func(*presigning)
		refusal string
	}{
		"past X-Amz-Expires": {func(p *presigning) { p.age = 10 * time.Minute }, ""},
		"FIPS":               {replace("sts.", "sts-fips."), ""},
		"dual stack":         {replace("amazonaws.com", "api.aws"), ""},
		"too large":          {replace("=60", "="+strings.Repeat("0", 4096)), "larger than"},
		"plain HTTP":         {replace("https", "http"), "scheme"},
		"port":               {replace(".com/", ".com:8443/"), "not an STS endpoint"},
		"no region":          {replace("us-west-2", ""), "not an STS endpoint"},
		"foreign suffix":     {replace(".com/", ".com.cn/"), "not an STS endpoint"},
		"path":               {replace("/?", "/x?"), "path"},
		"other action":       {replace("GetCallerIdentity", "AssumeRole"), "action"},
		"extra parameter":    {replace("?", "?Extra=1&"), "not allowed"},
		"repeated parameter": {replace("?", "?action=GetCallerIdentity&"), "repeated"},
		"no X-Amz-Expires":   {replace("&X-Amz-Expires=60", ""), "X-Amz-Expires"},
		"long X-Amz-Expires": {replace("=60", "=901"), "X-Amz-Expires"},
		"too old":            {func(p *presigning) { p.age = 16 * time.Minute }, "15 minutes"},
		"no cluster":         {func(p *presigning) { p.cluster = "" }, "not signed"},
		"other cluster":      {func(p *presigning) { p.cluster = "staging" }, "SignatureDoesNotMatch"},
		"other region":       {func(p *presigning) { p.region = "eu-west-1" }, "SignatureDoesNotMatch"},
	} {
		t.Run(name, func(t *testing.T) {
			p := validPresigning()
			test.change(&p)
			user, groups, err := authenticate(t, cloud.EKS, "prod", p.token(t, keys))
			if test.refusal != "" {
				require.ErrorContains(t, err, test.refusal)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, "deployer:static", user)
			assert.Equal(t, []string{"deployers"}, groups)
		})
	}

	valid := validPresigning().token(t, keys)
	clouds.AWS.SetLifetime(role, -time.Second)
	for refusal, token := range map[string]string{
		"prefix":          strings.TrimPrefix(valid, "k8s-aws-v1."),
		"unpadded":        valid + "=",
		"no access entry": validPresigning().token(t, newKeys(t, newRole())),
		"ExpiredToken":    validPresigning().token(t, newKeys(t, role)),
	} {
		_, _, err := authenticate(t, cloud.EKS, "prod", token)
		require.ErrorContains(t, err, refusal)
	}

	clouds.AWS.SetFault(role, emu.Fault{Kind: emu.Deny})
	_, _, err := authenticate(t, cloud.EKS, "prod", valid)
	assert.NoError(t, err, "a fault must spare tokens that are already issued")
}

func TestSTSAnswersTheReferenceVerifier(t *testing.T) {
	role := newRole()
	token := validPresigning().token(t, newKeys(t, role))
	identity, err := authenticator.NewVerifier("prod", "aws", "us-west-2").Verify(token)
	require.NoError(t, err)
	assert.Equal(t, role, identity.CanonicalARN)

	_, err = authenticator.NewVerifier("staging", "aws", "us-west-2").Verify(token)
	assert.ErrorContains(t, err, "SignatureDoesNotMatch")
}
