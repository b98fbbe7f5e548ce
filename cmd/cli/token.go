package cli

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientauthv1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"

	"github.com/argocd-keyless/argocd-keyless/pkg/keyless"
)

func newTokenCommand() *cobra.Command {
	var server, encodedAuth string
	command := &cobra.Command{
		Use:   "token",
		Short: "Print a token for kubectl, from this machine's cloud identity",
		Long:  "This is the exec plugin that the output of 'argocd admin cluster kubeconfig' calls for a cluster with a native credential.",
		Args:  cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			var auth keyless.Auth
			if err := json.Unmarshal([]byte(encodedAuth), &auth); err != nil {
				return fmt.Errorf(`--auth must be JSON such as {"gcpAuthConfig":{}}: %w`, err)
			}
			credential, err := keyless.Default().Credential(server, auth)
			if err != nil {
				return err
			}
			token, err := credential.Token(c.Context())
			if err != nil {
				return err
			}
			return json.NewEncoder(c.OutOrStdout()).Encode(clientauthv1.ExecCredential{
				TypeMeta: metav1.TypeMeta{APIVersion: clientauthv1.SchemeGroupVersion.String(), Kind: "ExecCredential"},
				Status:   &clientauthv1.ExecCredentialStatus{Token: string(token.Value), ExpirationTimestamp: &metav1.Time{Time: token.Expiry}},
			})
		},
	}
	command.Flags().StringVar(&server, "cluster-server", "", "URL of the cluster")
	command.Flags().StringVar(&encodedAuth, "auth", "", "The cluster's native credential, as JSON")
	command.MarkFlagsRequiredTogether("cluster-server", "auth")
	return command
}
