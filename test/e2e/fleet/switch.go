package fleet

import (
	"context"
	"os"
)

// SwitchBinary restarts the installation's processes from another argocd, as changing the image
// does. The hub's objects and Redis stay as they are.
func (a *ArgoCD) SwitchBinary(ctx context.Context, binary string) error {
	binary, err := a.fleet.argoCDBinary(binary)
	if err != nil {
		return err
	}
	if err := os.Remove(a.CLIPath); err != nil {
		return err
	}
	if err := os.Symlink(binary, a.CLIPath); err != nil {
		return err
	}
	var restarts []func(context.Context) error
	for _, process := range a.Processes() {
		restarts = append(restarts, process.Restart)
	}
	return Parallel(ctx, restarts...)
}
