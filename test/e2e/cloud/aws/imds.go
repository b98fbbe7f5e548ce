package aws

import (
	"net/http"
	"strconv"

	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud/emu"
)

const (
	imdsTokenHeader = "X-Aws-Ec2-Metadata-Token"
	imdsTTLHeader   = "X-Aws-Ec2-Metadata-Token-Ttl-Seconds"
	imdsMaxTTL      = 21600
	imdsRolePath    = "/latest/meta-data/iam/security-credentials/"
	// InstanceID is the session name of every node role.
	InstanceID = "i-0123456789abcdef0"
)

// NodeRole starts an IMDSv2 for a node with the role, and returns the environment of a pod on that
// node. It names no region; IMDS reports the first region of the role's partition.
func (e *Emulator) NodeRole(roleARN string) ([]string, error) {
	role, err := parseRole(roleARN)
	if err != nil {
		return nil, err
	}
	token, region := e.engine.NewSecret("AQAE"), homeRegion(role.partition)

	mux := http.NewServeMux()
	mux.HandleFunc("PUT /latest/api/token", func(w http.ResponseWriter, r *http.Request) {
		ttl, err := strconv.Atoi(r.Header.Get(imdsTTLHeader))
		if err != nil || ttl < 1 || ttl > imdsMaxTTL {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		w.Header().Set(imdsTTLHeader, strconv.Itoa(ttl))
		emu.WriteText(w, http.StatusOK, token)
	})
	get := func(path string, handler http.HandlerFunc) {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get(imdsTokenHeader) != token {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			handler(w, r)
		})
	}
	get(imdsRolePath+"{$}", func(w http.ResponseWriter, _ *http.Request) { emu.WriteText(w, http.StatusOK, role.name) })
	get(imdsRolePath+role.name, func(w http.ResponseWriter, r *http.Request) { e.serveInstanceCredentials(w, r, roleARN) })
	get("/latest/meta-data/placement/region", func(w http.ResponseWriter, _ *http.Request) { emu.WriteText(w, http.StatusOK, region) })
	get("/latest/dynamic/instance-identity/document", func(w http.ResponseWriter, _ *http.Request) {
		emu.WriteJSON(w, http.StatusOK, emu.Object{"region": region, "accountId": role.account, "instanceId": InstanceID})
	})

	addr, err := e.engine.Listen(mux)
	if err != nil {
		return nil, err
	}
	return []string{"AWS_EC2_METADATA_DISABLED=false", "AWS_EC2_METADATA_SERVICE_ENDPOINT=http://" + addr}, nil
}

func (e *Emulator) serveInstanceCredentials(w http.ResponseWriter, r *http.Request, roleARN string) {
	refusal := e.handle(r.Context(), Call{Action: InstanceCredentials, Host: r.Host, Role: roleARN}, func() *emu.Refusal {
		credentials := agentCredentials(e.issue(roleARN, agentSessionLength, session{name: InstanceID}))
		credentials["Code"], credentials["Type"] = "Success", "AWS-HMAC"
		emu.WriteJSON(w, http.StatusOK, credentials)
		return nil
	})
	if refusal != nil {
		emu.WriteText(w, agentStatus(refusal), refusal.Message)
	}
}
