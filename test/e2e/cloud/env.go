package cloud

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Env is the environment of a pod with no cloud identity. All its traffic goes to the proxy, it
// trusts the test CA alone, and every metadata address is on loopback. Append a pod's identity,
// such as AWS.IRSA returns: later entries win. It leaves PATH out and sets an empty HOME.
func (c *Cloud) Env() []string { return slices.Clone(c.env) }

func (c *Cloud) prepareEnv(dir string) error {
	roots, certDir, home := filepath.Join(dir, "roots.pem"), filepath.Join(dir, "no-certs"), filepath.Join(dir, "home")
	for _, empty := range []string{certDir, home} {
		if err := os.MkdirAll(empty, 0o700); err != nil {
			return err
		}
	}
	if err := os.WriteFile(roots, c.CAPEM(), 0o600); err != nil {
		return err
	}
	// An empty SSL_CERT_DIR value would select the system's directories.
	c.env = []string{"HOME=" + home, "SSL_CERT_FILE=" + roots, "SSL_CERT_DIR=" + certDir, "NO_PROXY=", "no_proxy="}
	for _, name := range []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"} {
		c.env = append(c.env, name+"="+c.ProxyURL())
	}
	for _, noIdentity := range []func() ([]string, error){c.AWS.NoIdentity, c.Google.NoIdentity, c.Azure.NoIdentity} {
		env, err := noIdentity()
		if err != nil {
			return err
		}
		c.env = append(c.env, env...)
	}
	return nil
}

// ScrubProcess replaces this process's environment with PATH, TMPDIR and env, normally Cloud.Env,
// which supplies the empty HOME. Call it from TestMain: Go reads the proxy settings and the system
// roots once per process. It panics on a malformed entry.
func ScrubProcess(env []string) {
	// Without a HOME, some SDKs look up the user's real one.
	minimal := []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + os.TempDir(), "HOME=" + os.DevNull}
	os.Clearenv()
	for _, entry := range append(minimal, env...) {
		name, value, _ := strings.Cut(entry, "=")
		if err := os.Setenv(name, value); err != nil {
			panic(fmt.Sprintf("setting %q: %v", name, err))
		}
	}
}

// Setenv gives this process a pod's environment for the length of a test.
func Setenv(t interface{ Setenv(name, value string) }, env []string) {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
}

// Getenv returns the last value of a variable in env, for example the path of a token file.
func Getenv(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
