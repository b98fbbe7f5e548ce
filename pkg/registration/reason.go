package registration

import "github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"

// Why a source is refused. docs/cluster-api.md has a row for each.
const (
	InvalidKubeconfig diagnosis.Reason = "InvalidKubeconfig"
	UnsafeKubeconfig  diagnosis.Reason = "UnsafeKubeconfig"
	InvalidSource     diagnosis.Reason = "InvalidSource"
	NotAllowed        diagnosis.Reason = "NotAllowed"
	EntryConflict     diagnosis.Reason = "EntryConflict"
)

func refuse(reason diagnosis.Reason, format string, args ...any) *diagnosis.Error {
	return diagnosis.New(diagnosis.Config, reason, format, args...)
}
