package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
)

// Access is a cluster's status, with the detail that rides beside it.
type Access struct {
	ServerVersion     string
	ApplicationsCount int
	ConnectionState   struct{ Status, Message string }
	Report            *diagnosis.Report `json:"access"`
}

// Access reads the status of the cluster at a server URL.
func (s *Session) Access(ctx context.Context, server string) (Access, error) {
	var list struct {
		Items []struct{ Info json.RawMessage }
	}
	if err := s.REST(ctx, http.MethodGet, "/api/v1/clusters?server="+url.QueryEscape(server), nil, &list); err != nil {
		return Access{}, err
	}
	if len(list.Items) != 1 {
		return Access{}, fmt.Errorf("%d clusters have the server %s", len(list.Items), server)
	}
	var access Access
	err := json.Unmarshal(list.Items[0].Info, &access)
	return access, err
}

// WaitForReason waits until a probe has given the cluster that reason, or with none, found it healthy.
func (s *Session) WaitForReason(ctx context.Context, server string, reason diagnosis.Reason) (access Access, err error) {
	err = Wait(ctx, fmt.Sprintf("%s to have the reason %q", server, reason), func(ctx context.Context) (err error) {
		if access, err = s.Access(ctx, server); err == nil && (access.Report == nil || access.Report.Reason() != reason) {
			err = fmt.Errorf("it is %q (%s): %s", access.ConnectionState.Status, access.Report.Reason(), access.ConnectionState.Message)
		}
		return err
	})
	return access, err
}
