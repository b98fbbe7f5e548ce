// Command argocd is Argo CD's multi-call binary with our additions. It acts as the component that
// it is called as, or that ARGOCD_BINARY_NAME names, and otherwise as the CLI.
//
// The runtime keeps the defaults of the Go release that stock is built with, so that servers and
// certificates which stock accepts keep working.
//
//go:debug default=go1.24
package main

import (
	"cmp"
	"os"
	"path/filepath"

	controller "github.com/argoproj/argo-cd/v2/cmd/argocd-application-controller/commands"
	appsets "github.com/argoproj/argo-cd/v2/cmd/argocd-applicationset-controller/commands"
	plugins "github.com/argoproj/argo-cd/v2/cmd/argocd-cmp-server/commands"
	commits "github.com/argoproj/argo-cd/v2/cmd/argocd-commit-server/commands"
	dex "github.com/argoproj/argo-cd/v2/cmd/argocd-dex/commands"
	askpass "github.com/argoproj/argo-cd/v2/cmd/argocd-git-ask-pass/commands"
	helper "github.com/argoproj/argo-cd/v2/cmd/argocd-k8s-auth/commands"
	notifications "github.com/argoproj/argo-cd/v2/cmd/argocd-notification/commands"
	repos "github.com/argoproj/argo-cd/v2/cmd/argocd-repo-server/commands"
	server "github.com/argoproj/argo-cd/v2/cmd/argocd-server/commands"
	cmdutil "github.com/argoproj/argo-cd/v2/cmd/util"
	"github.com/spf13/cobra"

	"github.com/argocd-keyless/argocd-keyless/cmd/cli"
)

type component struct {
	newCommand func() *cobra.Command
	// quiet components do not log how many CPUs they use, since someone reads their output.
	quiet bool
}

var components = map[string]component{
	"argocd-application-controller":    {newCommand: controller.NewCommand},
	"argocd-applicationset-controller": {newCommand: appsets.NewCommand},
	"argocd-cmp-server":                {newCommand: plugins.NewCommand, quiet: true},
	"argocd-commit-server":             {newCommand: commits.NewCommand},
	"argocd-dex":                       {newCommand: dex.NewCommand},
	"argocd-git-ask-pass":              {newCommand: askpass.NewCommand, quiet: true},
	"argocd-k8s-auth":                  {newCommand: helper.NewCommand, quiet: true},
	"argocd-notifications":             {newCommand: notifications.NewCommand},
	"argocd-repo-server":               {newCommand: repos.NewCommand},
	"argocd-server":                    {newCommand: server.NewCommand},
}

func main() {
	called, found := components[cmp.Or(os.Getenv("ARGOCD_BINARY_NAME"), filepath.Base(os.Args[0]))]
	if !found {
		called = component{newCommand: cli.NewCommand, quiet: true}
	}
	root := called.newCommand()
	cmdutil.SetAutoMaxProcs(called.quiet)
	if root.Execute() != nil {
		os.Exit(1)
	}
}
