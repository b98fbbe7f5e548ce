package healing

import (
	"net/http"
	"reflect"
	"sync/atomic"

	"github.com/argoproj/argo-cd/v2/pkg/apis/application/v1alpha1"
	clustercache "github.com/argoproj/gitops-engine/pkg/cache"
	"k8s.io/client-go/rest"
)

// SetConfig gives a cache the config that it uses from its next Invalidate.
func SetConfig(cache clustercache.ClusterCache, config *rest.Config) {
	if c, ok := cache.(*Cache); ok {
		c.mu.Lock()
		defer c.mu.Unlock()
		config.WarningHandler = c.config.WarningHandler
		c.setConfig(config)
	}
}

func (c *Cache) setConfig(config *rest.Config) {
	c.config, c.token = rest.CopyConfig(config), nil
	if config.BearerToken != "" && config.BearerTokenFile == "" {
		token := &bearerToken{}
		token.Store(new(config.BearerToken))
		c.token = token
		c.config.Wrap(func(next http.RoundTripper) http.RoundTripper { return &tokenTransport{token: token, next: next} })
	}
}

// SwapToken hands a running cache its cluster's new bearer token, if the rest of the config is as
// it was. It returns the old entry with that change made, and with any new warnings, so that the
// caller finds nothing to act on.
func SwapToken(cache clustercache.ClusterCache, before, after *v1alpha1.Cluster) *v1alpha1.Cluster {
	c, ok := cache.(*Cache)
	if !ok || before.Config.Notes.Unusable() != nil || after.Config.Notes.Unusable() != nil {
		return before
	}
	before = before.DeepCopy()
	before.Config.Notes = after.Config.Notes
	oldToken, newToken := before.Config.BearerToken, after.Config.BearerToken
	if newToken == "" || newToken == oldToken {
		return before
	}
	swapped := before.DeepCopy()
	swapped.Config.BearerToken = newToken
	if !reflect.DeepEqual(swapped.Config, after.Config) || !c.swapToken(oldToken, newToken) {
		return before
	}
	c.RetryNow()
	c.rediscovery.Trigger() // with resource.respectRBAC, the new token may see more kinds
	return swapped
}

func (c *Cache) swapToken(oldToken, newToken string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The cache may have been made from the new entry already, or authenticate in another way.
	if c.token == nil || *c.token.Load() != oldToken && *c.token.Load() != newToken {
		return false
	}
	c.token.Store(&newToken)
	c.link.tokenSwapped = true
	c.link.monitor.Reopen()
	c.log.Info("Replaced the cluster's bearer token; the cache is kept")
	return true
}

// rebuildIfTokenSwapped covers a new token with fewer rights. Only a build finds out what it may see.
func (c *Cache) rebuildIfTokenSwapped() {
	c.mu.Lock()
	swapped := c.link.tokenSwapped
	c.link.tokenSwapped = false
	c.owesRefresh = c.owesRefresh || swapped
	c.mu.Unlock()
	if swapped {
		c.Invalidate()
	}
}

type bearerToken = atomic.Pointer[string]

// tokenTransport replaces the token that client-go has built into the clients of a cache.
type tokenTransport struct {
	token *bearerToken
	next  http.RoundTripper
}

func (t *tokenTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+*t.token.Load())
	return t.next.RoundTrip(req)
}

func (t *tokenTransport) WrappedRoundTripper() http.RoundTripper { return t.next }
