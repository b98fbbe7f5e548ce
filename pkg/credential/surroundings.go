package credential

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
)

// Fingerprint changes when one of the files or an environment variable with the prefix does.
// As part of a Key it makes the cache notice what a freshly started helper would.
func Fingerprint(envPrefix string, files ...string) string {
	hash := sha256.New()
	for _, variable := range os.Environ() {
		if strings.HasPrefix(variable, envPrefix) {
			_, _ = fmt.Fprintf(hash, "%q", variable)
		}
	}
	for _, file := range files {
		// By content: a Secret volume may swap a file for one of the same size within a clock tick.
		content, err := os.ReadFile(file)
		_, _ = fmt.Fprintf(hash, "%q %t %x", file, err == nil, sha256.Sum256(content))
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:16])
}

// CheckTokenFile explains why the file that a setting names holds no token, or returns nil.
func CheckTokenFile(setting, path string) *diagnosis.Error {
	problem := "it is empty"
	if content, err := os.ReadFile(path); err != nil {
		problem = err.Error()
	} else if strings.TrimSpace(string(content)) != "" {
		return nil
	}
	return diagnosis.New(diagnosis.Credentials, diagnosis.TokenFileUnreadable, "cannot use the file that %s names, %s: %s", setting, path, problem).
		WithFix("Mount it in this pod, and let Argo CD's user read it (securityContext.fsGroup: 999).")
}

// SubjectOfFile names the ServiceAccount whose token a file holds, as trust policies spell it.
// It verifies nothing, and is for messages only.
func SubjectOfFile(path string) string {
	var claims struct {
		Subject string `json:"sub"`
	}
	content, _ := os.ReadFile(path)
	if parts := strings.Split(string(content), "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		if json.Unmarshal(payload, &claims) == nil && claims.Subject != "" {
			return claims.Subject
		}
	}
	return "this pod's ServiceAccount"
}
