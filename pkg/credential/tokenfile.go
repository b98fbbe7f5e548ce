package credential

import (
	"cmp"
	"os"
	"strings"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
)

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

// SubjectOfFile is the Subject of the token that a file holds.
func SubjectOfFile(path string) string {
	content, _ := os.ReadFile(path)
	return Subject(Secret(content))
}

// Subject names the ServiceAccount that a token is for, as trust policies spell it.
func Subject(token Secret) string {
	return cmp.Or(ClaimsOf(token).Subject, "this pod's ServiceAccount")
}
