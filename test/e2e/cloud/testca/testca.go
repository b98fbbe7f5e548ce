// Package testca is a throwaway certificate authority for tests and the demo.
package testca

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"time"
)

const year = 365 * 24 * time.Hour

// CA signs certificates with a key that never leaves memory.
type CA struct {
	root *Cert
}

// Cert is an issued certificate and its key.
type Cert struct {
	CertPEM []byte
	KeyPEM  []byte
	// TLS holds the same pair, ready for a tls.Config.
	TLS tls.Certificate
}

// Option changes a certificate before it is signed.
type Option func(*x509.Certificate)

// ValidBetween replaces the default validity, which runs from an hour ago for a year.
func ValidBetween(notBefore, notAfter time.Time) Option {
	return func(c *x509.Certificate) { c.NotBefore, c.NotAfter = notBefore, notAfter }
}

// New creates a self-signed authority.
func New(name string, opts ...Option) (*CA, error) {
	root, err := sign(nil, &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}, opts)
	if err != nil {
		return nil, err
	}
	return &CA{root: root}, nil
}

// PEM returns the authority's certificate.
func (ca *CA) PEM() []byte { return ca.root.CertPEM }

// Pool returns a pool that trusts this authority alone.
func (ca *CA) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(ca.root.TLS.Leaf)
	return pool
}

// Server issues a serving certificate for DNS names and IP addresses.
func (ca *CA) Server(names []string, opts ...Option) (*Cert, error) {
	template := leaf(pkix.Name{CommonName: "server"}, x509.ExtKeyUsageServerAuth)
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return sign(ca.root, template, opts)
}

// Client issues a client certificate that Kubernetes reads as the given user and groups.
func (ca *CA) Client(user string, groups []string, opts ...Option) (*Cert, error) {
	return sign(ca.root, leaf(pkix.Name{CommonName: user, Organization: groups}, x509.ExtKeyUsageClientAuth), opts)
}

func leaf(subject pkix.Name, usage x509.ExtKeyUsage) *x509.Certificate {
	return &x509.Certificate{Subject: subject, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{usage}}
}

// sign completes template with a new key. Without an issuer the certificate signs itself.
func sign(issuer *Cert, template *x509.Certificate, opts []Option) (*Cert, error) {
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(year)
	for _, opt := range opts {
		opt(template)
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("generating a key: %w", err)
	}
	parent, signer := template, any(key)
	if issuer != nil {
		parent, signer = issuer.TLS.Leaf, issuer.TLS.PrivateKey
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	if err != nil {
		return nil, fmt.Errorf("signing %s: %w", template.Subject, err)
	}
	keyDER, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return nil, fmt.Errorf("encoding a key: %w", err)
	}
	cert := &Cert{
		CertPEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		KeyPEM:  pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}),
	}
	if cert.TLS, err = tls.X509KeyPair(cert.CertPEM, cert.KeyPEM); err != nil {
		return nil, fmt.Errorf("loading %s: %w", template.Subject, err)
	}
	return cert, nil
}
