package emu

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"
)

// Engine is the emulator's side of Controls. It also owns the emulator's files and listeners.
type Engine struct {
	*Controls
	dir string
}

// NewEngine returns an engine that keeps its files in dir, which must exist.
func NewEngine(dir string) *Engine {
	return &Engine{dir: dir, Controls: &Controls{
		faults:        map[string]*Fault{},
		faultsChanged: make(chan struct{}),
		lifetimes:     map[string]time.Duration{},
		revocations:   map[string]int{},
		podTokens:     map[string]bool{},
	}}
}

// Inject returns the fault with which to answer a call, or nil. It sits out a Hang.
func (e *Engine) Inject(ctx context.Context, action string, identities ...string) *Fault {
	for {
		fault, changed := e.takeFault(action, identities)
		if fault == nil || fault.Kind != Hang {
			return fault
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return &Fault{Kind: Unavailable}
		}
	}
}

func (e *Engine) takeFault(action string, identities []string) (*Fault, <-chan struct{}) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, identity := range append(nonEmpty(identities), Everyone) {
		fault := e.faults[identity]
		if fault == nil || (fault.Action != "" && fault.Action != action) {
			continue
		}
		taken := *fault
		if fault.Times > 0 {
			if fault.Times--; fault.Times == 0 {
				delete(e.faults, identity)
			}
		}
		return &taken, e.faultsChanged
	}
	return nil, nil
}

func nonEmpty(values []string) []string {
	var kept []string
	for _, value := range values {
		if value != "" {
			kept = append(kept, value)
		}
	}
	return kept
}

// Grant is the validity of one short-lived credential.
type Grant struct {
	Identity    string
	Expires     time.Time
	revocations int
}

// Expired reports whether the credential's time is up.
func (g Grant) Expired() bool { return !time.Now().Before(g.Expires) }

// SecondsLeft is the value of an expires_in field.
func (g Grant) SecondsLeft() int { return int(time.Until(g.Expires).Round(time.Second).Seconds()) }

// Lifetime returns the lifetime set for the identity, or else the usual one.
func (e *Engine) Lifetime(identity string, usual time.Duration) time.Duration {
	e.mu.Lock()
	defer e.mu.Unlock()
	return cmp.Or(e.lifetimes[identity], e.lifetimes[Everyone], usual)
}

// Grant starts a credential's life.
func (e *Engine) Grant(identity string, usual time.Duration) Grant {
	return Grant{Identity: identity, Expires: time.Now().Add(e.Lifetime(identity, usual)), revocations: e.revocationsOf(identity)}
}

// Revoked reports whether Revoke has covered the identity since the grant.
func (e *Engine) Revoked(g Grant) bool { return e.revocationsOf(g.Identity) != g.revocations }

func (e *Engine) revocationsOf(identity string) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.revocations[identity] + e.revocations[Everyone]
}

// NewSecret returns a random secret that Secrets will list.
func (e *Engine) NewSecret(prefix string) string {
	return e.KeepSecret(prefix + rand.Text() + rand.Text())
}

// KeepSecret adds a secret to Secrets and returns it.
func (e *Engine) KeepSecret(secret string) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.secrets = append(e.secrets, secret)
	return secret
}

// WriteFile stores content in a new private file and returns its path.
func (e *Engine) WriteFile(pattern string, content []byte) (string, error) {
	file, err := os.CreateTemp(e.dir, pattern)
	if err != nil {
		return "", fmt.Errorf("creating a credential file: %w", err)
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		return "", fmt.Errorf("writing a credential file: %w", err)
	}
	return file.Name(), nil
}

// Listen serves plain HTTP on a new loopback port until Close, and returns host:port.
func (e *Engine) Listen(handler http.Handler) (string, error) {
	server, addr, err := ServeLoopback(handler)
	if err != nil {
		return "", err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.servers = append(e.servers, server)
	return addr, nil
}

// Close stops everything that Listen started.
func (e *Engine) Close() error {
	e.mu.Lock()
	servers := e.servers
	e.servers = nil
	e.mu.Unlock()
	var errs []error
	for _, server := range servers {
		errs = append(errs, server.Close())
	}
	return errors.Join(errs...)
}
