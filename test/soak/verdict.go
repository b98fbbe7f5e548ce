package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/emu"
)

var credentialFailure = regexp.MustCompile(`(?i)credentials|unauthorized|authentication`)

func (s *soak) judgeSyncs() (err error) {
	fmt.Printf("Syncs: %d succeeded, %d failed\n", s.succeeded, len(s.failedSyncs))
	shown := map[string]bool{}
	for _, message := range s.failedSyncs {
		if credentialFailure.MatchString(message) {
			err = errors.Join(err, errors.New("a sync failed on credentials: "+message))
		} else if start := message[:min(len(message), 400)]; !shown[start] {
			shown[start] = true
			fmt.Println("  " + start)
		}
	}
	if s.succeeded == 0 {
		return errors.Join(err, errors.New("no sync succeeded"))
	}
	return err
}

func (s *soak) judgeStatuses() error {
	fmt.Printf("Statuses: all were right at most %.1f s after a fault's end\n", s.slowestStatus.Seconds())
	if s.slowestStatus > 45*time.Second {
		return errors.New("a status was wrong for more than 45 s")
	}
	return nil
}

// judgeCloudCalls allows each identity a call every ten seconds, which is its longest backoff.
func (s *soak) judgeCloudCalls(took time.Duration) error {
	calls, refused := len(s.fleet.Cloud.Google.Calls(emu.Everyone)), 0
	for _, call := range s.fleet.Cloud.AWS.Calls(emu.Everyone) {
		calls++
		if call.Error != "" && !strings.HasSuffix(call.Role, "/denied") {
			refused++
		}
	}
	const identities = eksClusters + gkeClusters + 3
	limit := identities * int(took/(10*time.Second))
	fmt.Printf("Cloud calls: %d in %.0f s, the denied role's included; faults refused %d STS refreshes\n", calls, took.Seconds(), refused)
	if calls > limit {
		return fmt.Errorf("more than %d cloud calls", limit)
	}
	return nil
}

// levels are the controller's, by metric. The next collection's goal follows the live heap.
type levels map[string]float64

var levelMetrics = []string{"go_goroutines", "process_open_fds", "go_memstats_next_gc_bytes"}

func (s *soak) levelsAtRest(ctx context.Context) (levels, error) {
	if err := pause(ctx, quiet); err != nil {
		return nil, err
	}
	text, err := s.argo.Controller.Metrics(ctx)
	found := levels{}
	for _, name := range levelMetrics {
		match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindStringSubmatch(text)
		if match == nil {
			return nil, errors.Join(err, errors.New("the controller does not report "+name))
		}
		found[name], _ = strconv.ParseFloat(match[1], 64)
	}
	return found, nil
}

func judgeLevels(before, after levels) (err error) {
	for _, name := range levelMetrics {
		fmt.Printf("%s: %.0f before, %.0f after\n", name, before[name], after[name])
		if after[name] > 1.25*before[name] {
			err = errors.Join(err, fmt.Errorf("%s is more than a quarter above its level", name))
		}
	}
	return err
}
