package entry

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/keyless"
)

// Guard enforces an access policy.
type Guard interface {
	// Check returns a *diagnosis.Error unless the use is allowed now.
	Check(Use) error
	// Wrap returns a transport that works only while the use stays allowed. It does no I/O.
	Wrap(Use, http.RoundTripper) http.RoundTripper
}

var processGuard atomic.Pointer[Guard]

// SetGuard subjects every entry of this process to the guard. It is global because Argo CD builds a
// config from the entry alone. Without one, or with nil, a project's clusters may use no additions.
func SetGuard(guard Guard) {
	if guard == nil {
		processGuard.Store(nil)
		keyless.SetGate(nil)
		return
	}
	processGuard.Store(&guard)
	keyless.SetGate(func(ticket string) (transport.WrapperFunc, error) {
		var use Use
		err := json.Unmarshal([]byte(ticket), &use)
		return func(next http.RoundTripper) http.RoundTripper { return guard.Wrap(use, next) }, err
	})
}

// Check returns a *diagnosis.Error unless this process's Guard allows the use.
func (u Use) Check() error {
	if guard := processGuard.Load(); guard != nil {
		return (*guard).Check(u)
	}
	if additions := u.Additions(); u.Project != "" && len(additions) > 0 {
		return diagnosis.New(diagnosis.Config, diagnosis.PolicyDenied, "a cluster of project %q may not use %s", u.Project, strings.Join(additions, ", ")).
			WithFix("Whoever edits such a cluster could send the hub's cloud identity to a server of their own. Have an admin register it with no project.")
	}
	return nil
}

// keepChecking makes the clients of a config stop when the policy stops allowing the use.
func (u Use) keepChecking(config *rest.Config) error {
	guard := processGuard.Load()
	if guard == nil {
		return nil
	}
	ticket, err := json.Marshal(u)
	if err == nil && !keyless.SetTicket(config, string(ticket)) {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return (*guard).Wrap(u, next) })
	}
	return err
}

// IsRefusal reports whether err comes from the access policy.
func IsRefusal(err error) bool {
	d := diagnosis.From(err)
	return d != nil && (d.Reason == diagnosis.PolicyDenied || d.Reason == diagnosis.PolicyInvalid)
}
