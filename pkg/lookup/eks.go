package lookup

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"

	sdkaws "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/argocd-keyless/argocd-keyless/pkg/aws"
	"github.com/argocd-keyless/argocd-keyless/pkg/credential"
)

// useOwnAccount is needed because DescribeCluster names no account, and looks in the caller's.
const useOwnAccount = "Check the ARN. EKS looks only in the caller's account, so give a role in the cluster's (--aws-role-arn)."

func (n Name) findEKS(ctx context.Context, config aws.Config, env credential.Environment) (Cluster, error) {
	sdk, identities, err := aws.SDKConfig(ctx, config, env)
	if err != nil {
		return Cluster{}, err
	}
	sdk.Region = n.region
	describe := call{n.full, identities[len(identities)-1], "eks:DescribeCluster"}
	out, err := eks.NewFromConfig(sdk).DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &n.Cluster})
	if err != nil {
		api, answered := errors.AsType[smithy.APIError](err)
		response, ok := errors.AsType[*smithyhttp.ResponseError](err)
		if !answered || !ok {
			return Cluster{}, describe.explain(0, err.Error())
		}
		d := describe.explain(response.HTTPStatusCode(), api.ErrorCode()+": "+api.ErrorMessage())
		if response.HTTPStatusCode() == http.StatusNotFound {
			return Cluster{}, d.WithFix(useOwnAccount)
		}
		return Cluster{}, d
	}
	found := out.Cluster
	if found == nil || sdkaws.ToString(found.Arn) != n.full {
		return Cluster{}, failed("%s finds a cluster named %s, but in another account than that of %s", describe.caller, n.Cluster, n).WithFix(useOwnAccount)
	}
	cluster := Cluster{Server: sdkaws.ToString(found.Endpoint)}
	if found.CertificateAuthority != nil {
		cluster.CAData, err = base64.StdEncoding.DecodeString(sdkaws.ToString(found.CertificateAuthority.Data))
	}
	if err != nil || cluster.Server == "" || len(cluster.CAData) == 0 {
		return Cluster{}, n.notReady(string(found.Status))
	}
	return cluster, nil
}
