package outage

import (
	"context"
	"net/http"

	"k8s.io/client-go/rest"

	"github.com/argocd-keyless/argocd-keyless/pkg/probe"
)

// Guard makes sure that NotFound means that the cluster said so. A 404 from a gateway that has lost
// the cluster becomes a *diagnosis.Error instead.
func Guard(config *rest.Config) {
	explained := rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return &guard{next: next, config: explained} })
}

type guard struct {
	next   http.RoundTripper
	config *rest.Config
}

func (g *guard) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := g.next.RoundTrip(req)
	if err != nil || resp.StatusCode != http.StatusNotFound {
		return resp, err
	}
	answer := probe.ReadAnswer(resp)
	if answer.FromKubernetes {
		return resp, nil
	}
	// Some proxies drop the API server's headers or replace its error pages. They still pass /version.
	if answer.AgentAway() || !g.reachesCluster(req) {
		_ = resp.Body.Close()
		return nil, probe.Explain(answer.Err(), g.config)
	}
	if req.Method != http.MethodGet {
		return resp, nil
	}
	// The cluster may have come back only just now.
	_ = resp.Body.Close()
	return g.next.RoundTrip(req)
}

func (g *guard) reachesCluster(like *http.Request) bool {
	req, err := versionRequest(like.Context(), g.config)
	if err != nil {
		return false
	}
	req.Header = like.Header.Clone()
	req.Header.Set("Accept", "application/json")
	resp, err := g.next.RoundTrip(req)
	if err != nil {
		return false
	}
	defer func() { _ = resp.Body.Close() }()
	return showsCluster(probe.ReadAnswer(resp))
}

func (g *guard) WrappedRoundTripper() http.RoundTripper { return g.next }

func versionRequest(ctx context.Context, config *rest.Config) (*http.Request, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	return http.NewRequestWithContext(ctx, http.MethodGet, server.JoinPath("version").String(), nil)
}

// showsCluster judges an answer to /version, which a hardened cluster may forbid. A 200 alone may be
// a proxy's maintenance or login page.
func showsCluster(answer probe.Answer) bool {
	return answer.Code == http.StatusOK && answer.IsVersion || answer.FromKubernetes && answer.Code == http.StatusForbidden
}
