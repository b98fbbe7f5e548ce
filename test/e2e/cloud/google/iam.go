package google

import (
	"fmt"
	"slices"
	"strings"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/emu"
)

// binding lets a member get tokens for a service account.
type binding struct{ member, account string }

// Email returns the email of a service account in a project.
func Email(project, name string) string { return name + "@" + project + ".iam.gserviceaccount.com" }

// UniqueID returns the number by which GKE knows an account whose token lacks the email scope.
func UniqueID(email string) string { return fmt.Sprintf("1%020d", emu.Digest(email)) }

// ProjectNumber returns the number of a project. A number stands for itself.
func ProjectNumber(project string) string {
	if strings.Trim(project, "0123456789") == "" {
		return project
	}
	return fmt.Sprintf("1%011d", emu.Digest(project)%1e11)
}

// AddServiceAccount creates an account, if it does not exist.
func (e *Emulator) AddServiceAccount(email string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.accounts[email] = true
}

// AllowImpersonation lets a member get tokens for an account, which it creates if need be. It stands
// for both Token Creator and Workload Identity User. The member is an email or a federated principal.
func (e *Emulator) AllowImpersonation(member, email string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.accounts[email], e.bindings[binding{member, email}] = true, true
}

// DenyImpersonation undoes AllowImpersonation. Tokens already issued stay valid.
func (e *Emulator) DenyImpersonation(member, email string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.bindings, binding{member, email})
}

// SetGroups sets the groups that GKE reports for an identity.
func (e *Emulator) SetGroups(identity string, groups ...string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.groups[identity] = slices.Clone(groups)
}

func (e *Emulator) isAccount(identity string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.accounts[identity]
}

// mayImpersonate reports whether each identity in the chain may get tokens for the next.
func (e *Emulator) mayImpersonate(chain ...string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	for i := 1; i < len(chain); i++ {
		if !e.bindings[binding{chain[i-1], chain[i]}] {
			return false
		}
	}
	return true
}
