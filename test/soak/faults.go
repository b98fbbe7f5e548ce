package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/emu"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/gateway"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet"
)

const (
	faultLasts = 15 * time.Second
	// respite is longer than the token cache's backoff.
	respite = 11 * time.Second
)

type fault struct {
	name string
	run  func(context.Context) error
}

// faults pairs each fault of the clouds with another, so that many refreshes fall into one.
func (s *soak) faults() []fault {
	cloud := s.fleet.Cloud
	with := func(sts emu.FaultKind, other func(context.Context) error) func(context.Context) error {
		return func(ctx context.Context) error {
			return fleet.Parallel(ctx, other, func(ctx context.Context) error {
				cloud.AWS.SetFault(emu.Everyone, emu.Fault{Kind: sts})
				cloud.Google.SetFault(emu.Everyone, emu.Fault{Kind: emu.Hang})
				defer cloud.AWS.ClearFault(emu.Everyone)
				defer cloud.Google.ClearFault(emu.Everyone)
				return pause(ctx, faultLasts)
			})
		}
	}
	return []fault{
		{"STS throttles, the metadata server hangs, Redis is flushed", with(emu.Throttle, s.flushRedis)},
		{"STS answers 503, the metadata server hangs, the gateway flaps", with(emu.Unavailable, s.flapGateway)},
		{"STS and the metadata server hang, Secrets churn", with(emu.Hang, s.churnSecrets)},
		{"STS answers 503, the metadata server hangs, Redis restarts", with(emu.Unavailable, s.restartRedis)},
	}
}

func (s *soak) inflict(ctx context.Context, f fault) error {
	fmt.Println(time.Now().Format(time.TimeOnly), f.name)
	if err := f.run(ctx); err != nil {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	ended := time.Now()
	_, err := s.argo.WaitForReason(ctx, s.broken.Server, diagnosis.AssumeRoleDeniedWithoutExternalID)
	for _, entry := range s.entries {
		if err == nil {
			_, err = s.argo.WaitForReason(ctx, entry.Server, "")
		}
	}
	if err != nil {
		return fmt.Errorf("a status stayed wrong after %q: %w", f.name, err)
	}
	s.slowestStatus = max(s.slowestStatus, time.Since(ended))
	return pause(ctx, respite-time.Since(ended))
}

func (s *soak) killController(ctx context.Context) error {
	if err := pause(ctx, faultLasts); err != nil {
		return err
	}
	return s.argo.Controller.Restart(ctx)
}

func (s *soak) flushRedis(context.Context) error {
	s.argo.Redis.FlushAll()
	return nil
}

func (s *soak) restartRedis(ctx context.Context) error {
	s.argo.Redis.Close()
	err := pause(ctx, faultLasts)
	s.argo.Redis.FlushAll()
	return errors.Join(err, s.argo.Redis.Restart())
}

func (s *soak) flapGateway(ctx context.Context) error {
	defer s.link.SetMode(gateway.Up)
	for _, mode := range []gateway.Mode{gateway.AgentAway, gateway.Up, gateway.Unavailable, gateway.Up, gateway.AgentAway} {
		s.link.SetMode(mode)
		if err := pause(ctx, time.Second); err != nil {
			return err
		}
	}
	_, err := s.argo.WaitForReason(ctx, s.link.URL(), diagnosis.GatewayAgentAway)
	return err
}

// churnSecrets adds, changes and removes entries, and relabels those that have apps.
func (s *soak) churnSecrets(ctx context.Context) error {
	for i := range 50 {
		passing, kept := s.entries[i%eksClusters], s.entries[i%len(s.entries)]
		passing.Name, passing.Server = "churned", s.churnedServer
		kept.Labels = map[string]string{"round": fmt.Sprint(i)}
		err := errors.Join(s.argo.ApplyClusterSecret(ctx, passing), s.argo.ApplyClusterSecret(ctx, kept), pause(ctx, faultLasts/50))
		if i%2 == 1 {
			err = errors.Join(err, s.argo.DeleteClusterSecret(ctx, passing.Name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
