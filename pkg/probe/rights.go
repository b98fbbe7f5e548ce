package probe

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
)

// maxNamed is how many missing rights a failure names.
const maxNamed = 3

var everything = schema.GroupVersionResource{Group: "*", Resource: "*"}

// Needs is what an entry's cache lists and watches. The zero value is everything.
type Needs struct {
	// Namespaces, if set, limit the entry. ClusterResources then adds the kinds that have no namespace.
	Namespaces       []string
	ClusterResources bool
	// Nothing is for a caller that keeps no cache.
	Nothing bool
	// RespectRBAC means that the cache skips what it may not list.
	RespectRBAC bool
	// Excluded, if set, tells which kinds are never watched.
	Excluded func(group, kind string) bool
}

// scopes are the namespaces to look at, with "" for the whole cluster.
func (n Needs) scopes() []string {
	if len(n.Namespaces) == 0 {
		return []string{""}
	}
	if n.ClusterResources {
		return append(slices.Clone(n.Namespaces), "")
	}
	return n.Namespaces
}

type kind struct {
	schema.GroupVersionResource
	namespaced bool
}

func (n Needs) watches(k kind, scope string) bool {
	return len(n.Namespaces) == 0 || k.namespaced == (scope != "")
}

// audit is one look at our rights. It asks as little as it can: most credentials may read
// everything, which takes two questions.
type audit struct {
	*client
	needs Needs
	kinds []kind

	granted int
	missing []right
	// witnesses are the questions whose answers the verdict rests on.
	witnesses []witness
	// denials ask again for the first right of each scope that was denied.
	denials []witness
	// asked counts the questions about single kinds.
	asked int
	// unreviewed is the refusal of a review. The verdict then rests on real lists.
	unreviewed error
}

func (a *audit) run(ctx context.Context) error {
	err := a.review(ctx)
	if !apierrors.IsForbidden(err) || refusedUser(err.Error()) == anonymousUser {
		return err
	}
	*a = audit{client: a.client, needs: a.needs, kinds: a.kinds, unreviewed: err}
	return a.tryLists(ctx)
}

func (a *audit) review(ctx context.Context) error {
	if all, err := a.mayReadEverything(ctx, ""); err != nil || all {
		return err
	}
	for _, scope := range a.needs.scopes() {
		if err := a.checkScope(ctx, scope); err != nil || len(a.missing) >= maxNamed {
			return err
		}
	}
	return nil
}

func (a *audit) mayReadEverything(ctx context.Context, scope string) (bool, error) {
	rights := []right{{"list", scope, everything}, {"watch", scope, everything}}
	for _, r := range rights {
		if allowed, err := a.may(ctx, r); err != nil || !allowed {
			return false, err
		}
	}
	for _, r := range rights {
		a.witnesses = append(a.witnesses, rightWitness((*client).may, r))
	}
	a.granted++
	return true, nil
}

func (a *audit) checkScope(ctx context.Context, scope string) error {
	status, err := a.rules(ctx, scope)
	if err != nil {
		return err
	}
	covered := func(verb string, resource schema.GroupVersionResource) bool {
		return slices.ContainsFunc(status.ResourceRules, func(rule authorizationv1.ResourceRule) bool { return covers(rule, verb, resource) })
	}
	wildcard := covered("list", everything) && covered("watch", everything)
	// A cloud's own authorizer grants rights that it cannot list.
	if !wildcard && status.Incomplete && scope != "" {
		if all, err := a.mayReadEverything(ctx, scope); err != nil || all {
			return err
		}
	}
	a.witnesses = append(a.witnesses, rulesWitness(scope, digest(status)))
	if wildcard {
		a.granted++
		return nil
	}
	may := a.witnessing((*client).may)
	return a.checkKinds(ctx, scope, func(r right) (bool, error) {
		if known := covered(r.verb, r.GroupVersionResource); known || !status.Incomplete {
			return known, nil
		}
		return may(ctx, r)
	})
}

func (a *audit) tryLists(ctx context.Context) error {
	for _, scope := range a.needs.scopes() {
		lists := a.witnessing((*client).lists)
		err := a.checkKinds(ctx, scope, func(r right) (bool, error) {
			if r.verb != "list" {
				return true, nil
			}
			allowed, err := lists(ctx, r)
			// One kind that is broken is for the cache to report.
			if apierrors.IsInternalError(err) || apierrors.IsServiceUnavailable(err) || apierrors.IsNotFound(err) {
				return true, nil
			}
			return allowed, err
		})
		if err != nil || len(a.missing) >= maxNamed {
			return err
		}
	}
	return nil
}

// witnessing keeps the first right that is granted and the first that is denied, since no rule shows their change.
func (a *audit) witnessing(ask question) func(context.Context, right) (bool, error) {
	kept, denied := false, false
	return func(ctx context.Context, r right) (bool, error) {
		allowed, err := ask(a.client, ctx, r)
		if allowed && !kept {
			a.witnesses, kept = append(a.witnesses, rightWitness(ask, r)), true
		}
		if a.asked++; !allowed && err == nil && !denied {
			a.denials, denied = append(a.denials, denialWitness(ask, r)), true
		}
		return allowed, err
	}
}

func (a *audit) checkKinds(ctx context.Context, scope string, allowed func(right) (bool, error)) error {
	if err := a.discover(ctx); err != nil {
		return err
	}
	for _, k := range a.kinds {
		if !a.needs.watches(k, scope) {
			continue
		}
		if err := a.checkKind(k, scope, allowed); err != nil || len(a.missing) >= maxNamed {
			return err
		}
	}
	return nil
}

func (a *audit) checkKind(k kind, scope string, allowed func(right) (bool, error)) error {
	for _, verb := range []string{"list", "watch"} {
		r := right{verb, scope, k.GroupVersionResource}
		ok, err := allowed(r)
		if err != nil {
			return err
		}
		if !ok {
			if verb == "watch" || !a.needs.RespectRBAC {
				a.missing = append(a.missing, r)
			}
			return nil
		}
	}
	a.granted++
	return nil
}

func covers(rule authorizationv1.ResourceRule, verb string, resource schema.GroupVersionResource) bool {
	has := func(values []string, value string) bool {
		return slices.Contains(values, "*") || slices.Contains(values, value)
	}
	return len(rule.ResourceNames) == 0 && has(rule.Verbs, verb) && has(rule.APIGroups, resource.Group) && has(rule.Resources, resource.Resource)
}

// verdict is nil if the identity has what the entry needs.
func (a *audit) verdict(identity string) *diagnosis.Error {
	const grant = "Bind it to a role with get, list and watch on all resources"
	switch {
	case len(a.missing) > 0:
		named := make([]string, len(a.missing))
		for i, r := range a.missing {
			where := "cluster-wide"
			if r.namespace != "" {
				where = "in namespace " + r.namespace
			}
			named[i] = fmt.Sprintf("%s %s %s", r.verb, r.GroupResource(), where)
		}
		if len(named) >= maxNamed {
			named = append(named, "and perhaps more")
		}
		return diagnosis.New(diagnosis.Authorization, diagnosis.Forbidden, "%s may not %s", identity, strings.Join(named, ", ")).
			WithFix("%s. To manage less, set the entry's namespaces, or resource.respectRBAC or resource.exclusions in argocd-cm.", grant)
	case a.granted == 0 && a.needs.RespectRBAC:
		return diagnosis.New(diagnosis.Authorization, diagnosis.Forbidden, "%s may list and watch nothing that this entry covers", identity).
			WithFix("%s that it is to manage.", grant)
	}
	return nil
}
