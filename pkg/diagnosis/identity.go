package diagnosis

// Failures of the access policy, of identities other than the pod's, and of adding a cluster by name.
const (
	PolicyInvalid            Reason = "PolicyInvalid"
	AudienceRefused          Reason = "AudienceRefused"
	ServiceAccountUnusable   Reason = "ServiceAccountUnusable"
	ServiceAccountForbidden  Reason = "ServiceAccountForbidden"
	AzureFederationMismatch  Reason = "AzureFederationMismatch"
	AzureApplicationNotFound Reason = "AzureApplicationNotFound"
	LookUpDenied             Reason = "LookUpDenied"
	LookUpFailed             Reason = "LookUpFailed"
)
