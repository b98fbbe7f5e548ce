package probe

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/gcp"
)

const anonymousUser = "system:anonymous"

var (
	userInRefusal = regexp.MustCompile(`User "([^"]+)" cannot`)
	gatewayPath   = regexp.MustCompile(`^/v1/projects/\d+/locations/[^/]+/(gkeMemberships|memberships)/[^/]+/?$`)
)

func explainAnswer(status metav1.Status, config *rest.Config) *diagnosis.Error {
	code, message, foreign := int(status.Code), status.Message, false
	var retryAfter time.Duration
	if status.Details != nil {
		retryAfter = min(time.Duration(status.Details.RetryAfterSeconds)*time.Second, maxRetryAfter)
		for _, c := range status.Details.Causes {
			// client-go puts a page itself into both messages. It says "unknown" of a body that is no
			// text, which includes a Status that its discovery has not decoded.
			if c.Type == metav1.CauseTypeUnexpectedServerResponse && c.Message != "unknown" {
				message, foreign = agentAway.FindString(c.Message+" "+message), true
			}
		}
	}
	answer := fmt.Sprintf("%s answered %d %s", hostOf(config), code, http.StatusText(code))
	if message != "" && message != http.StatusText(code) {
		answer += " (" + message + ")"
	}
	failed := func(stage diagnosis.Stage, reason diagnosis.Reason, fix string) *diagnosis.Error {
		failure := diagnosis.New(stage, reason, "%s", answer).WithFix("%s", fix+gatewayHint(config, reason))
		failure.RetryAfter = retryAfter
		return failure
	}
	throughGateway := gcp.IsGateway(config.Host)
	switch {
	case agentAway.MatchString(message):
		return failed(diagnosis.Network, diagnosis.GatewayAgentAway,
			"The gateway has lost the cluster's agent. Check the pods in its gke-connect namespace, and their way out to Google.")
	case code == http.StatusUnauthorized:
		return failed(diagnosis.Authentication, diagnosis.Unauthorized,
			"The credential is not this cluster's, or it was revoked. Replace it, or use a cloud identity, which needs no stored key.")
	case code == http.StatusForbidden && refusedUser(message) == anonymousUser:
		return anonymous()
	case code == http.StatusForbidden && throughGateway && refusedUser(message) == "":
		return failed(diagnosis.Authorization, diagnosis.Forbidden,
			"Give the Google account roles/gkehub.gatewayEditor in the fleet's project, and enable the Connect Gateway API there.")
	case code == http.StatusForbidden && gcp.UsesPublicRoots(config.Host) && refusedUser(message) == "":
		return failed(diagnosis.Authorization, diagnosis.Forbidden,
			"Give the Google account a role with container.clusters.connect, and allow external traffic to the DNS endpoint.")
	case code == http.StatusForbidden && foreign && message == "":
		return failed(diagnosis.Network, diagnosis.NotKubernetes,
			"That refusal is not an API server's. Check server, and that any firewall, proxy or load balancer before it admits the hub.")
	case code == http.StatusForbidden:
		return failed(diagnosis.Authorization, diagnosis.Forbidden, "Grant that right in the cluster's RBAC.")
	case code == http.StatusTooManyRequests && throughGateway:
		return failed(diagnosis.Network, diagnosis.Throttled,
			"All clusters of the fleet's project share one gateway quota. Raise it, or watch fewer kinds with resource.exclusions.")
	case code == http.StatusTooManyRequests:
		return failed(diagnosis.Network, diagnosis.Throttled, "We retry with backoff. If it lasts, check the API server's load and its flow schemas.")
	case code >= http.StatusInternalServerError:
		return failed(diagnosis.Network, diagnosis.ServerUnavailable, "Check the health of the API server, and of any load balancer or gateway before it.")
	}
	return failed(diagnosis.Network, diagnosis.NotKubernetes,
		"Check that server is the API server's address, with the path that a gateway before it needs, and that the gateway still has the cluster.")
}

func gatewayHint(config *rest.Config, reason diagnosis.Reason) string {
	if reason == diagnosis.Throttled || !gcp.IsGateway(config.Host) || gatewayPath.MatchString(serverURL(config).Path) {
		return ""
	}
	return " The documented URL is https://connectgateway.googleapis.com/v1/projects/PROJECT_NUMBER/locations/LOCATION/gkeMemberships/NAME."
}

// refusedUser returns whom the API server names in a 403.
func refusedUser(message string) string {
	if match := userInRefusal.FindStringSubmatch(strings.ReplaceAll(message, `\"`, `"`)); match != nil {
		return match[1]
	}
	return ""
}

func anonymous() *diagnosis.Error {
	return diagnosis.New(diagnosis.Authentication, diagnosis.Anonymous, "the cluster sees no credential, and takes us for %s", anonymousUser).
		WithFix("Give the entry a cloud identity such as awsAuthConfig or gcpAuthConfig, a bearerToken or a client certificate.")
}
