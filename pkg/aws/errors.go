package aws

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/argocd-keyless/argocd-keyless/pkg/credential"
	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
)

const giveIdentity = "Give the ServiceAccounts of argocd-server and argocd-application-controller an IAM role " +
	"(a Pod Identity association, or the eks.amazonaws.com/role-arn annotation), then restart their pods."

var callerInMessage = regexp.MustCompile(`User: (arn:\S+)`)

func failed(reason diagnosis.Reason, format string, args ...any) *diagnosis.Error {
	return diagnosis.New(diagnosis.Credentials, reason, format, args...)
}

func nodeRoleUsed(stage diagnosis.Stage, what string) *diagnosis.Error {
	return diagnosis.New(stage, diagnosis.NodeRoleUsed, "%s. That is the node's role: neither IRSA nor Pod Identity is in effect in this pod", what).
		WithFix(giveIdentity)
}

func explainLoad(err error, profile string) *diagnosis.Error {
	if missing, ok := errors.AsType[config.SharedConfigProfileNotExistError](err); ok {
		return failed(diagnosis.NoCloudIdentity, "this pod has no AWS profile %q", cmp.Or(missing.Profile, profile)).
			WithFix("Mount a config file that defines it (AWS_CONFIG_FILE), or remove awsAuthConfig.profile.")
	}
	return failed(diagnosis.NoCloudIdentity, "this pod's AWS settings cannot be used: %v", err).
		WithFix("Correct the pod's AWS_* variables and shared config files.")
}

// explain says why the default chain gave no keys.
func (p *pod) explain(err error) *diagnosis.Error {
	setting := map[string]string{originIRSA: "AWS_WEB_IDENTITY_TOKEN_FILE", originContainer: "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"}[p.origin]
	tokenFile := os.Getenv(setting)
	if tokenFile != "" {
		if unreadable := credential.CheckTokenFile(setting, tokenFile); unreadable != nil {
			return unreadable
		}
	}
	switch p.origin {
	case originNode:
		if status := statusOf(err); status == http.StatusTooManyRequests || status >= http.StatusInternalServerError {
			return failed(diagnosis.CloudUnavailable, "the node's metadata service answered %d", status).WithFix("We retry with backoff.")
		}
		return failed(diagnosis.NoCloudIdentity, "this pod has no AWS identity: no IRSA, Pod Identity, keys or profile, and no role from the node").
			WithFix(giveIdentity)
	case originIRSA:
		return explainWebIdentity(err, credential.SubjectOfFile(tokenFile), os.Getenv("AWS_ROLE_ARN"))
	case originContainer:
		d := explainCall(err, "the Pod Identity agent", credential.SubjectOfFile(tokenFile), "its credentials")
		if d.Reason.Transient() {
			return d.WithFix("Check that the eks-pod-identity-agent add-on runs on this node, and that NO_PROXY lists its address.")
		}
		return d.WithFix("Check the Pod Identity association of this pod's ServiceAccount, and that its role trusts pods.eks.amazonaws.com.")
	}
	// The SDK quotes whatever the process printed.
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		return failed(diagnosis.NoCloudIdentity, "the credential_process of %s failed, or printed no valid credentials", p.origin).
			WithFix("Run that command in the pod to see why.")
	}
	d := explainCall(err, "AWS", p.origin, "its credentials")
	if _, answered := errors.AsType[*smithy.OperationError](err); !answered {
		return failed(diagnosis.NoCloudIdentity, "%s gave no credentials: %v", p.origin, err).WithFix("Correct the profile in the pod's shared config files.")
	}
	return d
}

func explainWebIdentity(err error, account, role string) *diagnosis.Error {
	d := explainCall(err, "STS", account, "the role "+role)
	if codeOf(err) == "ExpiredTokenException" {
		return d.WithFix("Mount the token as a projected volume without subPath, so that the kubelet renews it, and check this node's clock.")
	}
	if d.Reason == diagnosis.CloudIdentityRejected {
		return d.WithFix("Register the hub's OIDC provider in that role's account, and allow sts:AssumeRoleWithWebIdentity " +
			"for this ServiceAccount's subject and the audience sts.amazonaws.com in the role's trust policy.")
	}
	return d
}

