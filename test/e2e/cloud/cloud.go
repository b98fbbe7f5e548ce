// Package cloud emulates the parts of AWS, Google Cloud and Azure that issue and check cluster
// credentials. The emulators sit behind an HTTPS proxy with its own CA and keep the real host
// names, so the code under test needs no test-only switch. Everything stays on loopback.
//
// One Cloud serves a whole test process. Tests keep apart by using their own roles and accounts:
// faults, lifetimes and call logs are all per identity.
package cloud

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/aws"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/azure"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/emu"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/gateway"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/google"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/testca"
)

// The providers of a ClusterRef.
const (
	EKS = "eks"
	GKE = "gke"
	AKS = "aks"
)

// ClusterRef names the managed cluster that a token was presented to.
type ClusterRef struct {
	Provider string
	Name     string
}

// Cloud is the running set of emulators.
type Cloud struct {
	AWS     *aws.Emulator
	Google  *google.Emulator
	Azure   *azure.Emulator
	Gateway *gateway.Gateway

	ca      *testca.CA
	proxy   *proxy
	engines []*emu.Engine
	env     []string
}

// Start runs the emulators, which keep their files in dir.
func Start(dir string) (*Cloud, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	c := &Cloud{}
	if c.ca, err = testca.New("Emulated public root"); err != nil {
		return nil, err
	}
	newEngine := func() *emu.Engine {
		engine := emu.NewEngine(dir)
		c.engines = append(c.engines, engine)
		return engine
	}
	c.AWS = aws.New(newEngine())
	c.Google = google.New(newEngine())
	c.Azure = azure.New(newEngine())
	c.Gateway = gateway.New(c.Google)
	if c.proxy, err = startProxy(c.ca, c.AWS, c.Google, c.Azure, c.Gateway); err != nil {
		return nil, err
	}
	if err := c.prepareEnv(dir); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Close stops every listener and cuts every tunnel. It leaves the files in place.
func (c *Cloud) Close() error {
	errs := []error{c.proxy.close()}
	c.Gateway.Close()
	for _, engine := range c.engines {
		errs = append(errs, engine.Close())
	}
	return errors.Join(errs...)
}

// CA returns the authority that stands for the public roots.
func (c *Cloud) CA() *testca.CA { return c.ca }

// CAPEM returns the certificate that stands for the public roots.
func (c *Cloud) CAPEM() []byte { return c.ca.PEM() }

// ProxyURL returns the address of the proxy.
func (c *Cloud) ProxyURL() string { return "http://" + c.proxy.addr }

// Transport returns a new transport that reaches the emulated hosts, whatever the environment says.
func (c *Cloud) Transport() *http.Transport {
	return &http.Transport{
		Proxy:             http.ProxyURL(&url.URL{Scheme: "http", Host: c.proxy.addr}),
		TLSClientConfig:   &tls.Config{RootCAs: c.ca.Pool(), MinVersion: tls.VersionTLS12},
		ForceAttemptHTTP2: true,
	}
}

// Forward tunnels host to a server that does its own TLS. The host's port defaults to 443, and a
// leading "*." matches any subdomain. Unless loopbackAddr is a loopback IP address and port,
// clients get 502.
func (c *Cloud) Forward(host, loopbackAddr string) { c.proxy.setRoute(host, route{addr: loopbackAddr}) }

// Front serves host, written as for Forward, with a certificate from the test CA.
func (c *Cloud) Front(host string, handler http.Handler) {
	c.proxy.setRoute(host, route{handler: handler})
}

// Tunnels lists what the proxy was asked for, oldest first.
func (c *Cloud) Tunnels() []Tunnel { return c.proxy.tunnels.Select(func(Tunnel) bool { return true }) }

// SetVerifier makes every cloud trust the hub's ServiceAccount tokens.
func (c *Cloud) SetVerifier(verifier emu.Verifier) {
	for _, engine := range c.engines {
		engine.SetVerifier(verifier)
	}
}

// Secrets lists the keys and tokens of every cloud, for leak checks.
func (c *Cloud) Secrets() []string {
	var secrets []string
	for _, engine := range c.engines {
		secrets = slices.Concat(secrets, engine.Secrets())
	}
	return secrets
}

// Authenticate checks a bearer token as the managed cluster would. An error means 401. The check
// is neither logged as a call nor subject to faults.
func (c *Cloud) Authenticate(ctx context.Context, cluster ClusterRef, bearerToken string) (username string, groups []string, err error) {
	switch cluster.Provider {
	case EKS:
		return c.AWS.Authenticate(ctx, cluster.Name, bearerToken)
	case GKE:
		return c.Google.Authenticate(bearerToken)
	case AKS:
		return c.Azure.Authenticate(cluster.Name, bearerToken)
	default:
		return "", nil, fmt.Errorf("unknown provider %q", cluster.Provider)
	}
}
