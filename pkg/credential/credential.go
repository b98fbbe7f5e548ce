// Package credential is the cloud-neutral core: what a token is, what a provider offers, and the
// cache that stands between them and the clouds.
package credential

import (
	"context"
	"time"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
)

// Token is a bearer token for a cluster.
type Token struct {
	Value  Secret
	Expiry time.Time
	// Identities are those that the token was obtained through: the pod's first, its own last.
	Identities []string
}

// Identity is the identity that the token stands for.
func (t *Token) Identity() string {
	return t.Identities[len(t.Identities)-1]
}

// Secret is a string that does not show itself when it is printed or encoded.
type Secret string

func (Secret) String() string { return diagnosis.Redacted }

// GoString keeps the secret out of %#v.
func (Secret) GoString() string { return diagnosis.Redacted }

// MarshalText keeps the secret out of JSON and YAML.
func (Secret) MarshalText() ([]byte, error) { return []byte(diagnosis.Redacted), nil }

// Source issues the tokens of one cluster. Creating one does no I/O.
type Source interface {
	// Token returns a token. Whatever takes a cloud call comes from the shared Cache.
	Token(ctx context.Context) (*Token, error)
	// ExplainRejection says why the cluster may have answered 401 to a token.
	ExplainRejection(ctx context.Context, token *Token) *diagnosis.Error
}

// Environment is what the sources of one process share.
type Environment struct {
	Cache *Cache
	// Hub is nil in a program that cannot ask for ServiceAccount tokens.
	Hub Hub
}
