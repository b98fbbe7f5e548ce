package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// untilStopped ends at Ctrl-C, and when the terminal or the pipe that reads the output is closed.
func untilStopped() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	go func() {
		// The emulators' sockets raise SIGPIPE too.
		for range brokenPipes {
			output := []unix.PollFd{{Fd: int32(syscall.Stdout)}}
			if _, err := unix.Poll(output, 0); err == nil && output[0].Revents != 0 {
				stop()
			}
		}
	}()
	return ctx, stop
}
