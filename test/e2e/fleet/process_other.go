//go:build !linux

package fleet

import "syscall"

// childAttributes gives a child its own process group. Only Linux can also tie it to our life.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}
