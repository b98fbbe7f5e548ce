package aws

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/emu"
)

const (
	sigV4Algorithm = "AWS4-HMAC-SHA256"
	sigV4Time      = "20060102T150405Z"
	// STS honours a signature for this long, whatever X-Amz-Expires says.
	signatureLife = 15 * time.Minute
)

// signature is the SigV4 material of a request, from its headers or its query.
type signature struct {
	algorithm, credential, signedHeaders, value, date, sessionToken string
}

func readSignature(r *http.Request) signature {
	if query := r.URL.Query(); query.Has("X-Amz-Signature") {
		return signature{
			algorithm: query.Get("X-Amz-Algorithm"), credential: query.Get("X-Amz-Credential"),
			signedHeaders: query.Get("X-Amz-SignedHeaders"), value: query.Get("X-Amz-Signature"),
			date: query.Get("X-Amz-Date"), sessionToken: query.Get("X-Amz-Security-Token"),
		}
	}
	algorithm, list, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	fields := map[string]string{}
	for field := range strings.SplitSeq(list, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(field), "=")
		fields[name] = value
	}
	return signature{
		algorithm: algorithm, credential: fields["Credential"], signedHeaders: fields["SignedHeaders"], value: fields["Signature"],
		date: r.Header.Get("X-Amz-Date"), sessionToken: r.Header.Get("X-Amz-Security-Token"),
	}
}

// verifySignature returns the session that signed a request. A refusal comes with the session too
// when the key is known, so that the call can be logged against its owner.
func (e *Emulator) verifySignature(r *http.Request, body []byte, at endpoint) (*session, *emu.Refusal) {
	sig := readSignature(r)
	if sig.algorithm == "" {
		return nil, emu.Refuse(http.StatusForbidden, "MissingAuthenticationToken", "Request is missing Authentication Token")
	}
	keyID, scope, _ := strings.Cut(sig.credential, "/")
	signedAt, err := time.Parse(sigV4Time, sig.date)
	if err != nil || sig.algorithm != sigV4Algorithm || !slices.Contains(strings.Split(sig.signedHeaders, ";"), "host") {
		return nil, emu.Refuse(http.StatusBadRequest, "IncompleteSignature", "The request signature does not conform to AWS standards.")
	}
	e.mu.Lock()
	s := e.sessions[keyID]
	e.mu.Unlock()

	mismatch := func(format string, args ...any) *emu.Refusal {
		return emu.Refuse(http.StatusForbidden, "SignatureDoesNotMatch", format, args...)
	}
	now := time.Now().UTC()
	wantScope := strings.Join([]string{sig.date[:8], at.region, at.service, "aws4_request"}, "/")
	switch {
	case s == nil || s.SessionToken != sig.sessionToken || s.principal.partition != at.partition || e.engine.Revoked(s.grant):
		return s, emu.Refuse(http.StatusForbidden, "InvalidClientTokenId", "The security token included in the request is invalid.")
	case s.isRole() && s.grant.Expired():
		return s, emu.Refuse(http.StatusForbidden, "ExpiredToken", "The security token included in the request is expired")
	case scope != wantScope:
		return s, mismatch("Credential should be scoped to a valid region and service: expected %s.", wantScope)
	case now.Sub(signedAt) > signatureLife:
		return s, mismatch("Signature expired: %s is now earlier than %s (%s - 15 min.)", sig.date, now.Add(-signatureLife).Format(sigV4Time), now.Format(sigV4Time))
	case signedAt.Sub(now) > signatureLife:
		return s, mismatch("Signature not yet current: %s is still later than %s (%s + 15 min.)", sig.date, now.Add(signatureLife).Format(sigV4Time), now.Format(sigV4Time))
	case !hmac.Equal([]byte(sig.value), []byte(sign(s.SecretAccessKey, scope, sig.date, canonicalRequest(r, body, sig.signedHeaders)))):
		return s, mismatch("The request signature we calculated does not match the signature you provided. Check your AWS Secret Access Key and signing method. Consult the service documentation for details.")
	}
	return s, nil
}

func sign(secret, scope, date, canonical string) string {
	digest := []byte("AWS4" + secret)
	toSign := strings.Join([]string{sigV4Algorithm, date, scope, hexSHA256([]byte(canonical))}, "\n")
	// Each part of the scope narrows the key, and the last round signs.
	for _, part := range append(strings.Split(scope, "/"), toSign) {
		mac := hmac.New(sha256.New, digest)
		mac.Write([]byte(part))
		digest = mac.Sum(nil)
	}
	return hex.EncodeToString(digest)
}

func canonicalRequest(r *http.Request, body []byte, signedHeaders string) string {
	query := r.URL.Query()
	query.Del("X-Amz-Signature")
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(query)) {
		for _, value := range slices.Sorted(slices.Values(query[name])) {
			pairs = append(pairs, escape(name)+"="+escape(value))
		}
	}
	var headers strings.Builder
	for name := range strings.SplitSeq(signedHeaders, ";") {
		headers.WriteString(name + ":" + strings.Join(strings.Fields(headerValue(r, name)), " ") + "\n")
	}
	// Services other than S3 escape the already escaped path again.
	path := strings.ReplaceAll(escape(r.URL.EscapedPath()), "%2F", "/")
	return strings.Join([]string{r.Method, path, strings.Join(pairs, "&"), headers.String(), signedHeaders, hexSHA256(body)}, "\n")
}

func headerValue(r *http.Request, name string) string {
	switch name {
	case "host":
		return r.Host
	case "content-length":
		return strconv.FormatInt(r.ContentLength, 10)
	default:
		return strings.Join(r.Header.Values(name), ",")
	}
}

func escape(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

func hexSHA256(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
