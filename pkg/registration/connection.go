package registration

import (
	"net/http"
	"net/url"

	"k8s.io/client-go/rest"

	"github.com/argocd-keyless/argocd-keyless/pkg/keyless"
)

// Connection is how a cluster is reached: the keys server and config of a cluster Secret.
type Connection struct {
	Server string
	Config Config
}

// Config is the part of Argo CD's cluster config that the registrar writes.
type Config struct {
	BearerToken string `json:"bearerToken,omitempty"`
	TLS         TLS    `json:"tlsClientConfig"`
	ProxyURL    string `json:"proxyUrl,omitempty"`
	keyless.Auth
}

// TLS is a cluster config's tlsClientConfig.
type TLS struct {
	Insecure   bool   `json:"insecure,omitempty"`
	ServerName string `json:"serverName,omitempty"`
	CertData   []byte `json:"certData,omitempty"`
	KeyData    []byte `json:"keyData,omitempty"`
	CAData     []byte `json:"caData,omitempty"`
}

// Anonymous returns the connection without any credential.
func (c Connection) Anonymous() Connection {
	c.Config.BearerToken, c.Config.TLS.CertData, c.Config.TLS.KeyData, c.Config.Auth = "", nil, nil, keyless.Auth{}
	return c
}

// WithToken returns the connection with this token as its only credential.
func (c Connection) WithToken(token string) Connection {
	c = c.Anonymous()
	c.Config.BearerToken = token
	return c
}

// RESTConfig leaves out a native credential, which is for Argo CD to use and never the registrar.
func (c Connection) RESTConfig() *rest.Config {
	t := c.Config.TLS
	config := &rest.Config{
		Host:        c.Server,
		BearerToken: c.Config.BearerToken,
		TLSClientConfig: rest.TLSClientConfig{
			Insecure: t.Insecure, ServerName: t.ServerName, CertData: t.CertData, KeyData: t.KeyData, CAData: t.CAData,
		},
	}
	if proxy, err := url.Parse(c.Config.ProxyURL); err == nil && c.Config.ProxyURL != "" {
		config.Proxy = http.ProxyURL(proxy)
	}
	return config
}
