package fleet

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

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

	argo  *ArgoCD
	spoke *Cluster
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
	return &GatewayCluster{Link: link, Account: account, argo: a, spoke: spoke, Entry: ClusterSecret{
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

// TimeRecovery adds the cluster with a self-healing app, and takes it away for the given time. An
// object of the app is changed meanwhile. The result is how long after the cluster's return that
// change is undone, the app is Synced and the cluster is Successful.
func (g *GatewayCluster) TimeRecovery(ctx context.Context, mode gateway.Mode, outage time.Duration) (time.Duration, error) {
	manifest := "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: watched}, data: {from: git}}"
	if _, err := g.argo.fleet.Git.Commit(map[string]string{g.Name + "/watched.yaml": manifest}); err != nil {
		return 0, err
	}
	if err := g.Add(ctx); err != nil {
		return 0, err
	}
	// The repo server remembers HEAD, which may be older than this commit.
	refresh := map[string]string{"argocd.argoproj.io/refresh": "normal"}
	if err := g.argo.ApplyApp(ctx, App{Name: g.Name, Server: g.URL(), Namespace: g.Name, Automated: true, Annotations: refresh}); err != nil {
		return 0, err
	}
	if err := g.waitUntilWell(ctx); err != nil {
		return 0, err
	}

	g.SetMode(mode)
	defer g.SetMode(gateway.Up)
	_, err := g.spoke.Client.CoreV1().ConfigMaps(g.Name).Patch(ctx, "watched", types.MergePatchType,
		[]byte(`{"data": {"from": "elsewhere"}}`), metav1.PatchOptions{})
	if err != nil {
		return 0, err
	}
	select {
	case <-time.After(outage):
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	g.SetMode(gateway.Up)
	returned := time.Now()
	err = g.waitUntilWell(ctx)
	return time.Since(returned), err
}

func (g *GatewayCluster) waitUntilWell(ctx context.Context) error {
	err := Wait(ctx, "the ConfigMap to match git", func(ctx context.Context) error {
		object, err := g.spoke.Client.CoreV1().ConfigMaps(g.Name).Get(ctx, "watched", metav1.GetOptions{})
		if err == nil && object.Data["from"] != "git" {
			return fmt.Errorf("it holds %v", object.Data)
		}
		return err
	})
	if err == nil {
		_, err = g.argo.WaitForSynced(ctx, g.Name)
	}
	if err == nil {
		_, err = g.argo.WaitForCluster(ctx, g.Name, "Successful")
	}
	return err
}
