package probe

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	maxRefusalBytes = 64 << 10
	// maxRetryAfter keeps one wrong header from shutting a cluster out for long.
	maxRetryAfter = 5 * time.Minute
	protobufMagic = "k8s\x00"
)

var agentAway = regexp.MustCompile(`(?i)cannot connect to agent|cannot find active connections`)

// Answer is what a response says of who gave it, and why.
type Answer struct {
	Code int
	// FromKubernetes is false when a gateway or proxy may have answered in the API server's place.
	FromKubernetes bool
	// IsVersion is set for the body of /version.
	IsVersion bool
	// Message is set only if it comes from Kubernetes or Google: whoever chooses a cluster's server
	// must not get to read other pages through its errors.
	Message string
	// RetryAfter is zero unless the response asks for a pause.
	RetryAfter time.Duration
}

// ReadAnswer looks at a response, and leaves its body as it was.
func ReadAnswer(resp *http.Response) Answer {
	// The next reader of a body that breaks off gets the same error.
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxRefusalBytes))
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(body), resp.Body), resp.Body}

	var parsed struct {
		Kind, Message, Major, GitVersion string
		Error                            struct{ Message, Status string }
	}
	_ = json.Unmarshal(body, &parsed) // most bodies from elsewhere are not JSON
	answer := Answer{
		Code:           resp.StatusCode,
		FromKubernetes: resp.Header.Get("Audit-Id") != "",
		IsVersion:      parsed.Major+parsed.GitVersion != "",
		Message:        string(agentAway.Find(body)),
		RetryAfter:     retryAfter(resp.Header.Get("Retry-After")),
	}
	switch {
	case answer.Message != "":
	case parsed.Kind == "Status" || bytes.HasPrefix(body, []byte(protobufMagic)):
		answer.FromKubernetes, answer.Message = true, parsed.Message
	case parsed.Error.Status != "":
		answer.Message = parsed.Error.Message
	}
	return answer
}

// AgentAway reports whether Connect Gateway says that it has lost the cluster's agent.
func (a Answer) AgentAway() bool { return agentAway.MatchString(a.Message) }

// Err returns the error that client-go would give, which Explain reads.
func (a Answer) Err() error {
	details := &metav1.StatusDetails{RetryAfterSeconds: int32(math.Ceil(a.RetryAfter.Seconds()))}
	if !a.FromKubernetes && (a.Message == "" || a.AgentAway()) {
		details.Causes = []metav1.StatusCause{{Type: metav1.CauseTypeUnexpectedServerResponse}}
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: int32(a.Code), Message: a.Message, Details: details}}
}

// retryAfter reads both forms of the header: seconds, or a date.
func retryAfter(header string) time.Duration {
	var pause time.Duration
	if seconds, err := strconv.ParseUint(strings.TrimSpace(header), 10, 32); err == nil {
		pause = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(header); err == nil {
		pause = time.Until(date)
	}
	return min(max(pause, 0), maxRetryAfter)
}
