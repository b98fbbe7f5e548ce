package google

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/emu"
)

const (
	oauthTokenURL = "https://oauth2.googleapis.com/token" //nolint:gosec // An address, not a credential.
	clockSkew     = 5 * time.Minute
)

// KeyFile creates a key for an account, and the account if need be, and returns the environment
// of a pod that mounts it.
func (e *Emulator) KeyFile(email string) ([]string, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, fmt.Errorf("generating a key for %s: %w", email, err)
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, fmt.Errorf("encoding the key of %s: %w", email, err)
	}
	keyPEM := e.engine.KeepSecret(string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})))
	// A log would escape the newlines, so one line from the private part is listed too.
	e.engine.KeepSecret(strings.Split(keyPEM, "\n")[10])

	e.mu.Lock()
	e.accounts[email], e.keys[email] = true, append(e.keys[email], &key.PublicKey)
	e.mu.Unlock()

	_, domain, _ := strings.Cut(email, "@")
	project, _, _ := strings.Cut(domain, ".")
	return e.credentialsFile(emu.Object{
		"type": "service_account", "project_id": project, "client_email": email, "client_id": UniqueID(email),
		"private_key_id": fmt.Sprintf("%040x", emu.Digest(keyPEM)), "private_key": keyPEM, "token_uri": oauthTokenURL,
	})
}

// DeleteKeys invalidates every key file of an account.
func (e *Emulator) DeleteKeys(email string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.keys, email)
}

func (e *Emulator) credentialsFile(content emu.Object) ([]string, error) {
	data, err := json.MarshalIndent(content, "", "  ")
	if err != nil {
		return nil, err
	}
	path, err := e.engine.WriteFile("google-credentials-*.json", data)
	if err != nil {
		return nil, err
	}
	return []string{"GOOGLE_APPLICATION_CREDENTIALS=" + path}, nil
}

func (e *Emulator) serveJWTBearer(w http.ResponseWriter, r *http.Request) {
	var claims struct {
		Issuer   string `json:"iss"`
		Audience string `json:"aud"`
		Scope    string `json:"scope"`
		IssuedAt int64  `json:"iat"`
		Expires  int64  `json:"exp"`
	}
	assertion := r.PostFormValue("assertion")
	malformed := emu.ReadClaims(assertion, &claims)
	call := Call{Action: JWTBearer, Caller: claims.Issuer, Target: claims.Issuer, Scopes: strings.Fields(claims.Scope)}
	e.answer(r.Context(), w, oauthDialect, call, func() (emu.Object, *emu.Refusal) {
		issued, expires := time.Unix(claims.IssuedAt, 0), time.Unix(claims.Expires, 0)
		switch {
		case r.PostFormValue("grant_type") != "urn:ietf:params:oauth:grant-type:jwt-bearer":
			return nil, badRequest("unsupported_grant_type", "Invalid grant_type")
		case malformed != nil:
			return nil, badRequest("invalid_request", "Bad Request")
		case !e.isAccount(claims.Issuer):
			return nil, badRequest("invalid_grant", "Invalid grant: account not found")
		case !e.signedBy(claims.Issuer, assertion):
			return nil, badRequest("invalid_grant", "Invalid JWT Signature.")
		case claims.Audience != oauthTokenURL:
			return nil, badRequest("invalid_grant", "Invalid JWT: Failed audience check.")
		case time.Until(issued) > clockSkew || time.Now().After(expires) || expires.Sub(issued) > time.Hour+clockSkew:
			return nil, badRequest("invalid_grant", "Invalid JWT: Token must be a short-lived token (60 minutes) and in a reasonable timeframe. Check your iat and exp values in the JWT claim.")
		case !validScopes(call.Scopes):
			return nil, badRequest("invalid_scope", "Invalid OAuth scope or ID token audience provided.")
		}
		e.engine.KeepSecret(assertion)
		return e.issue(claims.Issuer, call.Scopes, time.Hour).response(), nil
	})
}

// signedBy checks the RS256 signature of a well-formed JWT against the account's keys.
func (e *Emulator) signedBy(email, jwt string) bool {
	dot := strings.LastIndex(jwt, ".")
	signature, err := base64.RawURLEncoding.DecodeString(jwt[dot+1:])
	if err != nil {
		return false
	}
	digest := sha256.Sum256([]byte(jwt[:dot]))
	e.mu.Lock()
	keys := e.keys[email]
	e.mu.Unlock()
	return slices.ContainsFunc(keys, func(key *rsa.PublicKey) bool {
		return rsa.VerifyPKCS1v15(key, crypto.SHA256, digest[:], signature) == nil
	})
}

func badRequest(code, message string) *emu.Refusal {
	return &emu.Refusal{Status: http.StatusBadRequest, Code: code, Message: message}
}
