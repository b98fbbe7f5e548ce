// Command demo starts a local fleet and walks through what argocd-keyless does. `make demo` builds
// and runs it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"
)

func main() {
	exit := flag.Bool("exit", false, "stop the fleet once the result is shown, instead of at Ctrl-C")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := untilStopped()
	err := run(ctx, *exit)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, exit bool) (err error) {
	d := &demo{}
	defer func() { err = errors.Join(err, d.stop()) }()

	started := time.Now()
	for i, s := range steps {
		fmt.Printf("\n[%d/%d] %s\n", i+1, len(steps), s.title)
		if err := s.run(ctx, d); ctx.Err() != nil {
			return errors.New("interrupted")
		} else if err != nil {
			return fmt.Errorf("%s: %w%s", s.title, err, d.logTails())
		}
	}
	fmt.Printf("\nAll steps passed in %s.\n", time.Since(started).Round(time.Second))
	if exit {
		return nil
	}
	if err := d.printHints(); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}
