package cloudtest

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/argocd-keyless/argocd-keyless/pkg/credential"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/emu"
)

// HubAudience is the audience that opens a Hub.
const HubAudience = "https://hub.example"

// Hub is a credential.Hub whose tokens the emulated clouds trust, for tests of the exchange that
// need no API server. The end-to-end suite covers the real client.
type Hub struct {
	// Pod is the account that the process runs as.
	Pod credential.ServiceAccountRef

	clouds      *cloud.Cloud
	annotations sync.Map // by account
	subjects    sync.Map // by token
	audiences   emu.Log[string]
}

// NewHub returns a Hub, which the clouds trust in place of any earlier one.
func NewHub(clouds *cloud.Cloud) *Hub {
	h := &Hub{Pod: NewAccount(), clouds: clouds}
	clouds.SetVerifier(func(token, _ string) (string, error) {
		if subject, ok := h.subjects.Load(token); ok {
			return subject.(string), nil
		}
		return "", errors.New("not from the hub")
	})
	return h
}

// NewAccount names a ServiceAccount that no other test has.
func NewAccount() credential.ServiceAccountRef {
	return credential.ServiceAccountRef{Namespace: Name("team"), Name: "deployer"}
}

// Annotate replaces an account's annotations.
func (h *Hub) Annotate(account credential.ServiceAccountRef, annotations map[string]string) {
	h.annotations.Store(account, annotations)
}

// Issued lists the audience of each token so far.
func (h *Hub) Issued() []string { return h.audiences.Select(func(string) bool { return true }) }

// Self implements credential.Hub.
func (h *Hub) Self(context.Context) (credential.ServiceAccountRef, error) { return h.Pod, nil }

// Annotations implements credential.Hub.
func (h *Hub) Annotations(_ context.Context, account credential.ServiceAccountRef) (map[string]string, error) {
	stored, _ := h.annotations.Load(account)
	annotations, _ := stored.(map[string]string)
	return annotations, nil
}

// Token implements credential.Hub.
func (h *Hub) Token(_ context.Context, account credential.ServiceAccountRef, audience string) (*credential.Token, error) {
	const life = 10 * time.Minute
	token := h.clouds.Azure.FederatedToken(account.Subject(), audience, life)
	h.subjects.Store(token, account.Subject())
	h.audiences.Add(audience)
	return &credential.Token{Value: credential.Secret(token), Expiry: time.Now().Add(life), Identities: []string{account.Subject()}}, nil
}

// Audiences implements credential.Hub.
func (h *Hub) Audiences(context.Context, credential.ServiceAccountRef) ([]string, error) {
	return []string{"another", HubAudience}, nil
}
