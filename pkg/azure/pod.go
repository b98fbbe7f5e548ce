package azure

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/argocd-keyless/argocd-keyless/pkg/credential"
	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
)

const (
	tokenFileVariable = "AZURE_FEDERATED_TOKEN_FILE"
	clientVariable    = "AZURE_CLIENT_ID"
	tenantVariable    = "AZURE_TENANT_ID"
)

// podLogin is workload identity where the webhook has given the pod a token, and else a managed
// identity. It never falls back from one to the other, which would change who the cluster sees.
func (s *source) podLogin(context.Context) (login, error) {
	l := login{clientID: cmp.Or(s.config.ClientID, os.Getenv(clientVariable)), tenantID: s.config.TenantID}
	file := os.Getenv(tokenFileVariable)
	if file == "" {
		l.origin = "node " + os.Getenv("IDENTITY_ENDPOINT")
		return l, nil
	}
	l.origin, l.tenantID = "file "+file, cmp.Or(l.tenantID, os.Getenv(tenantVariable))
	l.assertion = func(context.Context) (*credential.Token, error) { return readTokenFile(file) }
	switch {
	case l.clientID == "":
		return l, failed(diagnosis.NoCloudIdentity, "this pod has a workload identity token but no client ID").
			WithFix("Set azureAuthConfig.clientID, or annotate the pod's ServiceAccount with %s and restart the pod.", clientAnnotation)
	case l.tenantID == "":
		return l, failed(diagnosis.NoCloudIdentity, "this pod has a workload identity token but no tenant ID").
			WithFix("Set azureAuthConfig.tenantID, or %s on the pod.", tenantVariable)
	}
	return l, nil
}

// readTokenFile runs for every fetch, since the kubelet replaces the file.
func readTokenFile(file string) (*credential.Token, error) {
	if unreadable := credential.CheckTokenFile(tokenFileVariable, file); unreadable != nil {
		return nil, unreadable
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	value := credential.Secret(strings.TrimSpace(string(content)))
	return &credential.Token{Value: value, Identities: []string{credential.Subject(value)}}, nil
}

func (l login) managedIdentity() string {
	if l.clientID == "" {
		return "the node's managed identity"
	}
	return "the managed identity " + l.clientID
}
