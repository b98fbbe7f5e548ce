package registration

import (
	"net/netip"
	"net/url"
	"strings"

	"github.com/argocd-keyless/argocd-keyless/pkg/entry"
)

// cleanServer returns a server's URL as Argo CD stores it.
func cleanServer(server string) (string, error) {
	server = strings.TrimRight(strings.TrimSpace(server), "/")
	if !strings.Contains(server, "://") {
		server = "https://" + server
	}
	u, err := url.Parse(server)
	switch {
	case err != nil || u.Hostname() == "":
		return "", refuse(InvalidKubeconfig, "the server is empty or not a URL").WithFix("Use the form https://HOST:PORT.")
	case u.Scheme != "https":
		return "", refuse(UnsafeKubeconfig, "the server does not use https").WithFix("Use the API server's TLS address.")
	case u.User != nil || strings.ContainsAny(server, "?#"):
		return "", refuse(UnsafeKubeconfig, "the server's URL has a user, a query or a fragment").WithFix("Use the form https://HOST:PORT.")
	case CanonicalServer(server) == entry.InClusterServer:
		return "", refuse(UnsafeKubeconfig, "the server is %s, which Argo CD reaches with its own credential", entry.InClusterServer).
			WithFix("Use the workload cluster's external address, in the kubeconfig or in the annotation %s.", ServerKey)
	}
	return u.String(), nil
}

// CanonicalServer gives all spellings of one address the same form, for comparing only.
func CanonicalServer(server string) string {
	server = strings.TrimRight(strings.TrimSpace(server), "/")
	u, err := url.Parse(server)
	if err != nil || u.Host == "" {
		return server
	}
	canonical := u.Scheme + "://" + hostOf(server)
	if port := u.Port(); port != "" && port != "443" {
		canonical += ":" + port
	}
	return canonical + u.Path
}

func hostOf(server string) string {
	u, err := url.Parse(server)
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
}

// matchHost knows a host, *.DOMAIN, a CIDR range and *. It has no general wildcard, because 10.0.*
// would match 10.0.example.com.
func matchHost(pattern, host string) bool {
	if network, err := netip.ParsePrefix(pattern); err == nil {
		address, err := netip.ParseAddr(host)
		return err == nil && network.Contains(address)
	}
	if suffix, found := strings.CutPrefix(pattern, "*"); found {
		return strings.HasSuffix(host, suffix)
	}
	return host == pattern
}
