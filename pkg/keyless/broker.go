package keyless

import (
	"context"
	"encoding/json"
	"net"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/clock"

	"github.com/argocd-keyless/argocd-keyless/pkg/credential"
	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
)

// Broker issues the credentials of many clusters from one cache.
type Broker struct {
	cache *credential.Cache
	hub   atomic.Pointer[credential.Hub]
	gate  atomic.Pointer[Gate]
}

// NewBroker returns a Broker with a cache of its own. Most programs need only Default.
func NewBroker(clock clock.PassiveClock) *Broker {
	return &Broker{cache: credential.NewCache(clock, credential.DefaultCapacity)}
}

// SetHub gives the credentials that are created from now on the issuer that oidcAuthConfig and
// serviceAccountRef need.
func (b *Broker) SetHub(hub credential.Hub) { b.hub.Store(&hub) }

// Environment is what the Broker's sources share, for other uses of the same identities.
func (b *Broker) Environment() credential.Environment {
	env := credential.Environment{Cache: b.cache}
	if hub := b.hub.Load(); hub != nil {
		env.Hub = *hub
	}
	return env
}

var defaultBroker = NewBroker(clock.RealClock{})

// Default is the process's Broker. It serves every config that went through Configure, since
// client-go looks auth providers up in a registry that is global too.
func Default() *Broker { return defaultBroker }

// Collectors returns the Prometheus metrics of the cache, for the caller to register.
func (b *Broker) Collectors() []prometheus.Collector { return b.cache.Collectors() }

// Credential is one cluster's native credential.
type Credential struct {
	cache  *credential.Cache
	key    credential.Key
	source credential.Source
	// host is the only host and port that may see the token.
	host string
}

// Credential returns the credential for the cluster at server. It does no I/O.
func (b *Broker) Credential(server string, auth Auth) (*Credential, error) {
	u, err := url.Parse(server)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" {
		return nil, diagnosis.New(diagnosis.Config, diagnosis.InvalidConfig, "server is not an https URL, and a cloud token is sent to no other").
			WithFix("Use the cluster's https:// address.")
	}
	if err := auth.Validate(u.Hostname()); err != nil {
		return nil, err
	}
	if auth.Provider() == "" {
		return nil, diagnosis.New(diagnosis.Config, diagnosis.InvalidConfig, "no native credential is set").WithFix("Set one field of Auth.")
	}
	encoded, err := json.Marshal(auth)
	if err != nil {
		return nil, err
	}
	// Each cluster has an entry of its own on top of the shared ones, so that its 401 stalls no other.
	return &Credential{
		cache:  b.cache,
		key:    credential.Key{Provider: auth.Provider(), Step: "cluster", ID: server + " " + string(encoded)},
		source: auth.providers()[0].newSource(u.Hostname(), b.Environment()),
		host:   hostAndPort(u),
	}, nil
}

// Token returns a valid token. Failures are a *diagnosis.Error, unless ctx ended first.
func (c *Credential) Token(ctx context.Context) (*credential.Token, error) {
	if token, found := credential.Fresh[*credential.Token](ctx, c.cache, c.key); found {
		return token, nil
	}
	return credential.GetDerived(ctx, c.cache, c.key, c.source.Token)
}

// ExplainRejection says why the cluster may have answered 401 to a token.
func (c *Credential) ExplainRejection(ctx context.Context, token *credential.Token) *diagnosis.Error {
	return c.source.ExplainRejection(ctx, token)
}

func hostAndPort(u *url.URL) string {
	if u.Port() == "" {
		return net.JoinHostPort(strings.ToLower(u.Hostname()), "443")
	}
	return strings.ToLower(u.Host)
}
