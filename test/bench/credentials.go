package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/argocd-keyless/argocd-keyless/pkg/entry"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/emu"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/google"
)

func measureCredentials(ctx context.Context, b *bench) error {
	role := b.trustHub("shared")
	loads := []struct {
		measure, target string
		ours, stock     func(cluster int) string
	}{
		{measure: "static tokens", ours: func(int) string { return tokenMember }},
		{measure: "EKS behind one role", target: "no child, 2 calls, a 50th of stock's CPU, 1.5 times that of static tokens",
			ours: func(i int) string { return eksMember(i, role) }},
		{measure: "EKS with a role each", target: "201 calls", ours: func(i int) string { return eksMember(i, b.trustHub(fmt.Sprint("own-", i))) }},
		{measure: "GKE on one identity", target: "1 call", ours: func(int) string { return `"gcpAuthConfig": {}` }, stock: func(int) string {
			// client-go shares a plugin's token between entries whose stanzas and CAs are the same, as here.
			return `"execProviderConfig": {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "argocd-k8s-auth", "args": ["gcp"]}`
		}},
	}
	for _, load := range loads {
		for _, of := range b.builds {
			member := load.ours
			if of.name == stockName && load.stock != nil {
				member = load.stock
			}
			figure, err := b.firstRequests(ctx, of, member)
			if err != nil {
				return fmt.Errorf("%s, %s: %w", load.measure, of.name, err)
			}
			b.table.set(fmt.Sprintf("First request to %d clusters: %s", eksClusters, load.measure), load.target, of, "%s", figure)
		}
	}

	var took perRequest
	if err := b.ask(ctx, "cached-token", nil, &took); err != nil {
		return err
	}
	b.table.set("Adding a cached token to a request, from 64 goroutines", "1.2 times", b.builds[0],
		"%v, %.2f times client-go's static bearer", took.Cached, float64(took.Cached)/float64(took.Static))
	return nil
}

// firstRequests gives the median of a few fresh processes. Stock's takes long enough to need one.
func (b *bench) firstRequests(ctx context.Context, of build, member func(int) string) (string, error) {
	var clusters []map[string]any
	for i := range eksClusters {
		clusters = append(clusters, map[string]any{
			"server": serverAt(b.standIn.Healthy, fmt.Sprint("first-", i)), "config": json.RawMessage(b.spoke.SecretConfig(member(i))),
		})
	}
	var env []string
	if of.name == stockName {
		// With this switch the patched code is stock's, and the helper that it runs is the stock binary.
		bin, err := os.MkdirTemp(b.fleet.Dir, "helper")
		if err != nil {
			return "", err
		}
		if err := os.Symlink(of.binary, filepath.Join(bin, "argocd-k8s-auth")); err != nil {
			return "", err
		}
		env = []string{entry.HelperVariable + "=true", "PATH=" + bin}
	}
	cloudCalls := func() int {
		return len(b.fleet.Cloud.AWS.Calls(emu.Everyone)) + b.fleet.Cloud.Google.Count(google.MetadataToken, emu.Everyone)
	}
	var runs []cpuUsed
	before := cloudCalls()
	for len(runs) == 0 || len(runs) < 5 && runs[0].Children == 0 {
		var used cpuUsed
		if err := b.ask(ctx, "first-request", clusters, &used, env...); err != nil {
			return "", err
		}
		runs = append(runs, used)
	}
	slices.SortFunc(runs, func(a, b cpuUsed) int { return cmp.Compare(a.Own, b.Own) })
	used, children := runs[len(runs)/2], "no child"
	if used.Children > 0 {
		children = fmt.Sprintf("%.0f%% in children", 100*used.Children.Seconds()/(used.Own+used.Children).Seconds())
	}
	return fmt.Sprintf("%.2f CPU s, %s, %d cloud calls", (used.Own + used.Children).Seconds(), children, (cloudCalls()-before)/len(runs)), nil
}

func (b *bench) ask(ctx context.Context, role string, input, answer any, env ...string) error {
	command, err := b.child(ctx, role, input, append(env, b.hubIdentity...)...)
	if err != nil {
		return err
	}
	output, err := command.Output()
	if err != nil {
		return err
	}
	return json.Unmarshal(output, answer)
}
