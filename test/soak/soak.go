package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/aws"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/emu"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/gateway"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/google"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet"
)

// tokenLife leaves 30 s between a refresh falling due and the token's end, which is more than a
// fault and the backoff after it. So a valid token always exists.
const tokenLife = 200 * time.Second

const eksClusters, gkeClusters = 3, 2

var (
	hubRole    = aws.RoleARN("111111111111", "argocd")
	hubAccount = google.Email("hub", "argocd")
)

type soak struct {
	fleet    *fleet.Fleet
	spoke    *fleet.Cluster
	argo     *fleet.ArgoCD
	link     *gateway.Link
	revision string
	// entries have an app each, of the same name. broken has a role that STS always denies.
	entries       []fleet.ClusterSecret
	broken        fleet.ClusterSecret
	churnedServer string

	slowestStatus time.Duration

	mu          sync.Mutex
	succeeded   int
	failedSyncs []string
}

func (s *soak) start(ctx context.Context) (err error) {
	if s.fleet, err = fleet.Start(ctx, fleet.Options{Spokes: []string{"spoke"}}); err != nil {
		return err
	}
	s.spoke = s.fleet.Spoke("spoke")
	cloud := s.fleet.Cloud
	cloud.AWS.SetLifetime(emu.Everyone, tokenLife)
	cloud.Google.SetLifetime(emu.Everyone, tokenLife)
	irsa, awsErr := cloud.AWS.IRSA(hubRole)
	workloadIdentity, googleErr := cloud.Google.WorkloadIdentity(hubAccount)
	s.revision, err = s.fleet.Git.Commit(map[string]string{"app/map.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: app}\n"})
	if err := errors.Join(awsErr, googleErr, err); err != nil {
		return err
	}
	// Upstream opens connections for each sync, and by default keeps them for five minutes.
	pod := append(append(irsa, workloadIdentity...), "ARGOCD_K8S_TCP_IDLE_TIMEOUT=15s")
	if s.argo, err = s.fleet.StartArgoCD(ctx, fleet.ArgoCDOptions{Env: map[fleet.Component][]string{fleet.Server: pod, fleet.Controller: pod}}); err != nil {
		return err
	}
	if err := s.describeClusters(ctx); err != nil {
		return err
	}
	for _, entry := range s.entries {
		app := fleet.App{Name: entry.Name, Path: "app", Revision: s.revision, Server: entry.Server, Namespace: entry.Name}
		if err := errors.Join(s.spoke.CreateNamespace(ctx, entry.Name), s.argo.ApplyClusterSecret(ctx, entry), s.argo.ApplyApp(ctx, app)); err != nil {
			return err
		}
	}
	return s.argo.ApplyClusterSecret(ctx, s.broken)
}

func (s *soak) describeClusters(ctx context.Context) (err error) {
	cloud := s.fleet.Cloud
	var members []string
	users := []string{"deployer", hubAccount}
	for i := range eksClusters {
		role := aws.RoleARN("222222222222", fmt.Sprint("deployer-", i))
		cloud.AWS.PutRole(aws.Role{ARN: role, Trust: []aws.Trust{{Principal: hubRole}}})
		cloud.AWS.MapIdentity(s.spoke.Name, role, "deployer")
		members = append(members, s.eksMember(role))
	}
	for i := range gkeClusters {
		account := google.Email("spoke", fmt.Sprint("deployer-", i))
		cloud.Google.AllowImpersonation(hubAccount, account)
		users, members = append(users, account), append(members, fmt.Sprintf(`"gcpAuthConfig": {"impersonateServiceAccount": %q}`, account))
	}
	for _, user := range users {
		err = errors.Join(err, s.spoke.GrantClusterRole(ctx, user, fleet.AllNamespaces, "cluster-admin"))
	}
	newServer := func() string {
		relay, relayErr := s.spoke.NewRelay()
		if err = errors.Join(err, relayErr); relayErr != nil {
			return ""
		}
		return relay.URL
	}
	for i, member := range members {
		s.entries = append(s.entries, fleet.ClusterSecret{Name: fmt.Sprint("direct-", i), Server: newServer(), Config: s.spoke.SecretConfig(member)})
	}
	s.broken = fleet.ClusterSecret{Name: "broken", Server: newServer(), Config: s.spoke.SecretConfig(s.eksMember(aws.RoleARN("222222222222", "denied")))}
	if s.churnedServer = newServer(); err != nil {
		return err
	}
	if s.link, err = s.spoke.NewGatewayLink(gateway.Membership{}); err != nil {
		return err
	}
	s.entries = append(s.entries, fleet.ClusterSecret{Name: "gateway", Server: s.link.URL(), Config: `{"gcpAuthConfig": {}}`})
	return nil
}

func (s *soak) eksMember(role string) string {
	return fmt.Sprintf(`"awsAuthConfig": {"clusterName": %q, "roleARN": %q}`, s.spoke.Name, role)
}

func (s *soak) stop() error {
	if s.fleet == nil {
		return nil
	}
	return s.fleet.Stop()
}

// whileSyncing syncs every app over and over for as long as the work takes.
func (s *soak) whileSyncing(ctx context.Context, work func() error) error {
	running, finish := context.WithCancel(ctx)
	defer finish()
	tasks := []func(context.Context) error{func(context.Context) error {
		defer finish()
		return work()
	}}
	for _, entry := range s.entries {
		tasks = append(tasks, func(ctx context.Context) (err error) {
			for err == nil && pause(running, 3*time.Second) == nil {
				err = s.sync(ctx, entry.Name)
			}
			return err
		})
	}
	return fleet.Parallel(ctx, tasks...)
}

func (s *soak) sync(ctx context.Context, app string) error {
	order := fmt.Sprintf(`{"operation": {"sync": {"revision": %q}}}`, s.revision)
	if _, err := s.argo.Applications().Patch(ctx, app, types.MergePatchType, []byte(order), metav1.PatchOptions{}); err != nil {
		return err
	}
	status, err := s.argo.WaitForApp(ctx, app, "done syncing", func(status fleet.AppStatus) bool { return status.Object.Object["operation"] == nil })
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if status.OperationState.Phase == "Succeeded" {
		s.succeeded++
	} else {
		s.failedSyncs = append(s.failedSyncs, app+": "+whyItFailed(status))
	}
	return nil
}

// whyItFailed includes the resources' messages, which may be the only ones that give the cause.
func whyItFailed(status fleet.AppStatus) string {
	text := status.OperationState.Message
	resources, _, _ := unstructured.NestedSlice(status.Object.Object, "status", "operationState", "syncResult", "resources")
	for _, resource := range resources {
		if message, _, _ := unstructured.NestedString(resource.(map[string]any), "message"); !strings.Contains(text, message) {
			text += ": " + message
		}
	}
	return text
}
