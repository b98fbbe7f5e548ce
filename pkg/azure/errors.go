package azure

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/argocd-keyless/argocd-keyless/pkg/credential"
	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
)

var codePattern = regexp.MustCompile(`AADSTS\d+`)

func failed(reason diagnosis.Reason, format string, args ...any) *diagnosis.Error {
	return diagnosis.New(diagnosis.Credentials, reason, format, args...)
}

// description is the cause in an OAuth error, without the trace IDs that would make each failure look new.
func (c *callRecorder) description() string {
	var answer struct {
		Description string `json:"error_description"`
	}
	_ = json.Unmarshal(c.body, &answer) // without one, the status says what there is to say
	text, _, _ := strings.Cut(answer.Description, "Trace ID:")
	return cmp.Or(strings.TrimRight(text, ". \r\n"), fmt.Sprintf("status %d", c.status))
}

func (l login) explain(err error, calls *callRecorder, proof *credential.Token) *diagnosis.Error {
	service, identity := "the managed identity endpoint", l.managedIdentity()
	if proof != nil {
		service, identity = "Entra ID", "client "+l.clientID
	}
	const checkReach = "Check that this pod can reach it (network policy, firewall, HTTPS_PROXY and NO_PROXY)."
	switch {
	case calls.status == http.StatusTooManyRequests:
		return failed(diagnosis.CloudThrottled, "%s throttled %s (%s)", service, identity, calls.description()).
			WithFix("We retry with backoff. If it lasts, find what else asks for this identity's tokens.")
	case calls.status >= http.StatusInternalServerError || calls.status == http.StatusGone:
		return failed(diagnosis.CloudUnavailable, "%s gave %s no token (%s)", service, identity, calls.description()).WithFix(checkReach)
	case proof == nil:
		return l.explainManaged(calls)
	case calls.status < http.StatusBadRequest:
		return failed(diagnosis.CloudUnavailable, "%s at %s gave %s no token: %v", service, l.authority, identity, err).WithFix(checkReach)
	}
	return l.explainEntra(calls.description(), proof).WithIdentities(proof.Identity())
}

func (l login) explainManaged(calls *callRecorder) *diagnosis.Error {
	answer := "no endpoint answers"
	if calls.status != 0 {
		answer = calls.description()
	}
	return failed(diagnosis.NoCloudIdentity, "this pod has no Azure identity: workload identity is not in effect, and %s gave no token (%s)", l.managedIdentity(), answer).
		WithFix("Label the pods of argocd-server and argocd-application-controller azure.workload.identity/use=true and annotate their "+
			"ServiceAccounts with %s. Or assign a managed identity to the nodes, and name it in azureAuthConfig.clientID.", clientAnnotation)
}

// explainEntra takes the code as a hint only, since Microsoft may change them.
func (l login) explainEntra(description string, proof *credential.Token) *diagnosis.Error {
	d := failed(diagnosis.CloudIdentityRejected, "Entra ID refused %s a token for client %s in tenant %s (%s)",
		proof.Identity(), l.clientID, l.tenantID, diagnosis.Scrub(description, string(proof.Value)))
	issuer := cmp.Or(credential.ClaimsOf(proof.Value).Issuer, "the hub's")
	federate := func(lead string) *diagnosis.Error {
		d.Reason = diagnosis.AzureFederationMismatch
		return d.WithFix("%s It needs one with issuer %s, subject %s and audience %s.", lead, issuer, proof.Identity(), exchangeAudience)
	}
	switch codePattern.FindString(description) {
	case "AADSTS70025":
		return federate("The identity has no federated credential.")
	case "AADSTS70021":
		return federate("No federated credential of the identity matches; a new one takes some minutes.")
	case "AADSTS700211":
		return federate("No federated credential of the identity has this issuer; a trailing slash counts.")
	case "AADSTS700212":
		return federate("No federated credential of the identity has this audience.")
	case "AADSTS700213":
		return federate("No federated credential of the identity has this subject.")
	case "AADSTS700016":
		d.Reason = diagnosis.AzureApplicationNotFound
		return d.WithFix("Check that the client ID is not an object ID, and that the identity is in that tenant.")
	case "AADSTS90002":
		d.Reason = diagnosis.AzureApplicationNotFound
		return d.WithFix("Check the tenant ID, and that the tenant is in the cloud of %s (azureAuthConfig.cloud).", l.authority)
	case "AADSTS700024":
		return d.WithFix("The ServiceAccount token has expired. Check this node's clock, and that the token is not mounted with subPath, which stops its renewal.")
	case "AADSTS7000112":
		return d.WithFix("Enable the application in Entra ID.")
	}
	return d.WithFix("Look the code up in Entra ID's error reference, and check the identity's sign-in log.")
}

// ExplainRejection covers a 401. An identity that merely lacks roles gets 403 instead.
func (s *source) ExplainRejection(_ context.Context, token *credential.Token) *diagnosis.Error {
	return diagnosis.New(diagnosis.Authentication, diagnosis.Unauthorized, "the cluster answered 401 to the Entra ID token of %s from tenant %s",
		token.Identity(), cmp.Or(credential.ClaimsOf(token.Value).Tenant, "unknown")).
		WithFix("Check that the cluster has Entra ID integration (az aks update --enable-aad) with that tenant, or set azureAuthConfig.tenantID and cloud to the cluster's.")
}
