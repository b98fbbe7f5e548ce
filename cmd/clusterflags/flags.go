// Package clusterflags adds the native credentials to `cluster add` and `admin cluster
// generate-spec`. Upstream's commands call it, so it cannot import them.
package clusterflags

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/argocd-keyless/argocd-keyless/pkg/aws"
	"github.com/argocd-keyless/argocd-keyless/pkg/gcp"
	"github.com/argocd-keyless/argocd-keyless/pkg/keyless"
)

const (
	awsFlag = "aws-cluster-name"
	gcpFlag = "gcp-workload-identity"
)

// selectors maps the prefix of a provider's flags to the flag that turns the provider on.
var selectors = map[string]string{"aws-": awsFlag, "gcp-": gcpFlag}

// otherCredentials are upstream's flags that choose another way to authenticate.
var otherCredentials = []string{"exec-command", "bearer-token", "generate-bearer-token", "service-account", "in-cluster"}

type values struct {
	aws aws.Options
	gcp gcp.Config
}

type authKey struct{}

// Add gives a command the flags, and checks them before it runs.
func Add(command *cobra.Command) {
	var v values
	ours := pflag.NewFlagSet("", pflag.ContinueOnError)
	ours.StringVar(&v.aws.Region, "aws-region", "", "Region of the STS endpoint. By default that of the cluster's ARN or host, then Argo CD's own")
	ours.StringVar(&v.aws.ExternalID, "aws-external-id", "", "External ID to send when assuming --aws-role-arn")
	ours.StringVar(&v.aws.SessionName, "aws-session-name", "", `Name of the role session (default "argocd")`)
	ours.StringToStringVar(&v.aws.SessionTags, "aws-session-tags", nil, "Tags of the role session, as KEY=VALUE")
	ours.StringVar(&v.aws.SourceIdentity, "aws-source-identity", "", "Source identity of the role session")
	ours.StringArrayVar(&v.aws.RoleChain, "aws-role-chain", nil, "Role to assume before --aws-role-arn. Repeat it for several, in order")
	ours.Bool(gcpFlag, false, "Authenticate with Argo CD's Google identity. Nothing is created in the cluster, and no credential is stored")
	ours.StringVar(&v.gcp.ImpersonateServiceAccount, "gcp-impersonate-service-account", "", "Google service account to impersonate for this cluster")
	ours.StringSliceVar(&v.gcp.Delegates, "gcp-delegates", nil, "Google service accounts to pass through on the way to the impersonated one, in order")
	ours.StringSliceVar(&v.gcp.Scopes, "gcp-scopes", nil, "OAuth scopes, in place of cloud-platform and userinfo.email")
	command.Flags().AddFlagSet(ours)

	command.PreRunE = func(c *cobra.Command, _ []string) error {
		if err := checkCombination(c.Flags(), ours); err != nil {
			return err
		}
		auth := v.auth(c.Flags())
		c.SetContext(context.WithValue(c.Context(), authKey{}, auth))
		if len(auth.Additions()) == 0 {
			return nil
		}
		return auth.Validate("")
	}
}

func (v *values) auth(flags *pflag.FlagSet) keyless.Auth {
	var auth keyless.Auth
	if given(flags, awsFlag) {
		text := func(name string) string { return flags.Lookup(name).Value.String() }
		auth.AWS = &aws.Config{ClusterName: text(awsFlag), RoleARN: text("aws-role-arn"), Profile: text("aws-profile"), Options: v.aws}
	}
	if given(flags, gcpFlag) {
		auth.GCP = &v.gcp
	}
	return auth
}

// checkCombination stops a half-given credential, with which upstream would go on to create a
// cluster-admin ServiceAccount and store its token.
func checkCombination(flags, ours *pflag.FlagSet) (err error) {
	ours.VisitAll(func(flag *pflag.Flag) {
		if !given(flags, flag.Name) {
			return
		}
		prefix, _, _ := strings.Cut(flag.Name, "-")
		if selector := selectors[prefix+"-"]; !given(flags, selector) {
			err = fmt.Errorf("--%s needs --%s", flag.Name, selector)
		}
		if i := slices.IndexFunc(otherCredentials, func(name string) bool { return given(flags, name) }); i >= 0 {
			err = fmt.Errorf("--%s and --%s choose different credentials: give one of them", flag.Name, otherCredentials[i])
		}
	})
	return err
}

func given(flags *pflag.FlagSet, name string) bool {
	flag := flags.Lookup(name)
	return flag != nil && flag.Changed && flag.Value.String() != "" && flag.Value.String() != "false"
}

func authOf(c *cobra.Command) keyless.Auth {
	auth, _ := c.Context().Value(authKey{}).(keyless.Auth)
	return auth
}

// Native reports whether the flags ask for a native credential, which needs nothing in the cluster.
func Native(c *cobra.Command) bool {
	return authOf(c).Provider() != ""
}
