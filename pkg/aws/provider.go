package aws

import (
	"context"
	"encoding/base64"
	"net/http"
	"net/url"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/argocd-keyless/argocd-keyless/pkg/credential"
	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
)

const (
	// tokenLife leaves a minute of the fifteen that EKS allows for clock skew.
	tokenLife = 14 * time.Minute
	// emptyBodyHash is the SHA-256 of nothing.
	emptyBodyHash = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
)

type source struct {
	config Config
	region string // empty when only the pod's environment can tell
	env    credential.Environment
}

// NewSource returns the source of tokens for the cluster at host. The config must be valid.
func NewSource(config Config, host string, env credential.Environment) credential.Source {
	return &source{config: config, region: config.statedRegion(host), env: env}
}

// Token signs a GetCallerIdentity request, which the cluster replays to learn who we are.
// Signing calls nobody.
func (s *source) Token(ctx context.Context) (*credential.Token, error) {
	session, err := s.session(ctx)
	if err != nil {
		return nil, err
	}
	// Endpoint overrides and dual-stack hosts are left out: they are for our own calls, and
	// EKS refuses a token that names them.
	endpoint, err := sts.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, sts.EndpointParameters{
		Region: &session.pod.region, UseFIPS: &session.pod.fips,
	})
	if err != nil {
		return nil, invalid("region", "has no STS endpoint: %v", err).WithFix("Set it to the cluster's region.")
	}
	name, _ := s.config.Cluster()
	request := &http.Request{
		Method: http.MethodGet,
		URL:    &url.URL{Scheme: "https", Host: endpoint.URI.Host, Path: "/", RawQuery: "Action=GetCallerIdentity&Version=2011-06-15&X-Amz-Expires=60"},
		Header: http.Header{"X-K8s-Aws-Id": {name}},
	}
	signingRegion := session.pod.region
	if signingRegion == globalRegion {
		signingRegion = "us-east-1"
	}
	now := s.env.Cache.Now()
	signed, _, err := v4.NewSigner().PresignHTTP(ctx, session.keys, request, emptyBodyHash, "sts", signingRegion, now)
	if err != nil {
		return nil, invalid("clusterName", "cannot be signed: %v", err)
	}
	expiry := now.Add(tokenLife)
	if session.keys.CanExpire && session.keys.Expires.Before(expiry) {
		expiry = session.keys.Expires
	}
	return &credential.Token{
		Value:      credential.Secret("k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(signed))),
		Expiry:     expiry,
		Identities: session.identities,
	}, nil
}

// ExplainRejection names both usual causes, since EKS answers the same 401 to either.
func (s *source) ExplainRejection(ctx context.Context, token *credential.Token) *diagnosis.Error {
	session, err := s.session(ctx)
	caller := token.Identity()
	if err == nil {
		caller, err = s.callerOf(ctx, session)
	}
	if diagnosis.IsPermanent(err) {
		return diagnosis.From(err)
	}
	if err != nil {
		caller = token.Identity()
	} else if session.pod.nodeRole && session.role == "" {
		return nodeRoleUsed(diagnosis.Authentication, "the cluster answered 401 to "+caller)
	}
	toMap := principalOf(caller)
	if s.config.RoleARN != "" {
		toMap = s.config.RoleARN
	}
	name, _ := s.config.Cluster()
	return diagnosis.New(diagnosis.Authentication, diagnosis.EKSIdentityRejected,
		"the cluster answered 401 to %s: either that identity is not mapped there, or the cluster's name is not %q", caller, name).
		WithFix("Create an access entry or aws-auth mapping for %s, and check awsAuthConfig.clusterName.", toMap)
}
