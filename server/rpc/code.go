package rpc

import (
	"google.golang.org/grpc/codes"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/entry"
)

// CodeOf avoids Unauthenticated and Unavailable, on which clients log in or send the call again.
func CodeOf(failure *diagnosis.Error) codes.Code {
	switch {
	case entry.IsRefusal(failure):
		return codes.PermissionDenied
	case failure.Stage == diagnosis.Config:
		return codes.InvalidArgument
	}
	return codes.FailedPrecondition
}
