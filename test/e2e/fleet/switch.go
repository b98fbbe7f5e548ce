package fleet

import (
	"context"
	"os"
	"strconv"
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

// StartServerOf starts one more argocd-server from another argocd, with a Redis database of its own.
// It returns that argocd's CLI, logged in to it.
func (a *ArgoCD) StartServerOf(ctx context.Context, binary string, database int) (*Process, CLI, error) {
	spec, address, err := a.tlsServerSpec()
	if err != nil {
		return nil, CLI{}, err
	}
	spec.Binary = binary
	spec.Args = append(spec.Args, "--insecure", "--redisdb="+strconv.Itoa(database))
	server, err := a.StartComponent(ctx, spec)
	cli := a.CLI().WithEnv("ARGOCD_SERVER=" + address)
	cli.binary = binary
	return server, cli, err
}
