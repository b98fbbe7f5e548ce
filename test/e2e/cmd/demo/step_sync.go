package main

import (
	"context"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet"
)

const greeting = `apiVersion: v1
kind: ConfigMap
metadata:
  name: greeting
data:
  message: Deployed without a stored key
`

var syncApps = step{
	title: "Sync an app from git to each",
	run: func(ctx context.Context, d *demo) error {
		if _, err := d.fleet.Git.Commit(map[string]string{"greeter/greeting.yaml": greeting}); err != nil {
			return err
		}
		deployTo := func(cluster string) func(context.Context) error {
			return func(ctx context.Context) error {
				app := fleet.App{Name: "greeter-" + cluster, Path: "greeter", ClusterName: cluster, Namespace: "default", Automated: true}
				if err := d.argo.ApplyApp(ctx, app); err != nil {
					return err
				}
				if _, err := d.argo.WaitForSynced(ctx, app.Name); err != nil {
					return err
				}
				_, err := d.argo.WaitForCluster(ctx, cluster, "Successful")
				return err
			}
		}
		if err := fleet.Parallel(ctx, deployTo(gkeName), deployTo(eksName)); err != nil {
			return err
		}
		d.hint("cluster", "list")
		d.hint("cluster", "get", eksName)
		d.hint("app", "get", "greeter-"+gkeName)
		if err := d.argocd(ctx, "cluster", "list"); err != nil {
			return err
		}
		return d.argocd(ctx, "app", "list")
	},
}
