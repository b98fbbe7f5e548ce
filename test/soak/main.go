// Command soak keeps apps syncing while the clouds, Redis, the gateway and the controller fail in
// turn. It exits with 1 if a promise is broken. docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// quiet lets idle connections time out before the levels are read.
const quiet = 40 * time.Second

func main() {
	length := flag.Duration("for", 8*time.Minute, "how long the faults go on")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	s := &soak{}
	err := errors.Join(s.run(ctx, *length), s.stop())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

func (s *soak) run(ctx context.Context, length time.Duration) error {
	if err := s.start(ctx); err != nil {
		return err
	}
	began := time.Now()
	// The controller is killed first, so that one process goes through all that follows.
	if err := s.whileSyncing(ctx, func() error { return s.inflict(ctx, fault{"the controller is killed", s.killController}) }); err != nil {
		return err
	}
	before, err := s.levelsAtRest(ctx)
	if err != nil {
		return err
	}
	faults, faultsBegan := s.faults(), time.Now()
	err = s.whileSyncing(ctx, func() (err error) {
		for i := 0; err == nil && time.Since(faultsBegan) < length; i++ {
			err = s.inflict(ctx, faults[i%len(faults)])
		}
		return err
	})
	if err != nil {
		return err
	}
	after, err := s.levelsAtRest(ctx)
	if err != nil {
		return err
	}
	fmt.Println()
	return errors.Join(s.judgeSyncs(), s.judgeStatuses(), s.judgeCloudCalls(time.Since(began)), judgeLevels(before, after))
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
