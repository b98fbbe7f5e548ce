package clusterdb

import (
	"context"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v2/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v2/util/settings"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"

	"github.com/argocd-keyless/argocd-keyless/pkg/clustersecret"
)

type (
	shadowedKey struct{}
	selectedKey struct{}
)

// WithShadowed makes ListClusters include the Secrets that lost their server to another. Only
// people need to see those: the controller keeps its shards and statuses by server.
func WithShadowed(ctx context.Context) context.Context {
	return context.WithValue(ctx, shadowedKey{}, true)
}

// Selecting makes DeleteCluster remove this cluster's own Secret, even if it is shadowed.
func Selecting(ctx context.Context, cluster *v1alpha1.Cluster) context.Context {
	return context.WithValue(ctx, selectedKey{}, cluster)
}

// Listing returns the Secrets to list, and the conversion that notes their conflicts.
func Listing(ctx context.Context, secrets []*corev1.Secret, toCluster ToCluster) ([]*corev1.Secret, ToCluster) {
	type place struct {
		rivals rivals
		rank   int
	}
	var listed, shadowed []*corev1.Secret
	contested := map[*corev1.Secret]place{}
	slices.SortFunc(secrets, func(a, b *corev1.Secret) int { return strings.Compare(a.Name, b.Name) })
	for _, group := range byServer(secrets) {
		listed, shadowed = append(listed, group[0]), append(shadowed, group[1:]...)
		for rank := 0; rank < len(group) && len(group) > 1; rank++ {
			contested[group[rank]] = place{group, rank}
		}
	}
	if ctx.Value(shadowedKey{}) != nil {
		listed = append(listed, shadowed...) // last, since a lookup takes the first match
	}
	return listed, func(secret *corev1.Secret) (*v1alpha1.Cluster, error) {
		if p, ok := contested[secret]; ok {
			return p.rivals.cluster(p.rank, toCluster)
		}
		return toCluster(secret)
	}
}

// Winner converts the Secret that counts among those that an index has for one server.
func Winner(indexed []any, toCluster ToCluster) (*v1alpha1.Cluster, error) {
	return ranked(secretsIn(indexed)).cluster(0, toCluster)
}

// SecretToChange returns a copy of the Secret that an update or a removal applies to: the server's
// winner, unless the cluster's ID or Selecting names another of its Secrets.
func SecretToChange(ctx context.Context, manager *settings.SettingsManager, server, id string) (*corev1.Secret, error) {
	group, err := rivalsFor(manager, clustersecret.CleanServer(server))
	if err != nil {
		return nil, err
	}
	if len(group) == 0 {
		return nil, status.Errorf(codes.NotFound, "cluster %q not found", clustersecret.CleanServer(server))
	}
	matches := func(secret *corev1.Secret) bool { return id == "" || string(secret.UID) == id }
	if selected, ok := ctx.Value(selectedKey{}).(*v1alpha1.Cluster); ok {
		// By name, since removing a name removes it from every server that has it.
		matches = func(secret *corev1.Secret) bool { return clustersecret.Name(secret) == selected.Name }
	}
	rank := slices.IndexFunc(group, matches)
	if rank < 0 {
		// The winner must not take its place. Nor is this NotFound, which makes an update a create.
		return nil, status.Errorf(codes.Aborted, "the Secret of cluster %q has just been removed or replaced: look at it again", clustersecret.CleanServer(server))
	}
	return group[rank].DeepCopy(), nil
}

// CheckUnclaimed refuses a second Secret for a server, which would be shadowed from the start.
func CheckUnclaimed(manager *settings.SettingsManager, server string) error {
	server = clustersecret.CleanServer(server)
	group, err := rivalsFor(manager, server)
	if err == nil && len(group) > 0 {
		return status.Errorf(codes.AlreadyExists, "Secret %s already holds cluster %q", group[0].Name, server)
	}
	return err
}

// ServersNamed returns the servers, each once, of the Secrets that an index has for a name. A name
// that was typed exactly so goes before one that had blanks around it, as on stock.
func ServersNamed(name string, indexed []any) []string {
	secrets := secretsIn(indexed)
	padded := func(secret *corev1.Secret) bool { return clustersecret.TypedName(secret) != name }
	if exact := slices.DeleteFunc(slices.Clone(secrets), padded); len(exact) > 0 {
		secrets = exact
	}
	var servers []string
	for _, secret := range secrets {
		servers = append(servers, serverOf(secret))
	}
	slices.Sort(servers)
	return slices.Compact(servers)
}

// OfProject filters the Secrets that an index has for a project. A shadowed one gives its project
// the server, as on stock, but not if it is only our tidying that makes it the same server.
func OfProject(manager *settings.SettingsManager, indexed []any) []any {
	return slices.DeleteFunc(indexed, func(item any) bool {
		secret := item.(*corev1.Secret)
		if serverOf(secret) == strings.TrimRight(string(secret.Data["server"]), "/") {
			return false
		}
		group, err := rivalsFor(manager, serverOf(secret))
		return err != nil || len(group) > 0 && group[0].Name != secret.Name
	})
}

func rivalsFor(manager *settings.SettingsManager, server string) (rivals, error) {
	informer, err := manager.GetSecretsInformer()
	if err != nil {
		return nil, err
	}
	indexed, err := informer.GetIndexer().ByIndex(settings.ByClusterURLIndexer, server)
	return ranked(secretsIn(indexed)), err
}

func secretsIn(indexed []any) []*corev1.Secret {
	secrets := make([]*corev1.Secret, len(indexed))
	for i, item := range indexed {
		secrets[i] = item.(*corev1.Secret)
	}
	return secrets
}
