package oidc

import (
	"context"

	"github.com/argocd-keyless/argocd-keyless/pkg/credential"
	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
)

const opensHub = "the hub's own, so the cluster could use the token against the hub"

func refuseAudience(audience, why string) *diagnosis.Error {
	return diagnosis.New(diagnosis.Config, diagnosis.AudienceRefused, "oidcAuthConfig.audience %q is %s", audience, why).
		WithFix("Give the cluster an audience of its own, such as its name, here and in its API server's settings.")
}

// ExplainRejection lists what the cluster checks, since its 401 does not say which check failed.
func (s *source) ExplainRejection(_ context.Context, token *credential.Token) *diagnosis.Error {
	return diagnosis.New(diagnosis.Authentication, diagnosis.Unauthorized, "the cluster answered 401 to the hub's token for %s with audience %q", token.Identity(), s.config.Audience).
		WithFix("Check that its API server trusts the hub's issuer, can fetch that issuer's keys, and expects this audience. Its log has the cause.")
}
