package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/aws"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/google"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet"
)

var showKeyless = step{
	title: "See who deployed, and what is stored",
	run: func(ctx context.Context, d *demo) error {
		for _, cluster := range []*fleet.Cluster{d.gke, d.eks} {
			if err := fleet.Wait(ctx, "the audit log", func(context.Context) error { return showCreator(d, cluster) }); err != nil {
				return err
			}
		}
		d.say("Cloud calls of the server and the controller so far: %d for Google tokens, %d AssumeRole.",
			d.fleet.Cloud.Google.Count(google.MetadataToken, hubAccount), d.fleet.Cloud.AWS.Count(aws.AssumeRole, deployerRole))
		return showStoredFields(ctx, d)
	},
}

func showCreator(d *demo, cluster *fleet.Cluster) error {
	events, err := cluster.AuditSince(time.Time{})
	if err != nil {
		return err
	}
	for _, event := range events {
		if event.Verb == "create" && event.Resource == "configmaps" && event.Name == "greeting" {
			d.say("Audit log of %s: %s created the ConfigMap.", cluster.Name, event.User)
			return nil
		}
	}
	return errors.New("it does not show the ConfigMap yet")
}

func showStoredFields(ctx context.Context, d *demo) error {
	secrets, err := d.fleet.Hub.Client.CoreV1().Secrets(d.argo.Namespace).List(ctx, metav1.ListOptions{LabelSelector: "argocd.argoproj.io/secret-type=cluster"})
	if err != nil {
		return err
	}
	for _, secret := range secrets.Items {
		stored := secret.Data["config"]
		for _, field := range []string{"bearerToken", "password", "keyData", "execProviderConfig"} {
			if strings.Contains(string(stored), `"`+field+`"`) {
				return fmt.Errorf("the Secret %s holds %s", secret.Name, field)
			}
		}
		var config map[string]json.RawMessage
		if err := json.Unmarshal(stored, &config); err != nil {
			return err
		}
		d.say("The Secret of %s holds %s: no token, key or helper command.", secret.Data["name"], strings.Join(slices.Sorted(maps.Keys(config)), " and "))
	}
	return nil
}
