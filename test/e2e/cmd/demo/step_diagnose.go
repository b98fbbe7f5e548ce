package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/aws"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet"
)

var diagnoseBroken = step{
	title: "Add a cluster with an IAM mistake, and ask what is wrong",
	run: func(ctx context.Context, d *demo) error {
		const name = "eks-staging"
		role := aws.RoleARN("333333333333", "deployer")
		d.fleet.Cloud.AWS.PutRole(aws.Role{ARN: role, Trust: []aws.Trust{{Principal: hubRole, ExternalID: "hub-7f3a"}}})
		d.say("%s asks for an external ID, which this Secret leaves out.", role)

		server, err := d.eks.NewEKSURL("us-west-2")
		if err != nil {
			return err
		}
		config := d.eks.SecretConfig(fmt.Sprintf(`"awsAuthConfig": {"clusterName": %q, "roleARN": %q}`, name, role))
		if err := d.argo.ApplyClusterSecret(ctx, fleet.ClusterSecret{Name: name, Server: server, Config: config}); err != nil {
			return err
		}
		if _, err := d.argo.WaitForReason(ctx, server, diagnosis.AssumeRoleDeniedWithoutExternalID); err != nil {
			return err
		}
		if result, err := d.show(ctx, d.argo.CLI(), "cluster", "diagnose", name); result.ExitCode != 1 {
			return errors.Join(errors.New("the diagnosis of a broken cluster did not exit with 1"), err)
		}
		d.hint("cluster", "diagnose", eksName)
		return nil
	},
}
