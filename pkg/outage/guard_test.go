package outage_test

import (
	"cmp"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/outage"
)

func TestGuardBelievesOnlyTheClustersNotFound(t *testing.T) {
	for name, test := range map[string]struct {
		answer script
		reason diagnosis.Reason
	}{
		"a Status":                  {always(404, status(404)), ""},
		"a Status in protobuf":      {always(404, "k8s\x00\n"), ""},
		"a path that is not served": {always(404, "404 page not found", "Audit-Id", "1"), ""},
		"a proxy's own error page":  {only("/web", always(404, "<html>private</html>")), ""},
		"a proxy with no route":     {always(404, "<html>private</html>"), diagnosis.NotKubernetes},
		"a proxy with a front page": {func(req *http.Request) *http.Response {
			return cmp.Or(only("/version", always(200, "<html>private</html>"))(req), reply(404, ""))
		}, diagnosis.NotKubernetes},
		"a lost agent":              {only("/web", always(404, "cannot find active connections")), diagnosis.GatewayAgentAway},
		"a lost agent, as a Status": {always(404, `{"kind": "Status", "message": "cannot connect to agent"}`), diagnosis.GatewayAgentAway},
	} {
		t.Run(name, func(t *testing.T) {
			config := (&cluster{script: test.answer}).config()
			outage.Guard(config)
			client, err := dynamic.NewForConfig(config)
			require.NoError(t, err)
			_, getErr := client.Resource(pods).Get(t.Context(), "web", metav1.GetOptions{})
			for _, err := range []error{getErr, client.Resource(pods).Delete(t.Context(), "web", metav1.DeleteOptions{})} {
				require.Equal(t, test.reason == "", apierrors.IsNotFound(err), "%v", err)
				if test.reason != "" {
					assert.Equal(t, test.reason, diagnosis.From(err).Reason)
					assert.NotContains(t, err.Error(), "private")
				}
			}
		})
	}
}
