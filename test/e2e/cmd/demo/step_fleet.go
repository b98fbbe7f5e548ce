package main

import (
	"context"
	"slices"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet"
)

var startFleet = step{
	title:     "Start a hub, two spokes and Argo CD",
	configure: giveHubIdentity,
	run: func(ctx context.Context, d *demo) (err error) {
		d.say("Kubernetes and Argo CD are real processes on loopback. AWS and Google Cloud are emulated.")
		if d.fleet, err = fleet.Start(ctx, fleet.Options{Spokes: []string{gkeName, eksName}}); err != nil {
			return err
		}
		d.gke, d.eks = d.fleet.Spoke(gkeName), d.fleet.Spoke(eksName)
		d.say("Three API servers are ready.")

		d.options = fleet.ArgoCDOptions{Settings: map[string]string{}, Env: map[fleet.Component][]string{}}
		for _, s := range steps {
			if s.configure == nil {
				continue
			}
			if err := s.configure(d); err != nil {
				return err
			}
		}
		if d.argo, err = d.fleet.StartArgoCD(ctx, d.options); err != nil {
			return err
		}
		d.say("Argo CD is ready. Its server and controller run as\n  %s (Workload Identity)\n  %s (IRSA)", hubAccount, hubRole)
		return nil
	},
}

func giveHubIdentity(d *demo) error {
	irsa, err := d.fleet.Cloud.AWS.IRSA(hubRole)
	if err != nil {
		return err
	}
	workloadIdentity, err := d.fleet.Cloud.Google.WorkloadIdentity(hubAccount)
	for _, component := range []fleet.Component{fleet.Server, fleet.Controller} {
		d.options.Env[component] = slices.Concat(irsa, workloadIdentity)
	}
	return err
}
