package gcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"strconv"
	"strings"

	"cloud.google.com/go/compute/metadata"
	"google.golang.org/api/googleapi"

	"github.com/argocd-keyless/argocd-keyless/pkg/credential"
	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
)

const (
	// unknownPod is the caller until the metadata server has named it.
	unknownPod = "this pod"

	giveIdentity = "On GKE, enable Workload Identity Federation for the cluster and its node pool. Elsewhere, set " +
		credentialsVariable + " on argocd-server and argocd-application-controller."
	bindAccount = "Grant roles/iam.workloadIdentityUser on that Google account to the Kubernetes ServiceAccount, " +
		"and check the account's address (the iam.gke.io/gcp-service-account annotation, on GKE)."
)

func failed(reason diagnosis.Reason, format string, args ...any) *diagnosis.Error {
	return diagnosis.New(diagnosis.Credentials, reason, format, args...)
}

// explainOutage covers the statuses that say nothing about the identity, 0 being no answer.
// For any other it returns nil.
func explainOutage(service string, status int, caller string, err error) *diagnosis.Error {
	switch {
	case status == http.StatusTooManyRequests:
		return failed(diagnosis.CloudThrottled, "%s throttled %s (429)", service, caller).
			WithFix("We retry with backoff. If it lasts, raise the project's quota for that API.")
	case status < http.StatusBadRequest || status >= http.StatusInternalServerError:
		return failed(diagnosis.CloudUnavailable, "%s gave %s no token: %v", service, caller, err).
			WithFix("Check that this pod can reach it (network policy, firewall, HTTPS_PROXY).")
	}
	return nil
}

func explainMetadata(err error, identity string) *diagnosis.Error {
	status := 0
	if answer, ok := errors.AsType[*metadata.Error](err); ok {
		status = answer.Code
	} else if _, ok := errors.AsType[metadata.NotDefinedError](err); ok {
		status = http.StatusNotFound
	}
	op, _ := errors.AsType[*net.OpError](err)
	refused := status == http.StatusForbidden || status == http.StatusNotFound
	if refused && strings.Contains(identity, "@") {
		return failed(diagnosis.GoogleAccountNotBound, "the metadata server refused this pod's ServiceAccount a token for %s (%d)", identity, status).
			WithFix(bindAccount)
	}
	if status == http.StatusBadRequest && identity != unknownPod {
		return failed(diagnosis.CloudIdentityRejected, "the metadata server refused %s a token: %v", identity, err).
			WithFix("Check gcpAuthConfig.scopes.")
	}
	unreachable := errors.Is(err, errNobodyListens) || op != nil && op.Op == "dial" && !errors.Is(err, context.Canceled)
	// One that has just named the pod is only restarting.
	if !unreachable || identity != unknownPod {
		if outage := explainOutage("the metadata server", status, identity, err); outage != nil {
			return outage
		}
	}
	return failed(diagnosis.NoCloudIdentity, "this pod has no Google identity: no credentials file, and none from a metadata server (%v)", err).
		WithFix(giveIdentity)
}

func explainBadFile(file string, err error) *diagnosis.Error {
	return failed(diagnosis.NoCloudIdentity, "%s is not a usable Google credentials file: %v", file, err).
		WithFix("Point %s at a service account key or a workload identity federation config.", credentialsVariable)
}

func explainExchange(err error, calls *callRecorder, identities []string) *diagnosis.Error {
	caller := identities[0]
	if outage := explainOutage(calls.host, calls.status, caller, err); outage != nil {
		return outage
	}
	if strings.HasPrefix(calls.host, "iamcredentials.") {
		return failed(diagnosis.GoogleAccountNotBound, "IAM refused %s a token for %s (%d)", caller, identities[len(identities)-1], calls.status).
			WithFix(bindAccount).WithIdentities(caller)
	}
	return failed(diagnosis.CloudIdentityRejected, "%s refused %s: %v", calls.host, caller, err).
		WithFix("For a key, check that the key and its account are enabled. For federation, check the pool provider's issuer, audience and attribute condition.")
}

func explainImpersonation(err error, caller *credential.Token, accounts []string) *diagnosis.Error {
	const service = "iamcredentials.googleapis.com"
	answer, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return explainOutage(service, 0, caller.Identity(), err)
	}
	if outage := explainOutage(service, answer.Code, caller.Identity(), errors.New(answer.Message)); outage != nil {
		return outage
	}
	last := len(accounts) - 1
	var body struct{ Error struct{ Status string } }
	_ = json.Unmarshal([]byte(answer.Body), &body) // a proxy's page has no status
	code := cmp.Or(body.Error.Status, strconv.Itoa(answer.Code))
	d := failed(diagnosis.GoogleImpersonationDenied, "IAM refused %s a token for %s (%s: %s)", caller.Identity(), accounts[last], code, answer.Message)
	if answer.Code == http.StatusUnauthorized {
		d.Reason = diagnosis.CloudIdentityRejected
		return d.WithFix("We retry with a new token. If it lasts, check that the caller's account is enabled.")
	}
	if last > 0 {
		return d.WithFix("Check that each account exists, and grant each roles/iam.serviceAccountTokenCreator on the next: %s, %s.",
			caller.Identity(), strings.Join(accounts, ", "))
	}
	return d.WithFix("Check that the account exists and the IAM Credentials API is enabled, and grant the caller roles/iam.serviceAccountTokenCreator on it.")
}

// ExplainRejection covers a 401. An account that merely lacks roles gets 403 instead.
func (s *source) ExplainRejection(_ context.Context, token *credential.Token) *diagnosis.Error {
	return diagnosis.New(diagnosis.Authentication, diagnosis.Unauthorized, "the cluster answered 401 to the Google token of %s", token.Identity()).
		WithFix("Check that the server is a GKE cluster or Connect Gateway, that the account is enabled, and that its scopes include cloud-platform.")
}
