package fleet

import (
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"
)

const (
	loopback = "127.0.0.1"

	// Below the ephemeral range, so that no outgoing connection takes a port between our choosing
	// it and a child binding it, or while its owner is down.
	firstPort, portCount = 12000, 20000
)

var (
	portsHandedOut sync.Map
	// directClient ignores the proxy settings of the caller's environment.
	directClient = &http.Client{Transport: &http.Transport{IdleConnTimeout: 30 * time.Second}}
)

// FreePort returns a loopback port that nothing listens on, and never the same one twice.
func FreePort() (int, error) {
	for range 1000 {
		port := firstPort + rand.IntN(portCount)
		if _, taken := portsHandedOut.LoadOrStore(port, true); taken {
			continue
		}
		if listener, err := net.Listen("tcp", loopbackAddr(port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, errors.New("found no free port on loopback")
}

func assignPorts(ports ...*int) (err error) {
	for _, port := range ports {
		if *port, err = FreePort(); err != nil {
			return err
		}
	}
	return nil
}

func loopbackAddr(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

// serve runs the handler on loopback until the fleet stops, and returns its URL. With a
// certificate it speaks TLS.
func (f *Fleet) serve(handler http.Handler, certificate *tls.Certificate) (string, error) {
	listener, err := net.Listen("tcp", loopbackAddr(0))
	if err != nil {
		return "", err
	}
	scheme := "http"
	if certificate != nil {
		scheme = "https"
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{*certificate}, MinVersion: tls.VersionTLS12})
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	f.onStop(server.Close)
	return scheme + "://" + listener.Addr().String(), nil
}
