package aws

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/emu"
)

const statusActive = "ACTIVE"

// Cluster is what DescribeCluster knows. Names are unique across accounts and regions.
type Cluster struct {
	Name    string
	Region  string
	Account string
	// Endpoint is the API server's URL.
	Endpoint string
	CAPEM    []byte
	// Status defaults to ACTIVE. In any other state the endpoint and CA are left out.
	Status string
	// Viewers are the roles and users with eks:DescribeCluster. Empty means the whole account.
	Viewers []string
}

// ARN returns the cluster's ARN.
func (c Cluster) ARN() string {
	return fmt.Sprintf("arn:%s:eks:%s:%s:cluster/%s", partitionOfRegion(c.Region).name, c.Region, c.Account, c.Name)
}

// PutCluster creates or replaces a cluster's description.
func (e *Emulator) PutCluster(cluster Cluster) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.clusters[cluster.Name] = cluster
}

// eksErrorCodes renames the shared refusals as the REST APIs do.
var eksErrorCodes = map[string]string{
	"AccessDenied":               "AccessDeniedException",
	"ExpiredToken":               "ExpiredTokenException",
	"InvalidClientTokenId":       "UnrecognizedClientException",
	"MissingAuthenticationToken": "MissingAuthenticationTokenException",
	"ServiceUnavailable":         "ServiceUnavailableException",
	"SignatureDoesNotMatch":      "InvalidSignatureException",
	"Throttling":                 "TooManyRequestsException",
}

func (e *Emulator) serveEKS(w http.ResponseWriter, r *http.Request, at endpoint) {
	name, ok := strings.CutPrefix(r.URL.Path, "/clusters/")
	if !ok || r.Method != http.MethodGet {
		http.NotFound(w, r)
		return
	}
	call := Call{Action: DescribeCluster, Host: r.Host}
	caller, unauthenticated := e.verifySignature(r, nil, at)
	if caller != nil {
		call.Caller = caller.identity()
	}
	refusal := e.handle(r.Context(), call, func() *emu.Refusal {
		if unauthenticated != nil {
			return unauthenticated
		}
		e.mu.Lock()
		cluster := e.clusters[name]
		e.mu.Unlock()
		// The request names no account: EKS looks in the caller's own.
		if cluster.Region != at.region || cluster.Account != caller.principal.account {
			return emu.Refuse(http.StatusNotFound, "ResourceNotFoundException", "No cluster found for name: %s.", name)
		}
		if len(cluster.Viewers) > 0 && !slices.Contains(cluster.Viewers, caller.identity()) {
			return emu.Refuse(http.StatusForbidden, "AccessDeniedException", "User: %s is not authorized to perform: eks:DescribeCluster on resource: %s", caller.arn(), cluster.ARN())
		}
		emu.WriteJSON(w, http.StatusOK, emu.Object{"cluster": cluster.description()})
		return nil
	})
	if refusal != nil {
		w.Header().Set("X-Amzn-Errortype", cmp.Or(eksErrorCodes[refusal.Code], refusal.Code))
		emu.WriteJSON(w, agentStatus(refusal), emu.Object{"message": refusal.Message})
	}
}

func (c Cluster) description() emu.Object {
	status := cmp.Or(c.Status, statusActive)
	description := emu.Object{
		"name": c.Name, "arn": c.ARN(), "status": status,
		"accessConfig": emu.Object{"authenticationMode": "API"}, "certificateAuthority": emu.Object{},
	}
	if status == statusActive {
		description["endpoint"] = c.Endpoint
		description["certificateAuthority"] = emu.Object{"data": base64.StdEncoding.EncodeToString(c.CAPEM)}
	}
	return description
}
