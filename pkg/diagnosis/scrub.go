package diagnosis

import (
	"net/url"
	"regexp"
	"strings"
	"unicode"
)

// Redacted stands in for a secret.
const Redacted = "xxxxx"

// maxText bounds what a server or a plugin can put into a status.
const maxText = 1500

var secretShapes = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*-----|$)`), Redacted},
	{regexp.MustCompile(`(://[^/\s:@]*):\S*@`), "$1:" + Redacted + "@"},
	{regexp.MustCompile(`\beyJ[\w-]{8,}(\.[\w-]*){0,4}|\b(k8s-aws-v1|ya29)\.[\w.-]+|\b(AKIA|ASIA)[A-Z0-9]{16}\b`), Redacted},
	{regexp.MustCompile(`(?i)\b(bearer|basic) [\w.~+/=-]{16,}`), "$1 " + Redacted},
	{regexp.MustCompile(`(?i)((?:token|password|passwd|secret|signature|assertion|key|keydata)(?:=|"\s*:\s*"))[^\s"&,;]+`), "${1}" + Redacted},
	{regexp.MustCompile(`[A-Za-z0-9+]{80,}[A-Za-z0-9+/=]*`), Redacted},
}

// Scrub makes text from elsewhere fit for one line of a status: it removes the known secrets and
// whatever is shaped like one, replaces control characters, and bounds the length.
func Scrub(text string, known ...string) string {
	for _, secret := range known {
		// A shorter one would match ordinary words, and the gaps would give it away.
		if secret = strings.TrimSpace(secret); len(secret) >= 6 {
			text = strings.ReplaceAll(text, secret, Redacted)
		}
	}
	text = text[:min(len(text), 16*maxText)]
	for _, shape := range secretShapes {
		text = shape.pattern.ReplaceAllString(text, shape.replacement)
	}
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }), " ")
	if len(text) > maxText {
		text = text[:maxText] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

// RedactURL hides the password of a URL, or its user name when that stands alone as a token.
// It also works on text that does not parse, which is when a URL tends to be printed.
func RedactURL(raw string) string {
	at := strings.LastIndex(raw, "@")
	if at < 0 {
		return raw
	}
	if u, err := url.Parse(raw); err == nil && u.Host != "" && u.User == nil && u.Port() == "" {
		return raw // the @ is in the path
	}
	start := 0
	if i := strings.Index(raw[:at], "://"); i >= 0 {
		start = i + len("://")
	}
	if colon := strings.Index(raw[start:at], ":"); colon >= 0 {
		start += colon + 1
	}
	return raw[:start] + Redacted + raw[at:]
}
