//go:build !linux

package main

import (
	"fmt"
	"os"
)

func runOffline([]string) int {
	fmt.Fprintln(os.Stderr, "upstreamtest: upstream's tests dial real hosts, and are kept offline by a network namespace. Run them on Linux.")
	return 1
}
