package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet"
)

// shop names a project, its app and that app's namespace.
const shop, shopAccount = "shop", "argocd-deployer"

var impersonate = step{
	title: "Confine a project to its service account",
	// The other steps' apps have no mappings, so enforcement holds only during this one.
	configure: func(d *demo) error {
		d.options.Settings["application.sync.impersonation.enabled"] = "true"
		d.options.Settings[enforcedSetting] = "false"
		return nil
	},
	run: func(ctx context.Context, d *demo) error {
		if err := d.argo.PatchSettings(ctx, map[string]string{enforcedSetting: "true"}); err != nil {
			return err
		}
		for _, part := range []func(context.Context, *demo) error{mapAccount, syncAsAccount, refuseUnmapped} {
			if err := part(ctx, d); err != nil {
				return err
			}
		}
		d.hint("proj", "check-destination-service-accounts", shop)
		d.say("Setting %s to false, so that apps without a mapping use the cluster's credential again.", enforcedSetting)
		return d.argo.PatchSettings(ctx, map[string]string{enforcedSetting: "false"})
	},
}

const enforcedSetting = "application.sync.impersonation.enforced"

func mapAccount(ctx context.Context, d *demo) error {
	d.say("Impersonation is on and enforced.")
	if err := d.argocd(ctx, "proj", "create", shop, "--src", "*", "--dest", d.eksServer+",*"); err != nil {
		return err
	}
	return d.argocd(ctx, "proj", "add-destination-service-account", shop, d.eksServer, shop, shopAccount)
}

func syncAsAccount(ctx context.Context, d *demo) error {
	account := fleet.ServiceAccountUser(shop, shopAccount)
	if err := syncIsRefused(ctx, d, shop, "the account may not do this"); err != nil {
		return err
	}
	if err := d.eks.GrantClusterRole(ctx, account, shop, "edit"); err != nil {
		return err
	}
	d.say("The cluster's admin gives the account the role edit in its namespace.")
	if err := d.argocd(ctx, "proj", "check-destination-service-accounts", shop); err != nil {
		return err
	}
	d.say("$ argocd app sync %s", shop)
	if _, err := d.argo.CLI().Run(ctx, "app", "sync", shop); err != nil {
		return err
	}
	return fleet.Wait(ctx, "the audit log", func(context.Context) error {
		events, err := d.eks.AuditSince(time.Time{})
		for _, event := range events {
			if event.Verb == "create" && event.Namespace == shop && event.Impersonated == account {
				d.say("Synced. Audit log of %s: %s created the ConfigMap as %s.\n\n", eksName, event.User, event.Impersonated)
				return nil
			}
		}
		return errors.Join(err, errors.New("it does not show the account's ConfigMap yet"))
	})
}

func refuseUnmapped(ctx context.Context, d *demo) error {
	return syncIsRefused(ctx, d, "payments", "has no matching service account")
}

// syncIsRefused creates an app of the project in a namespace of the same name, and syncs it.
func syncIsRefused(ctx context.Context, d *demo, name, because string) error {
	if err := d.eks.CreateNamespace(ctx, name); err != nil {
		return err
	}
	if err := d.argo.ApplyApp(ctx, fleet.App{Name: name, Project: shop, Path: "greeter", ClusterName: eksName, Namespace: name}); err != nil {
		return err
	}
	if _, err := d.argo.WaitForApp(ctx, name, "compared", func(s fleet.AppStatus) bool { return len(s.Resources) > 0 }); err != nil {
		return err
	}
	d.say("The project's app %s deploys to the namespace %s.\n$ argocd app sync %s", name, name, name)
	_, syncErr := d.argo.CLI().Run(ctx, "app", "sync", name)
	status, err := d.argo.AppStatus(ctx, name)
	if err != nil {
		return err
	}
	if syncErr == nil || !strings.Contains(status.OperationState.Message, because) {
		return errors.Join(fmt.Errorf("the sync was not refused as expected: %s", status), syncErr)
	}
	d.say("%s: %s\n\n", status.OperationState.Phase, status.OperationState.Message)
	return nil
}
