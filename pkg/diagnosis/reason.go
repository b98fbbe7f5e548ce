package diagnosis

// Reason is a stable code for a kind of failure or warning. docs/troubleshooting.md has a row for each.
type Reason string

// Reasons of the config stage.
const (
	InvalidConfig          Reason = "InvalidConfig"
	ConflictingCredentials Reason = "ConflictingCredentials"
	PolicyDenied           Reason = "PolicyDenied"
)

// Reasons of the credentials stage.
const (
	NoCloudIdentity                   Reason = "NoCloudIdentity"
	NodeRoleUsed                      Reason = "NodeRoleUsed"
	TokenFileUnreadable               Reason = "TokenFileUnreadable"
	CloudIdentityRejected             Reason = "CloudIdentityRejected"
	AssumeRoleDenied                  Reason = "AssumeRoleDenied"
	AssumeRoleDeniedWithoutExternalID Reason = "AssumeRoleDeniedWithoutExternalID"
	RegionDisabled                    Reason = "RegionDisabled"
	GoogleAccountNotBound             Reason = "GoogleAccountNotBound"
	GoogleImpersonationDenied         Reason = "GoogleImpersonationDenied"
	CloudThrottled                    Reason = "CloudThrottled"
	CloudUnavailable                  Reason = "CloudUnavailable"
)

// Reasons of the authentication stage.
const (
	EKSIdentityRejected Reason = "EKSIdentityRejected"
	Unauthorized        Reason = "Unauthorized"
)

// Transient reports whether failures of this kind tend to pass with no one's help.
func (r Reason) Transient() bool {
	return r == CloudThrottled || r == CloudUnavailable
}
