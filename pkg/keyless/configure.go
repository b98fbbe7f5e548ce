package keyless

import (
	"encoding/json"
	"fmt"
	"net/http"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/transport"
)

// The credential is an auth provider, not a WrapTransport, because gitops-engine writes a config
// to a kubeconfig and reads it back. Those files are why the provider's settings hold no secret.
const (
	authProviderName = "argocd-keyless"
	serverSetting    = "server"
	authSetting      = "auth"
)

func init() {
	utilruntime.Must(rest.RegisterAuthProviderPlugin(authProviderName,
		func(_ string, settings map[string]string, _ rest.AuthProviderConfigPersister) (rest.AuthProvider, error) {
			c, err := credentialFromSettings(settings)
			if err != nil {
				return nil, err
			}
			gate, err := wrapperFor(settings[ticketSetting])
			return authProvider{transport.Wrappers(c.WrapTransport, gate)}, err
		}))
}

type authProvider struct{ wrap transport.WrapperFunc }

func (p authProvider) WrapTransport(next http.RoundTripper) http.RoundTripper { return p.wrap(next) }

func (authProvider) Login() error { return nil }

// Configure makes config authenticate with auth, in place of any token, password or exec plugin.
// The token is pinned to config.Host as it is now. Configure does no I/O.
func Configure(config *rest.Config, auth Auth) error {
	server := config.Host
	if u, _, err := rest.DefaultServerUrlFor(config); err == nil {
		server = u.String()
	}
	encoded, err := json.Marshal(auth)
	if err != nil {
		return err
	}
	if _, err := Default().credential(server, auth, string(encoded)); err != nil {
		return err
	}
	config.Username, config.Password, config.BearerToken, config.BearerTokenFile, config.ExecProvider = "", "", "", "", nil
	config.AuthProvider = &clientcmdapi.AuthProviderConfig{
		Name:   authProviderName,
		Config: map[string]string{serverSetting: server, authSetting: string(encoded)},
	}
	return nil
}

// CredentialOf returns the native credential of a config, or nil if Configure gave it none.
func CredentialOf(config *rest.Config) (*Credential, error) {
	if !isNative(config) {
		return nil, nil
	}
	return credentialFromSettings(config.AuthProvider.Config)
}

// AuthOf returns the Auth that Configure gave a config, or the zero Auth.
func AuthOf(config *rest.Config) (auth Auth) {
	if isNative(config) {
		_ = json.Unmarshal([]byte(config.AuthProvider.Config[authSetting]), &auth) // Configure wrote it
	}
	return auth
}

func isNative(config *rest.Config) bool {
	return config.AuthProvider != nil && config.AuthProvider.Name == authProviderName
}

func credentialFromSettings(settings map[string]string) (*Credential, error) {
	var auth Auth
	if err := json.Unmarshal([]byte(settings[authSetting]), &auth); err != nil {
		return nil, fmt.Errorf("reading the %s auth provider's settings: %w", authProviderName, err)
	}
	return Default().credential(settings[serverSetting], auth, settings[authSetting])
}

// Delegate replaces a config's native credential with an exec plugin, for programs such as kubectl
// that lack our auth provider. The plugin gets two more arguments: --cluster-server and --auth.
func Delegate(config *rest.Config, plugin clientcmdapi.ExecConfig) {
	if !isNative(config) {
		return
	}
	settings := config.AuthProvider.Config
	plugin.Args = append(plugin.Args, "--cluster-server="+settings[serverSetting], "--auth="+settings[authSetting])
	config.AuthProvider, config.ExecProvider = nil, &plugin
}
