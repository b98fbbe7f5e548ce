package fleet

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/gateway"
)

// EKSRegions are the regions whose EKS host names a cluster's certificate covers.
var EKSRegions = []string{
	"us-east-1", "us-east-2", "us-west-1", "us-west-2", "eu-west-1", "eu-west-2", "eu-central-1", "eu-north-1",
	"ap-northeast-1", "ap-south-1", "ap-southeast-1", "ap-southeast-2", "sa-east-1", "ca-central-1",
	"us-gov-east-1", "us-gov-west-1", "cn-north-1", "cn-northwest-1",
}

func eksDomain(region string) string {
	if strings.HasPrefix(region, "cn-") {
		return "yl4." + region + ".eks.amazonaws.com.cn"
	}
	return "gr7." + region + ".eks.amazonaws.com"
}

func randomID() string { return fmt.Sprintf("%016x%016x", rand.Uint64(), rand.Uint64()) }

// Endpoint is a way to a cluster, directly or through a relay. Each of its methods puts a new cloud
// host name in front, which resolves only through the emulated cloud's proxy.
type Endpoint struct {
	// Addr is a loopback host and port, and URL is https://Addr. The cluster's CA verifies it.
	Addr, URL string

	cluster *Cluster
}

func newEndpoint(cluster *Cluster, port int) Endpoint {
	return Endpoint{Addr: loopbackAddr(port), URL: "https://" + loopbackAddr(port), cluster: cluster}
}

// NewEKSURL returns an EKS-style URL in one of EKSRegions. The cluster's CA verifies it.
func (e Endpoint) NewEKSURL(region string) (string, error) {
	if !slices.Contains(EKSRegions, region) {
		return "", fmt.Errorf("region %q is not in fleet.EKSRegions", region)
	}
	host := strings.ToUpper(randomID()) + "." + eksDomain(region)
	e.cluster.fleet.Cloud.Forward(host, e.Addr)
	return "https://" + host, nil
}

// NewGKEURL returns a *.gke.goog URL. The emulated public roots verify it; the cluster's CA does not.
func (e Endpoint) NewGKEURL(location string) string {
	host := "gke-" + randomID() + "." + location + ".gke.goog"
	e.cluster.fleet.Cloud.Front(host, e.Proxy())
	return "https://" + host
}

// Proxy passes requests on with the caller's own credential.
func (e Endpoint) Proxy() *httputil.ReverseProxy {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: e.Addr})
	proxy.Transport = e.anonymousTransport()
	proxy.FlushInterval = -1
	proxy.ErrorLog = log.New(io.Discard, "", 0) // every watch that a client abandons is an error
	return proxy
}

// NewGatewayLink registers a Connect Gateway membership, whose URL the emulated public roots verify.
// It fills in Backend and TLS, and a missing Project or Name with a new one, so that quotas are apart.
func (e Endpoint) NewGatewayLink(membership gateway.Membership) (*gateway.Link, error) {
	membership.Project = cmp.Or(membership.Project, "fleet-"+randomID()[:16])
	membership.Name = cmp.Or(membership.Name, e.cluster.Name+"-"+randomID()[:8])
	membership.Backend, membership.TLS = e.URL, e.trust()
	return e.cluster.fleet.Cloud.Gateway.Register(membership)
}

func (e Endpoint) trust() *tls.Config {
	return &tls.Config{RootCAs: e.cluster.CA.Pool(), MinVersion: tls.VersionTLS12}
}

// anonymousTransport leaves authentication to the caller's header. It speaks HTTP/1.1, which
// upgrades need.
func (e Endpoint) anonymousTransport() *http.Transport {
	transport := &http.Transport{TLSClientConfig: e.trust()}
	e.cluster.fleet.onStop(func() error {
		transport.CloseIdleConnections()
		return nil
	})
	return transport
}
