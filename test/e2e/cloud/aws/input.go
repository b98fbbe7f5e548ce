package aws

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/emu"
)

const maxTags = 50

var (
	namePattern       = regexp.MustCompile(`^[\w+=,.@-]*$`)
	externalIDPattern = regexp.MustCompile(`^[\w+=,.@:/-]*$`)
	tagPattern        = regexp.MustCompile(`^[\p{L}\p{Z}\p{N}_.:/=+\-@]*$`)
)

type tag struct{ key, value string }

// assumeInput holds the parameters of the two AssumeRole actions.
type assumeInput struct {
	params                                        url.Values
	role, sessionName, externalID, sourceIdentity string
	duration                                      time.Duration
	tags                                          []tag
	transitiveKeys                                []string
}

func readAssumeInput(params url.Values) assumeInput {
	in := assumeInput{
		params: params, role: params.Get("RoleArn"), sessionName: params.Get("RoleSessionName"),
		externalID: params.Get("ExternalId"), sourceIdentity: params.Get("SourceIdentity"),
	}
	if seconds, err := strconv.ParseInt(params.Get("DurationSeconds"), 10, 32); err == nil {
		in.duration = time.Duration(seconds) * time.Second
	}
	for i := 1; params.Has(fmt.Sprintf("Tags.member.%d.Key", i)); i++ {
		member := fmt.Sprintf("Tags.member.%d.", i)
		in.tags = append(in.tags, tag{params.Get(member + "Key"), params.Get(member + "Value")})
	}
	for i := 1; params.Has(fmt.Sprintf("TransitiveTagKeys.member.%d", i)); i++ {
		in.transitiveKeys = append(in.transitiveKeys, params.Get(fmt.Sprintf("TransitiveTagKeys.member.%d", i)))
	}
	return in
}

func (in assumeInput) call(action, host string) Call {
	call := Call{
		Action: action, Host: host, Role: in.role, SessionName: in.sessionName,
		ExternalID: in.externalID, SourceIdentity: in.sourceIdentity, Duration: in.duration,
	}
	if len(in.tags) > 0 {
		call.Tags = map[string]string{}
	}
	for _, t := range in.tags {
		call.Tags[t.key] = t.value
	}
	return call
}

// validate applies the limits of the STS API model. A parameter that is sent empty is checked too.
func (in assumeInput) validate() *emu.Refusal {
	var problems []string
	violated := func(field, value, constraint string) {
		problems = append(problems, fmt.Sprintf("Value '%s' at '%s' failed to satisfy constraint: Member must %s", value, field, constraint))
	}
	check := func(field, value string, shortest, longest int, pattern *regexp.Regexp) {
		switch length := utf8.RuneCountInString(value); {
		case length < shortest:
			violated(field, value, fmt.Sprintf("have length greater than or equal to %d", shortest))
		case length > longest:
			violated(field, value, fmt.Sprintf("have length less than or equal to %d", longest))
		case !pattern.MatchString(value):
			violated(field, value, "satisfy regular expression pattern: "+strings.Trim(pattern.String(), "^$"))
		}
	}
	check("roleSessionName", in.sessionName, 2, 64, namePattern)
	if in.params.Has("ExternalId") {
		check("externalId", in.externalID, 2, 1224, externalIDPattern)
	}
	if in.params.Has("SourceIdentity") {
		check("sourceIdentity", in.sourceIdentity, 2, 64, namePattern)
	}
	if in.params.Has("DurationSeconds") && (in.duration < 15*time.Minute || in.duration > 12*time.Hour) {
		violated("durationSeconds", in.params.Get("DurationSeconds"), "have value between 900 and 43200")
	}
	if len(in.tags) > maxTags {
		violated("tags", strconv.Itoa(len(in.tags))+" tags", fmt.Sprintf("have length less than or equal to %d", maxTags))
	}
	seen := map[string]bool{}
	for i, t := range in.tags {
		check(fmt.Sprintf("tags.%d.member.key", i+1), t.key, 1, 128, tagPattern)
		check(fmt.Sprintf("tags.%d.member.value", i+1), t.value, 0, 256, tagPattern)
		if seen[strings.ToLower(t.key)] {
			return emu.Refuse(http.StatusBadRequest, "InvalidParameterValue", "Duplicate tag keys found. Please note that Tag keys are case insensitive.")
		}
		seen[strings.ToLower(t.key)] = true
	}
	if len(problems) > 0 {
		return invalid("%d validation error(s) detected: %s", len(problems), strings.Join(problems, "; "))
	}
	if p, ok := parsePrincipal(in.role); !ok || p.kind != "role" {
		return invalid("%s is invalid", in.role)
	}
	return nil
}

func invalid(format string, args ...any) *emu.Refusal {
	return emu.Refuse(http.StatusBadRequest, "ValidationError", format, args...)
}
