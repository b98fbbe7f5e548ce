package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/argocd-keyless/argocd-keyless/pkg/aws"
	"github.com/argocd-keyless/argocd-keyless/pkg/azure"
	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/entry"
	"github.com/argocd-keyless/argocd-keyless/pkg/gcp"
	"github.com/argocd-keyless/argocd-keyless/pkg/oidc"
)

// key is a key of a rule.
type key string

const (
	projects        key = "projects"
	adminOwned      key = "adminOwned"
	providers       key = "providers"
	servers         key = "servers"
	serviceAccounts key = "serviceAccounts"
	podIdentity     key = "podIdentity"
	eksClusterNames key = "eksClusterNames"
	awsRoles        key = "awsRoles"
	awsProfiles     key = "awsProfiles"
	awsOptions      key = "awsOptions"
	gcpAccounts     key = "gcpAccounts"
	gcpScopes       key = "gcpScopes"
	azureClientIDs  key = "azureClientIDs"
	azureTenantIDs  key = "azureTenantIDs"
	audiences       key = "audiences"
	execCommands    key = "execCommands"
	execEnv         key = "execEnv"
	proxy           key = "proxy"
	customCA        key = "customCA"
	insecure        key = "insecure"
)

// The providers beside the native ones. Static is a stored token, password or certificate, or nothing.
const (
	execProvider      = "exec"
	staticProvider    = "static"
	inClusterProvider = "in-cluster"
)

// sessionOptions change what a role's session may do, or whom a cluster takes it for.
var sessionOptions = []string{"externalID", "sessionName", "sessionTags", "sourceIdentity"}

// ruleKeys says how the entries under each key are read. A switch has nil.
var ruleKeys = map[key]func(string) (pattern, error){
	adminOwned: nil, podIdentity: nil, proxy: nil, customCA: nil, insecure: nil,

	projects: namePattern, serviceAccounts: accountPattern, servers: serverPattern, audiences: namePattern,
	eksClusterNames: namePattern, awsRoles: namePattern, awsProfiles: profilePattern, awsOptions: oneOf(sessionOptions...),
	gcpAccounts: caselessPattern, gcpScopes: namePattern, azureClientIDs: caselessPattern, azureTenantIDs: caselessPattern,
	execCommands: commandPattern, execEnv: namePattern,
	providers: oneOf(aws.Name, gcp.Name, azure.Name, oidc.Name, execProvider, staticProvider, inClusterProvider),
}

// need is one thing that a rule must allow. It has no values for a switch, the words of a command
// line for execCommands, and otherwise one.
type need struct {
	key    key
	values []string
}

type needs []need

func (n *needs) list(k key, values ...string) {
	for _, value := range values {
		if value != "" {
			*n = append(*n, need{k, []string{value}})
		}
	}
}

func (n *needs) flag(k key, set bool) {
	if set {
		*n = append(*n, need{key: k})
	}
}

func ownerOf(use entry.Use) need {
	if use.Project == "" {
		return need{key: adminOwned}
	}
	return need{projects, []string{use.Project}}
}

func providerOf(use entry.Use) string {
	switch {
	case use.Server == entry.InClusterServer:
		return inClusterProvider
	case use.Auth.Provider() != "":
		return use.Auth.Provider()
	case use.Command != nil:
		return execProvider
	}
	return staticProvider
}

// startsFromPod includes exec plugins, which run with all that the pod has.
func startsFromPod(use entry.Use) bool {
	return use.Command != nil || use.Auth.Provider() != "" && use.Auth.ServiceAccount() == nil
}

func needsOf(use entry.Use) []need {
	var n needs
	n.list(providers, providerOf(use))
	if use.Server != entry.InClusterServer {
		n.list(servers, use.Server)
	}
	// chosen is whether the entry names an identity, so that the cluster does not see the pod's own.
	var chosen bool
	switch auth := use.Auth; {
	case auth.AWS != nil:
		name, _ := auth.AWS.Cluster()
		n.list(eksClusterNames, name)
		n.list(awsRoles, auth.AWS.Roles()...)
		n.list(awsProfiles, auth.AWS.Profile)
		n.list(awsOptions, slices.DeleteFunc(aws.Used(auth.AWS.Options), func(o string) bool { return !slices.Contains(sessionOptions, o) })...)
		chosen = auth.AWS.RoleARN != "" || auth.AWS.Profile != ""
	case auth.GCP != nil:
		n.list(gcpAccounts, auth.GCP.Accounts()...)
		n.list(gcpScopes, auth.GCP.ExtraScopes()...)
		chosen = auth.GCP.ImpersonateServiceAccount != ""
	case auth.Azure != nil:
		n.list(azureClientIDs, auth.Azure.ClientID)
		n.list(azureTenantIDs, auth.Azure.TenantID)
		chosen = auth.Azure.ClientID != ""
	case auth.OIDC != nil:
		n.list(audiences, auth.OIDC.Audience)
	case use.Command != nil:
		n = append(n, need{execCommands, use.Command})
		n.list(execEnv, slices.Sorted(slices.Values(use.Variables))...)
	}
	if account := use.Auth.ServiceAccount(); account != nil {
		n.list(serviceAccounts, account.String())
	} else {
		n.flag(podIdentity, use.Auth.Provider() != "" && !chosen)
	}
	n.flag(proxy, use.Proxy)
	n.flag(customCA, use.CustomCA)
	n.flag(insecure, use.Insecure)
	return n
}

// asYAML writes needs as the members of a rule. Those of one key are next to each other.
func asYAML(all []need) string {
	var members []string
	for i, n := range all {
		switch last := len(members) - 1; {
		case n.values == nil:
			members = append(members, string(n.key)+": true")
		case i > 0 && all[i-1].key == n.key:
			members[last] = strings.TrimSuffix(members[last], "]") + ", " + n.shown() + "]"
		default:
			members = append(members, fmt.Sprintf("%s: [%s]", n.key, n.shown()))
		}
	}
	return strings.Join(members, ", ")
}

// shown leaves out what may be secret: a command's arguments, and a password in a URL.
func (n need) shown() string {
	value := n.values[0] + strings.Repeat(" *", len(n.values)-1)
	if n.key == servers {
		value = diagnosis.RedactURL(value)
	}
	return strconv.Quote(value)
}
