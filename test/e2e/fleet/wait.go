package fleet

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// The limits are generous because they matter only on failure, and CI machines are overloaded.
const (
	startTimeout = 5 * time.Minute
	waitTimeout  = 2 * time.Minute

	firstPollInterval = 25 * time.Millisecond
	maxPollInterval   = 400 * time.Millisecond
)

// Wait repeats check until it returns nil, for two minutes at most. On failure it reports check's
// last error, which should describe the state seen.
func Wait(ctx context.Context, what string, check func(context.Context) error) error {
	return poll(ctx, waitTimeout, what, check)
}

func poll(ctx context.Context, limit time.Duration, what string, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %s", limit))
	defer cancel()
	var last error
	for interval := firstPollInterval; ; interval = min(2*interval, maxPollInterval) {
		err := check(ctx)
		if err == nil {
			return nil
		}
		// A check cut short by the deadline says less than the one before it.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w; last seen: %w", what, context.Cause(ctx), last)
		case <-time.After(interval):
		}
	}
}

// Parallel runs the tasks at once and waits for all. The first failure cancels the others and is
// returned.
func Parallel(ctx context.Context, tasks ...func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		running sync.WaitGroup
		once    sync.Once
		first   error
	)
	for _, task := range tasks {
		running.Go(func() {
			if err := task(ctx); err != nil {
				once.Do(func() { first = err })
				cancel()
			}
		})
	}
	running.Wait()
	return first
}

var errStopped = errors.New("the fleet has stopped")
