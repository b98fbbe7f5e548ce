//go:build !unix

package probe

import "os/exec"

func killWithChildren(*exec.Cmd) {}
