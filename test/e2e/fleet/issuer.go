package fleet

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

// Issuer publishes the key that signs the hub's ServiceAccount tokens. As on a managed cluster it
// is served apart from the API server, so spokes can start without waiting for the hub.
type Issuer struct {
	// URL is the "iss" claim of the hub's tokens, and the hub's own audience.
	URL string

	caPEM []byte
	key   *rsa.PrivateKey
}

func newSigningKey() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) }

func (f *Fleet) startIssuer() error {
	key, err := newSigningKey()
	if err != nil {
		return err
	}
	publicKey, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	if err != nil {
		return err
	}
	keyID := sha256.Sum256(publicKey) // how the API server names its key
	keys := jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{
		Key: &key.PublicKey, KeyID: base64.RawURLEncoding.EncodeToString(keyID[:]), Algorithm: string(jose.RS256), Use: "sig",
	}}}
	ca, certificate, err := newLoopbackAuthority("hub issuer")
	if err != nil {
		return err
	}

	mux := http.NewServeMux()
	mux.HandleFunc("GET /keys", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, keys) })
	mux.HandleFunc("GET /.well-known/openid-configuration", func(w http.ResponseWriter, r *http.Request) {
		writeJSON(w, map[string]any{
			"issuer":                                "https://" + r.Host,
			"jwks_uri":                              "https://" + r.Host + "/keys",
			"id_token_signing_alg_values_supported": []jose.SignatureAlgorithm{jose.RS256},
		})
	})
	url, err := f.serve(mux, &certificate.TLS)
	if err != nil {
		return err
	}
	f.Issuer = &Issuer{URL: url, caPEM: ca.PEM(), key: key}
	f.Cloud.SetVerifier(f.Issuer.Verify)
	return nil
}

// Verify checks that the hub issued the token for the audience and that it has not expired. It
// returns the subject, such as system:serviceaccount:argocd:argocd-server.
func (i *Issuer) Verify(token, audience string) (string, error) {
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.RS256})
	if err != nil {
		return "", fmt.Errorf("not a ServiceAccount token: %w", err)
	}
	var claims jwt.Claims
	if err := parsed.Claims(&i.key.PublicKey, &claims); err != nil {
		return "", fmt.Errorf("not signed by the hub: %w", err)
	}
	if err := claims.ValidateWithLeeway(jwt.Expected{Issuer: i.URL, AnyAudience: jwt.Audience{audience}}, 0); err != nil {
		return "", fmt.Errorf("the token of %s is not valid for audience %q: %w", claims.Subject, audience, err)
	}
	return claims.Subject, nil
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // fails only when the client has gone
}
