package clusterapi

import (
	"context"

	"github.com/argoproj/argo-cd/v2/common"
	"github.com/argoproj/argo-cd/v2/pkg/apiclient/cluster"
	"github.com/argoproj/argo-cd/v2/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v2/util/db"
	"github.com/argoproj/argo-cd/v2/util/rbac"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// CheckOverwrite authorises the cluster that an unmasked update is written to. That is the one at
// the body's server, which is created if it is missing. Upstream checks only the one that the
// request's ID names.
func CheckOverwrite(ctx context.Context, clusters db.ArgoDB, enforcer *rbac.Enforcer, objectOf func(project, server string) string,
	named *v1alpha1.Cluster, request *cluster.ClusterUpdateRequest,
) error {
	if len(request.UpdatedFields) > 0 || request.Cluster.Server == "" || request.Cluster.Server == named.Server {
		return nil
	}
	may := func(action, project string) bool {
		return enforcer.Enforce(ctx.Value("claims"), rbac.ResourceClusters, action, objectOf(project, request.Cluster.Server))
	}
	other, err := clusters.GetCluster(ctx, request.Cluster.Server)
	switch {
	case status.Code(err) == codes.NotFound:
		if may(rbac.ActionCreate, request.Cluster.Project) {
			return nil
		}
	case err != nil:
		return err
	case may(rbac.ActionUpdate, other.Project) && may(rbac.ActionUpdate, request.Cluster.Project):
		return nil
	}
	return common.PermissionDeniedAPIError
}
