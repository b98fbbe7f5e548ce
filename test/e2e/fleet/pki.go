package fleet

import (
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/testca"
)

// clusterPKI holds a cluster's certificates. The link to the kubelet has a CA of its own, so that
// the kubelet accepts the API server and none of the cluster's users.
type clusterPKI struct {
	ca, kubeletCA         *testca.CA
	admin, kubeletServing *testca.Cert
	// files are what the API server reads, by name.
	files map[string][]byte
}

func newClusterPKI(name string, signingKey *rsa.PrivateKey) (*clusterPKI, error) {
	var (
		pki clusterPKI
		err error
	)
	if pki.ca, err = testca.New(name); err != nil {
		return nil, err
	}
	if pki.admin, err = pki.ca.Client(adminUser, []string{"system:masters"}); err != nil {
		return nil, err
	}
	names := []string{loopback, "localhost", "kubernetes", "kubernetes.default.svc"}
	for _, region := range EKSRegions {
		names = append(names, "*."+eksDomain(region))
	}
	serving, err := pki.ca.Server(names)
	if err != nil {
		return nil, err
	}
	if pki.kubeletCA, pki.kubeletServing, err = newLoopbackAuthority(name + " kubelet"); err != nil {
		return nil, err
	}
	kubeletClient, err := pki.kubeletCA.Client("kube-apiserver", nil)
	if err != nil {
		return nil, err
	}
	pki.files = map[string][]byte{
		"ca.crt":             pki.ca.PEM(),
		"serving.crt":        serving.CertPEM,
		"serving.key":        serving.KeyPEM,
		"kubelet-ca.crt":     pki.kubeletCA.PEM(),
		"kubelet-client.crt": kubeletClient.CertPEM,
		"kubelet-client.key": kubeletClient.KeyPEM,
		"signing.key":        pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(signingKey)}),
	}
	return &pki, nil
}

// newLoopbackAuthority returns a new CA and its serving certificate for 127.0.0.1.
func newLoopbackAuthority(name string) (*testca.CA, *testca.Cert, error) {
	ca, err := testca.New(name)
	if err != nil {
		return nil, nil, err
	}
	serving, err := ca.Server([]string{loopback})
	return ca, serving, err
}
