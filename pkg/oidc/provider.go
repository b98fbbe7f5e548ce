package oidc

import (
	"context"
	"slices"
	"time"

	"github.com/argocd-keyless/argocd-keyless/pkg/credential"
)

// rereadEvery is how soon we notice that the hub has been given another audience.
const rereadEvery = 10 * time.Minute

type source struct {
	config Config
	env    credential.Environment
}

// NewSource returns the source of tokens for a cluster. The config must be valid.
func NewSource(config Config, _ string, env credential.Environment) credential.Source {
	return &source{config: config, env: env}
}

// Token returns a token that is good for this audience alone.
func (s *source) Token(ctx context.Context) (*credential.Token, error) {
	if err := s.env.RequireHub(); err != nil {
		return nil, err
	}
	account, err := s.account(ctx)
	if err != nil {
		return nil, err
	}
	key := credential.Key{Provider: Name, Step: "token", ID: account.String() + " " + s.config.Audience}
	return credential.GetToken(ctx, s.env.Cache, key, func(ctx context.Context) (*credential.Token, error) {
		own, err := s.hubAudiences(ctx, account)
		if err != nil {
			return nil, err
		}
		if slices.Contains(own, s.config.Audience) {
			return nil, refuseAudience(s.config.Audience, opensHub)
		}
		return s.env.Hub.Token(ctx, account, s.config.Audience)
	})
}

func (s *source) account(ctx context.Context) (credential.ServiceAccountRef, error) {
	if s.config.ServiceAccountRef != nil {
		return *s.config.ServiceAccountRef, nil
	}
	return credential.Get(ctx, s.env.Cache, credential.Key{Provider: Name, Step: "pod"},
		func(ctx context.Context) (credential.Item[credential.ServiceAccountRef], error) {
			self, err := s.env.Hub.Self(ctx)
			return credential.Item[credential.ServiceAccountRef]{Value: self, MaxAge: time.Hour}, err
		})
}

// hubAudiences are cached per account, so that one account's missing rights fail no other.
func (s *source) hubAudiences(ctx context.Context, account credential.ServiceAccountRef) ([]string, error) {
	return credential.Get(ctx, s.env.Cache, credential.Key{Provider: Name, Step: "audiences", ID: account.String()},
		func(ctx context.Context) (credential.Item[[]string], error) {
			audiences, err := s.env.Hub.Audiences(ctx, account)
			return credential.Item[[]string]{Value: audiences, Expiry: s.env.Cache.Now().Add(rereadEvery)}, err
		})
}
