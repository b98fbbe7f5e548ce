// Package fleettest ties a fleet to Go tests.
package fleettest

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/fleet"
)

const logLinesOnFailure = 25

// Start starts a fleet that stops with the test.
func Start(t testing.TB, options fleet.Options) *fleet.Fleet {
	t.Helper()
	f := Must(fleet.Start(t.Context(), options))(t)
	t.Cleanup(func() {
		if err := f.Stop(); err != nil {
			t.Errorf("stopping the fleet: %v", err)
		}
	})
	return f
}

// StartArgoCD starts an installation that stops with the test, and shows its logs if the test fails.
func StartArgoCD(t testing.TB, f *fleet.Fleet, options fleet.ArgoCDOptions) *fleet.ArgoCD {
	t.Helper()
	argo := Must(f.StartArgoCD(t.Context(), options))(t)
	t.Cleanup(argo.Stop)
	LogsOnFailure(t, argo.Processes()...)
	return argo
}

// NewRelay gives the test an address of the cluster that closes with the test.
func NewRelay(t testing.TB, cluster *fleet.Cluster) *fleet.Relay {
	t.Helper()
	relay := Must(cluster.NewRelay())(t)
	t.Cleanup(func() {
		if err := relay.Close(); err != nil {
			t.Errorf("closing the relay: %v", err)
		}
	})
	return relay
}

// LogsOnFailure shows the end of each process's log if the test fails.
func LogsOnFailure(t testing.TB, processes ...*fleet.Process) {
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		for _, process := range processes {
			t.Log(process.LogTail(logLinesOnFailure))
		}
	})
}

// Must unwraps a call's result, and ends the test on its error: Must(spoke.NewRelay())(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// Eventually ends the test unless check comes to return nil; see fleet.Wait.
func Eventually(t testing.TB, what string, check func(context.Context) error) {
	t.Helper()
	if err := fleet.Wait(t.Context(), what, check); err != nil {
		t.Fatal(err)
	}
}

// WaitForAudit returns the cluster's first request since the mark that matches.
func WaitForAudit(t testing.TB, cluster *fleet.Cluster, mark time.Time, what string, match func(fleet.AuditEvent) bool) fleet.AuditEvent {
	t.Helper()
	var found fleet.AuditEvent
	Eventually(t, "the audit log to show "+what, func(context.Context) error {
		events, err := cluster.AuditSince(mark)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(events, match)
		if i < 0 {
			return fmt.Errorf("%d other requests, ending with %q", len(events), events[max(0, len(events)-10):])
		}
		found = events[i]
		return nil
	})
	return found
}
