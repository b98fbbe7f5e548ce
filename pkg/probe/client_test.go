package probe_test

import (
	"crypto/tls"
	"io"
	"log"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/probe"
)

func TestACertificateThatIsSwappedUnderAnOpenConnectionIsNoticed(t *testing.T) {
	var current atomic.Pointer[tls.Config]
	swap := func() []byte {
		chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
		require.NoError(t, err)
		pair, err := tls.X509KeyPair(chain, key)
		require.NoError(t, err)
		current.Store(&tls.Config{Certificates: []tls.Certificate{pair}})
		return chain
	}
	trusted := swap()
	server := httptest.NewUnstartedServer(answer(200, `{"major": "1", "status": {"allowed": true}}`))
	server.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return current.Load(), nil }}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	prober := probe.New(targetOf(&rest.Config{Host: server.URL, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: trusted}}))
	defer prober.Close()
	require.Nil(t, prober.Probe(t.Context()).Failure)

	swap()
	require.Nil(t, prober.Probe(t.Context()).Failure, "a young connection is reused")
	prober.AgeConnection(11 * time.Minute)
	assert.Equal(t, diagnosis.WrongCA, prober.Probe(t.Context()).Reason())
}
