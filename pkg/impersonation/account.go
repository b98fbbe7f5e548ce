// Package impersonation chooses the ServiceAccount that acts for an app, makes a rest.Config act as
// it, and explains the cluster's refusals.
package impersonation

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
)

// The reasons for which work for an app is refused.
const (
	NoMatchingAccount    diagnosis.Reason = "NoMatchingAccount"
	InvalidMapping       diagnosis.Reason = "InvalidMapping"
	ImpersonationDenied  diagnosis.Reason = "ImpersonationDenied"
	ImpersonationIgnored diagnosis.Reason = "ImpersonationIgnored"
	AccountForbidden     diagnosis.Reason = "AccountForbidden"
)

const userPrefix = "system:serviceaccount:"

// Account is a ServiceAccount. In a mapping it may lack a Namespace, and then takes the app's.
type Account struct{ Namespace, Name string }

// ParseAccount reads NAME, NAMESPACE:NAME or system:serviceaccount:NAMESPACE:NAME. It refuses what
// no ServiceAccount can be called, since an API server would take that for an ordinary user's name.
func ParseAccount(text string) (Account, error) {
	short, full := strings.CutPrefix(strings.TrimSpace(text), userPrefix)
	namespace, name, qualified := strings.Cut(short, ":")
	if !qualified {
		namespace, name = "", short
	}
	var problem string
	switch {
	case full && !qualified:
		problem = "it lacks a namespace or a name"
	case strings.Contains(name, ":"):
		problem = "it has too many colons"
	case qualified && !isNamespace(namespace):
		problem = "a namespace is 1 to 63 lower-case letters, digits and inner dashes"
	case len(validation.IsDNS1123Subdomain(name)) > 0:
		problem = "a name is 1 to 253 lower-case letters, digits, and inner dashes and dots"
	default:
		return Account{Namespace: namespace, Name: name}, nil
	}
	return Account{}, diagnosis.New(diagnosis.Config, InvalidMapping, "%.400q cannot be a service account: %s", text, problem).
		WithFix("Write NAME, NAMESPACE:NAME or %sNAMESPACE:NAME.", userPrefix)
}

func isNamespace(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }

// SameAccount reports whether two texts name one account. An impossible name equals only itself.
func SameAccount(a, b string) bool {
	first, errA := ParseAccount(a)
	second, errB := ParseAccount(b)
	return a == b || errA == nil && errB == nil && first == second
}

// String is the shortest way to write the account in a mapping.
func (a Account) String() string {
	if a.Namespace == "" {
		return a.Name
	}
	return a.Namespace + ":" + a.Name
}

// User is the name by which a cluster knows the account.
func (a Account) User() string { return userPrefix + a.String() }
