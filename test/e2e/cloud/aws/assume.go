package aws

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/emu"
)

// Audience is what STS requires of a web identity token.
const Audience = "sts.amazonaws.com"

func (e *Emulator) assumeRole(caller *session, in assumeInput, at endpoint) (emu.Object, *emu.Refusal) {
	if refusal := in.validate(); refusal != nil {
		return nil, refusal
	}
	role := e.role(in.role, at)
	if action := missingPermission(role, caller, in); action != "" {
		return nil, emu.Refuse(http.StatusForbidden, "AccessDenied", "User: %s is not authorized to perform: %s on resource: %s", caller.arn(), action, in.role)
	}
	if caller.isRole() && in.duration > time.Hour {
		return nil, invalid("The requested DurationSeconds exceeds the 1 hour session limit for roles assumed by role chaining.")
	}
	if caller.sourceIdentity != "" && in.sourceIdentity != "" && caller.sourceIdentity != in.sourceIdentity {
		return nil, invalid("The source identity is already set for this assume role session")
	}
	transitive, refusal := transitiveTags(caller, in)
	if refusal != nil {
		return nil, refusal
	}
	return e.startSession(role, in, session{sourceIdentity: cmp.Or(caller.sourceIdentity, in.sourceIdentity), transitiveTags: transitive})
}

// missingPermission names the first action that the trust policy does not allow the caller.
// Inherited tags and source identities need the same permissions as new ones.
func missingPermission(role Role, caller *session, in assumeInput) string {
	var assume, tagSession, setSourceIdentity bool
	for _, trust := range role.Trust {
		if trust.Principal != caller.identity() && trust.Principal != caller.principal.root() {
			continue
		}
		if trust.ExternalID != "" && trust.ExternalID != in.externalID {
			continue
		}
		assume, tagSession, setSourceIdentity = true, tagSession || trust.TagSession, setSourceIdentity || trust.SetSourceIdentity
	}
	switch {
	case !assume:
		return "sts:AssumeRole"
	case !tagSession && len(in.tags)+len(caller.transitiveTags) > 0:
		return "sts:TagSession"
	case !setSourceIdentity && in.sourceIdentity+caller.sourceIdentity != "":
		return "sts:SetSourceIdentity"
	}
	return ""
}

// transitiveTags returns the tags that the new session passes on in its turn.
func transitiveTags(caller *session, in assumeInput) (map[string]string, *emu.Refusal) {
	tags := map[string]string{}
	maps.Copy(tags, caller.transitiveTags)
	for _, t := range in.tags {
		key := strings.ToLower(t.key)
		if _, inherited := caller.transitiveTags[key]; inherited {
			return nil, emu.Refuse(http.StatusBadRequest, "InvalidParameterValue", "One of the specified transitive tag keys can't be set because it conflicts with a transitive tag key from the calling session.")
		}
		if slices.Contains(in.transitiveKeys, t.key) {
			tags[key] = t.value
		}
	}
	return tags, nil
}

func (e *Emulator) verifyWebIdentity(token string) (string, *emu.Refusal) {
	subject, err := e.engine.VerifyPodToken(token, Audience)
	message := "Couldn't retrieve verification key from your identity provider,  please reference AssumeRoleWithWebIdentity documentation for requirements"
	switch {
	case err == nil:
		return subject, nil
	case errors.Is(err, emu.ErrTokenExpired):
		return "", emu.Refuse(http.StatusBadRequest, "ExpiredTokenException", "Token expired: current date/time %d must be before the expiration date/time", time.Now().Unix())
	case errors.Is(err, emu.ErrTokenAudience):
		message = "Incorrect token audience"
	case errors.Is(err, emu.ErrTokenMalformed):
		message = "The ID Token provided is not a valid JWT. (You may see this error if you sent an Access Token)"
	}
	return "", emu.Refuse(http.StatusBadRequest, "InvalidIdentityToken", "%s", message)
}

func (e *Emulator) assumeRoleWithWebIdentity(subject string, in assumeInput, at endpoint) (emu.Object, *emu.Refusal) {
	if refusal := in.validate(); refusal != nil {
		return nil, refusal
	}
	role := e.role(in.role, at)
	if !slices.Contains(role.WebIdentitySubjects, subject) {
		return nil, emu.Refuse(http.StatusForbidden, "AccessDenied", "Not authorized to perform sts:AssumeRoleWithWebIdentity")
	}
	result, refusal := e.startSession(role, in, session{})
	if refusal == nil {
		result["SubjectFromWebIdentityToken"], result["Audience"] = subject, Audience
	}
	return result, refusal
}

func (e *Emulator) startSession(role Role, in assumeInput, template session) (emu.Object, *emu.Refusal) {
	if in.duration > role.maxSessionDuration() {
		return nil, invalid("The requested DurationSeconds exceeds the MaxSessionDuration set for this role.")
	}
	template.name = in.sessionName
	s := e.issue(role.ARN, cmp.Or(in.duration, time.Hour), template)
	result := emu.Object{
		"AssumedRoleUser": emu.Object{"Arn": s.arn(), "AssumedRoleId": s.userID()},
		"Credentials": emu.Object{
			"AccessKeyId": s.AccessKeyID, "SecretAccessKey": s.SecretAccessKey,
			"SessionToken": s.SessionToken, "Expiration": s.expiration(),
		},
	}
	if s.sourceIdentity != "" {
		result["SourceIdentity"] = s.sourceIdentity
	}
	return result, nil
}
