package diagnosis_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
)

func TestScrubHidesEachShapeOfSecret(t *testing.T) {
	for text, want := range map[string]string{
		"a -----BEGIN RSA PRIVATE KEY-----\nMII\n-----END RSA PRIVATE KEY----- b": "a xxxxx b",
		"cut -----BEGIN PRIVATE KEY-----\nMII":                                    "cut xxxxx",
		"via http://user:p/a@ss@proxy:3128":                                       "via http://user:xxxxx@proxy:3128",
		"jwt eyJhbGciOiJub25lIn0.e30.c2ln refused":                                "jwt xxxxx refused",
		"k8s-aws-v1.aHR0cHM and ya29.a0-Af_H":                                     "xxxxx and xxxxx",
		"keys of ASIA" + strings.Repeat("A", 16):                                  "keys of xxxxx",
		"Authorization: Bearer 0123456789abcdef":                                  "Authorization: Bearer xxxxx",
		"GET /?X-Amz-Signature=0a1b&page=2":                                       "GET /?X-Amz-Signature=xxxxx&page=2",
		`{"client_secret": "hunter2"}`:                                            `{"client_secret": "xxxxx"}`,
		"blob " + strings.Repeat("Qk", 40) + "==":                                 "blob xxxxx",
		"one\r\nline\x1b[2J\u202e":                                                "one line [2J",
		"the bearer token of arn:aws:iam::111111111111:role/a":                    "the bearer token of arn:aws:iam::111111111111:role/a",
	} {
		assert.Equal(t, want, diagnosis.Scrub(text))
	}
}

func TestScrubHidesKnownSecretsUnlessTheyAreWords(t *testing.T) {
	assert.Equal(t, "the password xxxxx is wrong", diagnosis.Scrub("the password hunter2 is wrong", "hunter2\n", "is", ""))
}

func TestScrubBoundsTheLengthAtAWholeCharacter(t *testing.T) {
	scrubbed := diagnosis.Scrub("a" + strings.Repeat("é", 1<<20))
	assert.Less(t, len(scrubbed), 1600)
	assert.True(t, utf8.ValidString(scrubbed))
}

func TestRedactURL(t *testing.T) {
	for raw, want := range map[string]string{
		"http://proxy:3128":              "http://proxy:3128",
		"https://host/users/a@b":         "https://host/users/a@b",
		"http://user:hunter2@proxy":      "http://user:xxxxx@proxy",
		"http://hunter2@proxy":           "http://xxxxx@proxy",
		"user:hunter2@proxy":             "user:xxxxx@proxy",
		"http://user:12/hunter2@proxy":   "http://user:xxxxx@proxy",
		"http://user:hun%ter@2@proxy:80": "http://user:xxxxx@proxy:80",
	} {
		assert.Equal(t, want, diagnosis.RedactURL(raw))
	}
}
