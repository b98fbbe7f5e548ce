package probe

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/yaml"
	clientauthv1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
)

const (
	maxPluginOutput = 1 << 20
	// pluginMargin keeps a credential from ending in the middle of a probe.
	pluginMargin = 10 * time.Second
)

var secretVariable = regexp.MustCompile(`(?i)^[^=]*(secret|token|password|key)[^=]*=`)

// pluginVersions are those for which client-go builds a client.
var pluginVersions = []string{"client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"}

// runsPlugin follows client-go, which skips the plugin of a config that has another credential.
func runsPlugin(config *rest.Config) bool {
	hasCertificate := (len(config.CertData) > 0 || config.CertFile != "") && (len(config.KeyData) > 0 || config.KeyFile != "")
	return config.ExecProvider != nil && !hasCertificate && config.BearerToken+config.BearerTokenFile+config.Username == ""
}

// plugin runs an exec credential plugin. client-go's runner cannot be cancelled, makes every user
// of a plugin wait for one that hangs, and sends its stderr to the pod's log.
type plugin struct {
	config *clientcmdapi.ExecConfig
	issued atomic.Pointer[issued]
}

type issued struct {
	token       string
	certificate *tls.Certificate
	expiry      time.Time
}

func (p *plugin) token() string {
	if p == nil || p.issued.Load() == nil {
		return ""
	}
	return p.issued.Load().token
}

// withCertificate presents the plugin's client certificate.
func (p *plugin) withCertificate(config *tls.Config) *tls.Config {
	if config == nil {
		config = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		if current := p.issued.Load(); current != nil && current.certificate != nil {
			return current.certificate, nil
		}
		return &tls.Certificate{}, nil
	}
	return config
}

func (p *plugin) forget() { p.issued.Store(nil) }

// credential runs the plugin unless its last answer still holds.
func (p *plugin) credential(ctx context.Context) (current *issued, fresh bool, err error) {
	if current = p.issued.Load(); current != nil && (current.expiry.IsZero() || time.Until(current.expiry) > pluginMargin) {
		return current, false, nil
	}
	output, err := p.run(ctx)
	if err != nil {
		return nil, false, err
	}
	if current, err = p.parse(output); err != nil {
		return nil, false, p.failed(err.Error()).WithFix("Make it print an ExecCredential of execProviderConfig.apiVersion, and nothing else, on stdout.")
	}
	p.issued.Store(current)
	return current, true, nil
}

func (p *plugin) run(ctx context.Context) ([]byte, error) {
	cmd := exec.CommandContext(ctx, p.config.Command, p.config.Args...)
	cmd.Env = os.Environ()
	for _, variable := range p.config.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	cmd.Env = append(cmd.Env, fmt.Sprintf(`KUBERNETES_EXEC_INFO={"kind":"ExecCredential","apiVersion":%q,"spec":{"interactive":false}}`, p.config.APIVersion))
	var stdout, stderr boundedBuffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	killWithChildren(cmd)

	err := cmd.Run()
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return stdout, nil
	case errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission):
		return nil, diagnosis.New(diagnosis.Credentials, diagnosis.ExecPluginMissing, "this pod has no executable %s", p.name()).
			WithFix("Install it in the images of argocd-server and the controller, or use a built-in cloud identity, which needs no plugin.")
	}
	problem := "failed (" + err.Error() + ")"
	if ctx.Err() != nil {
		problem = "did not finish in time"
	}
	if said := diagnosis.Scrub(string(stderr), p.secrets()...); said != "" {
		problem += ": " + said
	}
	return nil, p.failed(problem).WithFix("Run it in this pod with the entry's args and env, and correct what it reports.")
}

func (p *plugin) parse(output []byte) (*issued, error) {
	var answer clientauthv1.ExecCredential
	// client-go takes YAML as well as JSON.
	if yaml.NewYAMLOrJSONDecoder(bytes.NewReader(output), len(output)).Decode(&answer) != nil || answer.Status == nil || answer.Status.Token+answer.Status.ClientCertificateData == "" {
		return nil, errors.New("printed no credential")
	}
	if answer.APIVersion != p.config.APIVersion {
		return nil, errors.New("answered in another apiVersion than the entry's")
	}
	result := &issued{token: answer.Status.Token}
	if answer.Status.ExpirationTimestamp != nil {
		result.expiry = answer.Status.ExpirationTimestamp.Time
	}
	if answer.Status.ClientCertificateData != "" {
		pair, err := tls.X509KeyPair([]byte(answer.Status.ClientCertificateData), []byte(answer.Status.ClientKeyData))
		if err != nil {
			return nil, errors.New("printed a certificate and key that are no PEM pair")
		}
		result.certificate = &pair
	}
	return result, nil
}

func (p *plugin) failed(problem string) *diagnosis.Error {
	return diagnosis.New(diagnosis.Credentials, diagnosis.ExecPluginFailed, "the exec plugin %s %s", p.name(), problem)
}

// name leaves out the arguments that people put in the command by mistake.
func (p *plugin) name() string {
	program, _, _ := strings.Cut(strings.TrimSpace(p.config.Command), " ")
	return fmt.Sprintf("%q", filepath.Base(program))
}

// secrets is all that the API hides of a plugin, and the pod's own keys.
func (p *plugin) secrets() []string {
	var secrets []string
	for _, arg := range p.config.Args {
		if strings.HasPrefix(arg, "-") {
			_, arg, _ = strings.Cut(arg, "=")
		}
		secrets = append(secrets, arg)
	}
	for _, variable := range p.config.Env {
		secrets = append(secrets, variable.Value)
	}
	for _, variable := range os.Environ() {
		if name := secretVariable.FindString(variable); name != "" && !strings.HasSuffix(name, "_FILE=") {
			secrets = append(secrets, variable[len(name):])
		}
	}
	return secrets
}

type boundedBuffer []byte

func (b *boundedBuffer) Write(content []byte) (int, error) {
	*b = append(*b, content[:min(len(content), maxPluginOutput-len(*b))]...)
	return len(content), nil
}
