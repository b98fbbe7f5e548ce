package clustersecret

import (
	"net/url"
	"slices"
	"strings"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/entry"
)

// checkCredentials judges the config as a whole.
func (r *reading) checkCredentials(server string) {
	inCluster := server == entry.InClusterServer
	r.checkTLS(server)
	r.checkProxy()
	unused := r.unusedFields(inCluster)
	for _, f := range r.faults {
		// A bad value that stock never looks at does not stop an entry there, so it must not here.
		if slices.ContainsFunc(unused, func(path string) bool { return within(f.path, path) }) {
			r.warn(diagnosis.IgnoredField, f.err)
		} else {
			r.refuse(f.err)
		}
	}
	switch {
	case r.config.hasCredential() || inCluster && r.stockReads:
	case r.lostCredential != nil:
		r.refuse(invalid("config has no credential: %s", r.lostCredential.Message).WithFix("%s", r.lostCredential.Fix))
	case r.unknownKeys > 0 && !r.stockReads:
		// Almost any text is YAML. Such a config must not pass for an empty one.
		r.refuse(invalid("config is not JSON, and read loosely it has unknown keys and no credential").WithFix("Compare it with the documented fields."))
	}
}

// unusedFields lists the fields whose values make no difference to whether the entry works.
func (r *reading) unusedFields(inCluster bool) []string {
	credentials := r.config.headerCredentials()
	if inCluster {
		used := []string{bearerTokenField, usernameField}
		return append(slices.DeleteFunc(credentials, func(name string) bool { return slices.Contains(used, name) }), tlsField)
	}
	var unused []string
	for _, name := range credentials[min(1, len(credentials)):] {
		// Two native credentials are a conflict, and so are a token and a password. Neither has a winner.
		if !strings.HasSuffix(name, nativeSuffix) && credentials[0] != bearerTokenField {
			unused = append(unused, name)
			r.warn(diagnosis.IgnoredField, invalid("%s is ignored, because %s takes precedence", name, credentials[0]).WithFix("Remove one of them."))
		}
	}
	if r.config.has(certField) {
		unused = append(unused, bearerTokenField, usernameField) // an API server tries the certificate first
	}
	if r.config.has(insecureField) {
		unused = append(unused, serverNameField)
	}
	return unused
}

// checkProxy comes before stock's own check, whose error quotes the URL with its password.
func (r *reading) checkProxy() {
	if !r.config.has(proxyField) {
		return
	}
	u, err := url.Parse(r.config.text(proxyField))
	// A /, ? or # in a password ends the host early, and the rest of it would be shown as a path.
	if err != nil || !slices.Contains([]string{"http", "https", "socks5"}, u.Scheme) || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		r.fault(proxyField, invalid("%s is not an http, https or socks5 URL", proxyField).
			WithFix("Use the form http://HOST:PORT, and percent-encode special characters in a password."))
	}
}

// adoptUserinfo moves a user and password from the server's URL, which everyone sees, into the
// config. On stock they take the Authorization header from any other credential, so they do here.
func (r *reading) adoptUserinfo(rawServer string) {
	user := Userinfo(rawServer)
	if user == nil {
		return
	}
	for _, name := range r.config.headerCredentials() {
		r.config.get(name).SetZero()
		r.warn(diagnosis.IgnoredField, invalid("%s is ignored, because the user in server takes precedence", name).WithFix("Remove one of them."))
	}
	password, _ := user.Password()
	r.config.setText(usernameField, user.Username())
	r.config.setText(passwordField, password)
	r.warn(diagnosis.NonStandardConfig, invalid("server holds a user or password; the cluster is known by the URL without them").
		WithFix("Move them to username and password in config."))
}
