package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

const insideVariable = "UPSTREAMTEST_OFFLINE"

// runOffline runs a command in a network namespace that has loopback alone, and returns its exit
// code. Upstream's tests dial real hosts and listen on fixed ports of every interface.
func runOffline(command []string) int {
	step := enterNamespace
	if os.Getenv(insideVariable) != "" {
		step = runInside
	}
	var exit *exec.ExitError
	if err := step(command); errors.As(err, &exit) {
		return exit.ExitCode()
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "upstreamtest: running offline:", err)
		return 1
	}
	return 0
}

func enterNamespace(command []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := attached(append([]string{self, offlineArgument}, command...), insideVariable+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("creating a network namespace: %w. Allow user namespaces, or run as root", err)
	}
	return cmd.Wait()
}

func runInside(command []string) error {
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("raising loopback: %w", err)
	}
	home, err := os.MkdirTemp("", "upstream")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(home) }()
	return attached(command, "HOME="+home, "TMPDIR="+home).Run()
}

func attached(command []string, env ...string) *exec.Cmd {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), env...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
