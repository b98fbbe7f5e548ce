package impersonation

import (
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
)

// Refusal explains the text of a failure, or returns nil if RBAC did not cause it. It reads text
// because that is all that is left of an error once kubectl's code has handled it.
func (id *Identity) Refusal(text string) *diagnosis.Error {
	user := id.Account.User()
	chosen := fmt.Sprintf("project %q uses for %s (mapping %s)", id.Target.Project, id.Target, id.Mapping)
	switch {
	// The second form is the refusal of a role that holds more than the account does.
	case strings.Contains(text, `User "`+user+`" cannot `), strings.Contains(text, `user "`+user+`" (groups=`):
		return diagnosis.New(diagnosis.Authorization, AccountForbidden, "the account may not do this. It is %s, which %s", user, chosen).
			WithFix("Grant the account that right on the cluster.")
	case strings.Contains(text, `cannot impersonate resource "serviceaccounts"`):
		return diagnosis.New(diagnosis.Authorization, ImpersonationDenied, "the cluster's credential may not impersonate %s, which %s", user, chosen).
			WithFix("Grant the credential the verb impersonate on the ServiceAccount %q in namespace %q.", id.Account.Name, id.Account.Namespace)
	}
	return nil
}

// Annotate returns the text of a failure followed by its Refusal, if it has one and lacks it so far.
func (id *Identity) Annotate(text string) string {
	refusal := id.Refusal(text)
	if refusal == nil || strings.Contains(text, refusal.Message) {
		return text
	}
	return strings.TrimRight(text, ". \n") + "; " + refusal.Error()
}

// Explained reports whether err is a refusal by RBAC that a config from Apply has annotated. Unlike
// other answers of a cluster, those never quote the request's body.
func Explained(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "; "+string(diagnosis.Authorization)+": the ")
}
