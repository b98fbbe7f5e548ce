package fleet

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/gateway"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/google"
)

// GatewayOptions describes a cluster entry that leads through Connect Gateway.
type GatewayOptions struct {
	// Name is that of the entry, of its Google account, and of a new namespace in the spoke.
	Name string
	// HubAccount is the Google identity of the installation's server and controller.
	HubAccount string
	// Role is the account's ClusterRole in the spoke. It defaults to cluster-admin.
	Role string
	// Unprobed switches probing off, so that the cache has to notice an outage and its end alone.
	Unprobed bool
}

// GatewayCluster is a spoke behind the emulated gateway, with a quota of its own.
type GatewayCluster struct {
	*gateway.Link
	// Account is the Google account that the cluster sees.
	Account string
	// Entry is the Secret that Add applies.
	Entry ClusterSecret

	argo *ArgoCD
}

// NewGatewayCluster puts a spoke behind the gateway. Add then tells Argo CD of it.
func (a *ArgoCD) NewGatewayCluster(ctx context.Context, spoke *Cluster, options GatewayOptions) (*GatewayCluster, error) {
	account := google.Email("gateway", options.Name)
	a.fleet.Cloud.Google.AllowImpersonation(options.HubAccount, account)
	link, err := spoke.NewGatewayLink(gateway.Membership{Name: options.Name})
	if err != nil {
		return nil, err
	}
	if err := spoke.CreateNamespace(ctx, options.Name); err != nil {
		return nil, err
	}
	if err := spoke.GrantClusterRole(ctx, account, AllNamespaces, cmp.Or(options.Role, "cluster-admin")); err != nil {
		return nil, err
	}
	return &GatewayCluster{Link: link, Account: account, argo: a, Entry: ClusterSecret{
		Name: options.Name, Server: link.URL(),
		Config:      fmt.Sprintf(`{"gcpAuthConfig": {"impersonateServiceAccount": %q}}`, account),
		Annotations: map[string]string{"argocd-keyless/probe-enabled": strconv.FormatBool(!options.Unprobed)},
	}}, nil
}

// Add applies the entry, and waits until the API lists it.
func (g *GatewayCluster) Add(ctx context.Context) error {
	if err := g.argo.ApplyClusterSecret(ctx, g.Entry); err != nil {
		return err
	}
	_, err := g.argo.WaitForCluster(ctx, g.Name, "")
	return err
}
