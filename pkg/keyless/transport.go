package keyless

import (
	"maps"
	"net/http"

	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// WrapTransport returns a transport that adds the token to the requests for this cluster.
func (c *Credential) WrapTransport(next http.RoundTripper) http.RoundTripper {
	return &tokenTransport{credential: c, next: next}
}

type tokenTransport struct {
	credential *Credential
	next       http.RoundTripper
}

var _ utilnet.RoundTripperWrapper = &tokenTransport{}

func (t *tokenTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	// A redirect comes back through here, after net/http has taken care to drop its own headers.
	if req.URL.Scheme != "https" || req.URL.Host != t.credential.host && hostAndPort(req.URL) != t.credential.host {
		return t.next.RoundTrip(req)
	}
	token, err := t.credential.Token(req.Context())
	if err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, err
	}
	signed := *req
	signed.Header = make(http.Header, len(req.Header)+1)
	maps.Copy(signed.Header, req.Header)
	signed.Header["Authorization"] = []string{"Bearer " + string(token.Value)}

	resp, err := t.next.RoundTrip(&signed)
	if err == nil && resp.StatusCode == http.StatusUnauthorized {
		t.credential.cache.Reject(t.credential.key, token)
	}
	return resp, err
}

func (t *tokenTransport) WrappedRoundTripper() http.RoundTripper { return t.next }
