package probe

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
)

// maxNamed is how many missing rights a failure names.
const maxNamed = 3

var everything = schema.GroupResource{Group: "*", Resource: "*"}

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
	schema.GroupResource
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
}

func (a *audit) run(ctx context.Context) error {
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
		a.witnesses = append(a.witnesses, func(ctx context.Context, c *client) (bool, error) { return c.may(ctx, r) })
	}
	a.granted++
	return true, nil
}

func (a *audit) checkScope(ctx context.Context, scope string) error {
	status, err := a.rules(ctx, scope)
	if err != nil {
		return err
	}
	covered := func(verb string, resource schema.GroupResource) bool {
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
	if err := a.discover(ctx); err != nil {
		return err
	}
	allowed := func(r right) (bool, error) {
		if known := covered(r.verb, r.GroupResource); known || !status.Incomplete {
			return known, nil
		}
		return a.may(ctx, r)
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
		r := right{verb, scope, k.GroupResource}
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

func covers(rule authorizationv1.ResourceRule, verb string, resource schema.GroupResource) bool {
	has := func(values []string, value string) bool {
		return slices.Contains(values, "*") || slices.Contains(values, value)
	}
	return len(rule.ResourceNames) == 0 && has(rule.Verbs, verb) && has(rule.APIGroups, resource.Group) && has(rule.Resources, resource.Resource)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func (a *audit) discover(ctx context.Context) error {
	if a.kinds != nil {
		return nil
	}
	// The discovery client takes no context, and older servers make it ask once for each group.
	ctx, cancel := context.WithTimeout(ctx, 4*a.timeout)
	defer cancel()
	finder, err := discovery.NewDiscoveryClientForConfigAndClient(&rest.Config{Host: a.base, WarningHandler: rest.NoWarnings{}, QPS: -1}, &http.Client{
		Transport:     roundTripper(func(req *http.Request) (*http.Response, error) { return a.RoundTrip(req.WithContext(ctx)) }),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})
	if err != nil {
		return err
	}
	// Like the cache, go on without a group whose own server is down.
	lists, err := finder.ServerPreferredResources()
	if len(lists) == 0 && err != nil {
		return err
	}
	a.kinds = []kind{}
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "watch"}}, lists) {
		groupVersion, _ := schema.ParseGroupVersion(list.GroupVersion)
		for _, resource := range list.APIResources {
			if a.needs.Excluded == nil || !a.needs.Excluded(groupVersion.Group, resource.Kind) {
				a.kinds = append(a.kinds, kind{groupVersion.WithResource(resource.Name).GroupResource(), resource.Namespaced})
			}
		}
	}
	slices.SortFunc(a.kinds, func(a, b kind) int { return strings.Compare(a.Group+" "+a.Resource, b.Group+" "+b.Resource) })
	return nil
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
			named[i] = fmt.Sprintf("%s %s %s", r.verb, r.GroupResource, where)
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
