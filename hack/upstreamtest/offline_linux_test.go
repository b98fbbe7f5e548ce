package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// TestMain lets the test binary be both the wrapper and the program inside it.
func TestMain(m *testing.M) {
	switch {
	case len(os.Args) > 2 && os.Args[1] == offlineArgument:
		os.Exit(runOffline(os.Args[2:]))
	case os.Getenv(insideVariable) != "":
		interfaces, _ := net.Interfaces()
		for _, i := range interfaces {
			if i.Flags&net.FlagUp != 0 {
				fmt.Println(i.Name)
			}
		}
		os.Exit(3)
	}
	m.Run()
}

func TestTestsSeeLoopbackAlone(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	output, err := exec.Command(self, offlineArgument, self).CombinedOutput()
	if strings.Contains(string(output), "running offline:") {
		t.Skipf("this machine allows no network namespace: %s", output)
	}
	require.Equal(t, "lo\n", string(output))
	require.EqualError(t, err, "exit status 3")
}
