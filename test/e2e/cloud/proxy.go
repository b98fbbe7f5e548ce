package cloud

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/emu"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/testca"
)

// Tunnel is one request to the proxy.
type Tunnel struct {
	// Host has a port only when that is not 443.
	Host string
	// Refused is set for unknown hosts and for plain HTTP.
	Refused bool
}

// service is an emulator that answers for some host names.
type service interface {
	http.Handler
	Serves(host string) bool
}

// route leads to a loopback address or to a handler.
type route struct {
	addr    string
	handler http.Handler
}

// proxy stands for the internet. It resolves no names and dials loopback only.
type proxy struct {
	ca       *testca.CA
	services []service
	tunnels  emu.Log[Tunnel]

	addr       string
	outer      *http.Server // accepts CONNECT
	inner      *http.Server // serves what arrives inside the tunnels
	terminated *connQueue
	lifetime   context.Context
	stop       context.CancelFunc

	mu     sync.Mutex
	routes map[string]route
	certs  map[string]*testca.Cert
}

func startProxy(ca *testca.CA, services ...service) (*proxy, error) {
	p := &proxy{ca: ca, services: services, terminated: newConnQueue(), routes: map[string]route{}, certs: map[string]*testca.Cert{}}
	p.lifetime, p.stop = context.WithCancel(context.Background())
	var err error
	if p.outer, p.addr, err = emu.ServeLoopback(http.HandlerFunc(p.connect)); err != nil {
		p.stop()
		return nil, err
	}
	p.inner = emu.Serve(p.terminated, http.HandlerFunc(p.dispatch))
	return p, nil
}

func (p *proxy) close() error {
	err := errors.Join(p.outer.Close(), p.inner.Close())
	p.stop()
	return err
}

func (p *proxy) setRoute(host string, to route) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.routes[strings.ToLower(strings.TrimSuffix(host, ":443"))] = to
}

func (p *proxy) route(host string) (route, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if to, ok := p.routes[host]; ok {
		return to, true
	}
	for rest, more := host, true; more; {
		_, rest, more = strings.Cut(rest, ".")
		if to, ok := p.routes["*."+rest]; ok {
			return to, true
		}
	}
	for _, s := range p.services {
		if s.Serves(host) {
			return route{handler: s}, true
		}
	}
	return route{}, false
}

func (p *proxy) connect(w http.ResponseWriter, r *http.Request) {
	host := emu.Hostname(r)
	to, known := p.route(host)
	refused := !known || r.Method != http.MethodConnect
	p.tunnels.Add(Tunnel{Host: host, Refused: refused})
	if refused {
		http.Error(w, "the emulated cloud does not serve "+host, http.StatusForbidden)
		return
	}
	var err error
	if to.handler != nil {
		err = p.terminate(w, host)
	} else {
		err = p.splice(w, to.addr)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
}

// terminate answers the tunnel's TLS itself, with a certificate for host.
func (p *proxy) terminate(w http.ResponseWriter, host string) error {
	cert, err := p.certificate(host)
	if err != nil {
		return err
	}
	client, err := p.open(w)
	if err != nil {
		return err
	}
	p.terminated.put(tls.Server(client, &tls.Config{
		Certificates: []tls.Certificate{cert.TLS},
		NextProtos:   []string{"h2", "http/1.1"},
		MinVersion:   tls.VersionTLS12,
	}))
	return nil
}

// splice copies the tunnel's bytes to and from addr until either side hangs up.
func (p *proxy) splice(w http.ResponseWriter, addr string) error {
	if parsed, err := netip.ParseAddrPort(addr); err != nil || !parsed.Addr().IsLoopback() {
		return fmt.Errorf("%q is not a loopback IP address and port", addr)
	}
	backend, err := new(net.Dialer).DialContext(p.lifetime, "tcp", addr)
	if err != nil {
		return err
	}
	client, err := p.open(w)
	if err != nil {
		return errors.Join(err, backend.Close())
	}
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // However it ends, the tunnel is over.
		_ = to.Close()
	}
	go relay(backend, client)
	relay(client, backend)
	return nil
}

// open accepts a CONNECT request. The HTTP server forgets a hijacked connection, so the proxy
// closes it when it stops.
func (p *proxy) open(w http.ResponseWriter) (net.Conn, error) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	if _, err := io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &tunnelConn{Conn: conn, buffered: buffered.Reader, forget: context.AfterFunc(p.lifetime, func() { _ = conn.Close() })}, nil
}

func (p *proxy) certificate(host string) (*testca.Cert, error) {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if cert, ok := p.certs[host]; ok {
		return cert, nil
	}
	cert, err := p.ca.Server([]string{host})
	if err == nil {
		p.certs[host] = cert
	}
	return cert, err
}

func (p *proxy) dispatch(w http.ResponseWriter, r *http.Request) {
	to, _ := p.route(emu.Hostname(r))
	if to.handler == nil {
		http.Error(w, "the emulated cloud does not serve "+r.Host, http.StatusMisdirectedRequest)
		return
	}
	to.handler.ServeHTTP(w, r)
}
