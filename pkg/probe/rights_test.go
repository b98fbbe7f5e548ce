package probe_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/probe"
)

func forbid(user string) http.HandlerFunc {
	return answer(403, fmt.Sprintf(`{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 403, "message": "User \"%s\" cannot do that"}`, user))
}

// withPods adds the discovery of a cluster whose only kind is Pod.
func withPods(overrides map[string]http.HandlerFunc) map[string]http.HandlerFunc {
	overrides["api"] = answer(200, `{"kind": "APIVersions", "versions": ["v1"]}`)
	overrides["apis"] = answer(200, `{"kind": "APIGroupList"}`)
	overrides["v1"] = answer(200, `{"kind": "APIResourceList", "groupVersion": "v1",
		"resources": [{"name": "pods", "kind": "Pod", "namespaced": true, "verbs": ["list", "watch"]}]}`)
	return overrides
}

func failsWithin(t *testing.T, prober *probe.Prober, probes int) *diagnosis.Error {
	for range probes {
		if failure := prober.Probe(t.Context()).Failure; failure != nil {
			return failure
		}
	}
	require.FailNow(t, "the cluster is still Successful")
	return nil
}

func TestRightsThatACloudAuthorizerCannotListAndThenTakesAway(t *testing.T) {
	var revoked atomic.Bool
	config, _ := serve(t, withPods(map[string]http.HandlerFunc{
		"selfsubjectrulesreviews": answer(201, `{"status": {"incomplete": true}}`),
		"selfsubjectaccessreviews": func(w http.ResponseWriter, r *http.Request) {
			question, _ := io.ReadAll(r.Body)
			_, _ = fmt.Fprintf(w, `{"status": {"allowed": %t}}`, strings.Contains(string(question), "pods") && !revoked.Load())
		},
	}))
	prober := probe.New(targetOf(config))
	defer prober.Close()
	require.Nil(t, prober.Probe(t.Context()).Failure)

	revoked.Store(true)
	assert.ErrorContains(t, failsWithin(t, prober, 3), "deployer may not list pods cluster-wide")
}

func TestACostlyRefusalIsNotWorkedOutAgainUntilSomethingChanges(t *testing.T) {
	var granted atomic.Bool
	var kinds []string
	for i := range 100 {
		kinds = append(kinds, fmt.Sprintf(`{"name": "things%d", "kind": "Thing%[1]d", "verbs": ["list", "watch"]}`, i))
	}
	answers := withPods(map[string]http.HandlerFunc{
		"selfsubjectrulesreviews": answer(201, `{"status": {"incomplete": true}}`),
		"selfsubjectaccessreviews": func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(w, `{"status": {"allowed": %t}}`, granted.Load())
		},
	})
	answers["v1"] = answer(200, `{"kind": "APIResourceList", "groupVersion": "v1", "resources": [`+strings.Join(kinds, ",")+`]}`)
	config, requests := serve(t, answers)
	target := targetOf(config)
	target.Needs.RespectRBAC = true
	prober := probe.New(target)
	defer prober.Close()
	first := prober.Probe(t.Context()).Failure
	require.ErrorContains(t, first, "may list and watch nothing")
	require.Greater(t, requests.Swap(0), int64(100))

	assert.Equal(t, first, prober.Probe(t.Context()).Failure)
	assert.EqualValues(t, 4, requests.Load())
	granted.Store(true)
	assert.Nil(t, prober.Probe(t.Context()).Failure)
}

func TestRightsThatMayNotBeReviewedAreTried(t *testing.T) {
	var revoked atomic.Bool
	config, _ := serve(t, withPods(map[string]http.HandlerFunc{
		"selfsubjectaccessreviews": forbid("deployer"),
		"pods": func(w http.ResponseWriter, r *http.Request) {
			if revoked.Load() || r.RequestURI != "/api/v1/namespaces/shop/pods?limit=1" {
				forbid("deployer")(w, r)
			} else {
				answer(200, `{"kind": "PodList"}`)(w, r)
			}
		},
	}))
	target := targetOf(config)
	assert.Equal(t, diagnosis.Forbidden, probe.Once(t.Context(), target).Reason())

	target.Needs.Namespaces = []string{"shop"}
	prober := probe.New(target)
	defer prober.Close()
	report := prober.Probe(t.Context())
	require.Nil(t, report.Failure)
	require.Len(t, report.Warnings, 1)
	assert.Equal(t, diagnosis.RightsUnknown, report.Warnings[0].Reason)

	revoked.Store(true)
	assert.ErrorContains(t, failsWithin(t, prober, 3), "deployer may not list pods in namespace shop")
}

func TestAnIdentityThatMayOnlySeeTheVersionIsFailed(t *testing.T) {
	refused := forbid("deployer")
	config, _ := serve(t, map[string]http.HandlerFunc{"selfsubjectreviews": refused, "selfsubjectaccessreviews": refused, "api": refused, "apis": refused})
	assert.Equal(t, diagnosis.Forbidden, probe.Once(t.Context(), targetOf(config)).Reason())
}

func TestARefusalByGKEsDNSEndpointNamesThePermission(t *testing.T) {
	refusal := &apierrors.StatusError{ErrStatus: metav1.Status{Code: http.StatusForbidden}}
	failure := probe.Explain(refusal, &rest.Config{Host: "https://gke-1.us-east1.gke.goog"})
	assert.Equal(t, diagnosis.Forbidden, failure.Reason)
	assert.Contains(t, failure.Fix, "container.clusters.connect")
}
