package fleet

import "syscall"

// childAttributes gives a child its own process group, and ends it even if we are killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