func explainAssumeRole(err error, from *session, h hop) *diagnosis.Error {
	api, answered := errors.AsType[smithy.APIError](err)
	caller := cmp.Or(from.arn, from.pod.origin)
	if !answered || api.ErrorCode() != "AccessDenied" {
		return explainCall(err, "STS", caller, "the role "+h.role).WithIdentities(from.identities...)
	}
	if m := callerInMessage.FindStringSubmatch(api.ErrorMessage()); m != nil {
		caller = m[1]
	}
	refusal := "STS refused " + caller + " the role " + h.role + " (AccessDenied)"
	if from.pod.nodeRole && from.role == "" {
		return nodeRoleUsed(diagnosis.Credentials, refusal).WithIdentities(from.identities...)
	}
	actions := []string{"sts:AssumeRole"}
	// Pod Identity's own tags are transitive, so they need the right as well.
	if len(h.tags) > 0 || from.pod.origin == originContainer {
		actions = append(actions, "sts:TagSession")
	}
	if h.sourceIdentity != "" {
		actions = append(actions, "sts:SetSourceIdentity")
	}
	d := failed(diagnosis.AssumeRoleDenied, "%s", refusal).WithIdentities(from.identities...)
	fix := "Allow " + strings.Join(actions, " and ") + " for " + principalOf(caller) + " in the role's trust policy and in the caller's own policy."
	switch {
	case h.externalID != "":
		fix += " Check that awsAuthConfig.externalID is the one that the trust policy asks for."
	case accountOf(caller) != accountOf(h.role):
		// STS words every denial alike, so this is all that can be known about a missing external ID.
		d.Reason, d.Message = diagnosis.AssumeRoleDeniedWithoutExternalID, d.Message+", across accounts and with no external ID"
		fix += " If the trust policy asks for sts:ExternalId, set awsAuthConfig.externalID."
	}
	return d.WithFix("%s", fix)
}

// explainCall covers what any call can run into.
func explainCall(err error, service, caller, target string) *diagnosis.Error {
	status := statusOf(err)
	api, answered := errors.AsType[smithy.APIError](err)
	if !answered || status >= http.StatusInternalServerError || api.ErrorFault() == smithy.FaultServer || api.ErrorCode() == "IDPCommunicationError" {
		return failed(diagnosis.CloudUnavailable, "%s could not get %s from %s: %v", caller, target, service, innermost(err)).
			WithFix("Check that this pod can reach the regional STS endpoint (firewall, VPC endpoint, HTTPS_PROXY), or set awsAuthConfig.region.")
	}
	// Some messages quote the signed request, session token included.
	message, _, _ := strings.Cut(api.ErrorMessage(), "\n")
	d := failed(diagnosis.CloudIdentityRejected, "%s refused %s %s (%s: %s)", service, caller, target, api.ErrorCode(), message)
	if _, throttled := retry.DefaultThrottleErrorCodes[api.ErrorCode()]; throttled || status == http.StatusTooManyRequests {
		d.Reason = diagnosis.CloudThrottled
		return d.WithFix("We retry with backoff. If it lasts, find what else uses this account's quota in the region.")
	}
	switch api.ErrorCode() {
	case "RegionDisabledException":
		d.Reason = diagnosis.RegionDisabled
		return d.WithFix("Activate STS for this region in the IAM account settings, or set awsAuthConfig.region to an active one.")
	case "PackedPolicyTooLarge", "MalformedPolicyDocument", "ValidationError", "InvalidParameterValue":
		d.Stage, d.Reason = diagnosis.Config, diagnosis.InvalidConfig
		return d.WithFix("Correct awsAuthConfig as the message says; too many session tags are the usual cause.")
	}
	return d.WithFix("Replace the pod's AWS keys if they have expired or were revoked, check that the region is enabled for the account, and check this node's clock.")
}

// statusOf is the HTTP status of a failed call, or 0 if there was no answer.
func statusOf(err error) int {
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && response.Response != nil && response.Response.Response != nil {
		return response.HTTPStatusCode()
	}
	return 0
}

func codeOf(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// innermost drops the SDK's layers of "operation error ..., exceeded maximum number of attempts".
func innermost(err error) error {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api
	}
	if send, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		return send.Err
	}
	return err
}

func accountOf(principal string) string {
	parsed, _ := arn.Parse(principal)
	return parsed.AccountID
}

// ExplainRejection names both usual causes, since EKS answers the same 401 to either.
func (s *source) ExplainRejection(ctx context.Context, token *credential.Token) *diagnosis.Error {
	session, err := s.session(ctx)
	caller := token.Identity()
	if err == nil {
		caller, err = s.callerOf(ctx, session)
	}
	if diagnosis.IsPermanent(err) {
		return diagnosis.From(err)
	}
	if err != nil {
		caller = token.Identity()
	} else if session.pod.nodeRole && session.role == "" {
		return nodeRoleUsed(diagnosis.Authentication, "the cluster answered 401 to "+caller)
	}
	toMap := principalOf(caller)
	if s.config.RoleARN != "" {
		toMap = s.config.RoleARN
	}
	name, _ := s.config.Cluster()
	return diagnosis.New(diagnosis.Authentication, diagnosis.EKSIdentityRejected,
		"the cluster answered 401 to %s: either that identity is not mapped there, or the cluster's name is not %q", caller, name).
		WithFix("Create an access entry or aws-auth mapping for %s, and check awsAuthConfig.clusterName.", toMap)
}
