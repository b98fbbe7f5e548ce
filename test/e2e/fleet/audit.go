package fleet

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: None
  users: [system:apiserver, ` + adminUser + `]
- level: Metadata
`

// AuditEvent is one request that an API server answered. The fleet's own are left out.
type AuditEvent struct {
	Time time.Time
	// User is who authenticated; it is empty when the credential was rejected.
	User string
	// Impersonated is whom User acted as, if anyone. A refused impersonation leaves it empty.
	Impersonated string

	Verb, Group, Resource, Subresource, Namespace, Name string

	URI       string
	Code      int
	UserAgent string
}

// String gives the event in one line.
func (e AuditEvent) String() string {
	who := e.User
	if e.Impersonated != "" {
		who += " as " + e.Impersonated
	}
	return fmt.Sprintf("%s: %s %s: %d", who, e.Verb, e.URI, e.Code)
}

// AuditSince returns the requests that arrived at or after the mark, usually an earlier time.Now().
// The API server records a request just after answering it, so wait for an event that must appear.
func (c *Cluster) AuditSince(mark time.Time) ([]AuditEvent, error) {
	c.audit.mu.Lock()
	defer c.audit.mu.Unlock()
	if err := c.audit.catchUp(); err != nil {
		return nil, fmt.Errorf("reading the audit log of %s: %w", c.Name, err)
	}
	mark = mark.Truncate(time.Microsecond) // the log's precision
	var events []AuditEvent
	for _, event := range c.audit.events {
		if !event.Time.Before(mark) {
			events = append(events, event)
		}
	}
	return events, nil
}

type auditLog struct {
	path string

	mu        sync.Mutex
	offset    int64
	events    []AuditEvent
	streaming map[string]bool // requests logged at their start, which are logged again at their end
}

type auditRecord struct {
	AuditID, Stage, Verb, RequestURI, UserAgent string

	RequestReceivedTimestamp time.Time
	User, ImpersonatedUser   struct{ Username string }
	ObjectRef                struct{ APIGroup, Resource, Subresource, Namespace, Name string }
	ResponseStatus           struct{ Code int }
}

func (l *auditLog) catchUp() error {
	file, err := os.Open(l.path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if _, err := file.Seek(l.offset, io.SeekStart); err != nil {
		return err
	}
	for reader := bufio.NewReader(file); ; {
		line, err := reader.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil // half a line is read again next time
		} else if err != nil {
			return err
		}
		l.offset += int64(len(line))
		var record auditRecord
		if err := json.Unmarshal(line, &record); err != nil {
			return err
		}
		l.add(record)
	}
}

func (l *auditLog) add(r auditRecord) {
	if l.streaming[r.AuditID] {
		delete(l.streaming, r.AuditID)
		return
	}
	if r.Stage == "ResponseStarted" {
		l.streaming[r.AuditID] = true
	}
	l.events = append(l.events, AuditEvent{
		Time: r.RequestReceivedTimestamp, User: r.User.Username, Impersonated: r.ImpersonatedUser.Username,
		Verb: r.Verb, Group: r.ObjectRef.APIGroup, Resource: r.ObjectRef.Resource, Subresource: r.ObjectRef.Subresource,
		Namespace: r.ObjectRef.Namespace, Name: r.ObjectRef.Name,
		URI: r.RequestURI, Code: r.ResponseStatus.Code, UserAgent: r.UserAgent,
	})
}
