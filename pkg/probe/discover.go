package probe

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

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
				a.kinds = append(a.kinds, kind{groupVersion.WithResource(resource.Name), resource.Namespaced})
			}
		}
	}
	slices.SortFunc(a.kinds, func(a, b kind) int { return strings.Compare(a.Group+" "+a.Resource, b.Group+" "+b.Resource) })
	return nil
}
