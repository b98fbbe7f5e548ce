// Package lookup finds a managed cluster's endpoint and CA from its name at the cloud.
package lookup

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/argocd-keyless/argocd-keyless/pkg/aws"
	"github.com/argocd-keyless/argocd-keyless/pkg/azure"
	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/gcp"
	"github.com/argocd-keyless/argocd-keyless/pkg/keyless"
)

// Name is a cluster's name at its cloud.
type Name struct {
	// Provider is the name of the credential's provider that goes with the cloud.
	Provider string
	// Cluster is the last part of the name.
	Cluster string

	full, region string
}

// String is the name in its usual spelling.
func (n Name) String() string { return n.full }

// Names become paths of API calls, so each part is held to the characters that its cloud allows.
var (
	resemblance = regexp.MustCompile(`(?i)^(arn:|/?projects/|/?subscriptions/|(https:)?//container\.googleapis\.com/)`)
	eksForm     = regexp.MustCompile(`^arn:aws[a-z-]*:eks:([a-z0-9-]+):\d{12}:cluster/([[:alnum:]][\w-]*)$`)
	gkeForm     = regexp.MustCompile(`^(?:(?:https:)?//container\.googleapis\.com(?:/v1(?:beta1)?)?)?/?projects/([a-z0-9][a-z0-9.:-]*)/(?:locations|zones)/([a-z0-9-]+)/clusters/([a-z0-9-]+)$`)
	aksForm     = regexp.MustCompile(`(?i)^/?subscriptions/([\w-]+)/resourceGroups/([\pL\pN_().-]*[\pL\pN_()-])/providers/Microsoft\.ContainerService/managedClusters/([\w-]+)$`)
)

const maxNameLength = 512

// Resembles reports whether text was meant as a Name, valid or not.
func Resembles(text string) bool { return resemblance.MatchString(strings.TrimSpace(text)) }

// Parse reads an EKS ARN, a GKE resource name or an AKS resource ID.
func Parse(text string) (Name, error) {
	if len(text) > maxNameLength {
		return Name{}, invalid("the cluster's name is over the limit of %d characters", maxNameLength).WithFix("Give the name alone.")
	}
	text = strings.TrimRight(strings.TrimSpace(text), "/")
	if m := eksForm.FindStringSubmatch(text); m != nil {
		return Name{Provider: aws.Name, Cluster: m[2], full: text, region: m[1]}, nil
	}
	if m := gkeForm.FindStringSubmatch(text); m != nil {
		return Name{Provider: gcp.Name, Cluster: m[3], full: "projects/" + m[1] + "/locations/" + m[2] + "/clusters/" + m[3]}, nil
	}
	if m := aksForm.FindStringSubmatch(text); m != nil {
		return Name{Provider: azure.Name, Cluster: m[3],
			full: "/subscriptions/" + m[1] + "/resourceGroups/" + m[2] + "/providers/Microsoft.ContainerService/managedClusters/" + m[3]}, nil
	}
	return Name{}, invalid("the name is not an EKS ARN, a GKE resource name or an AKS resource ID").
		WithFix("Use arn:aws:eks:REGION:ACCOUNT:cluster/NAME, projects/PROJECT/locations/LOCATION/clusters/NAME, " +
			"or /subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.ContainerService/managedClusters/NAME.")
}

// Complete returns the valid credential for this cluster: auth, with what the name implies filled in.
func (n Name) Complete(auth keyless.Auth) (keyless.Auth, error) {
	if given := auth.Provider(); given != "" && given != n.Provider {
		return auth, invalid("%s is looked up and reached with %sAuthConfig, not with %sAuthConfig", n, n.Provider, given).
			WithFix("Give only the settings of that cloud.")
	}
	switch n.Provider {
	case aws.Name:
		config := *cmp.Or(auth.AWS, &aws.Config{})
		if name, _ := config.Cluster(); name != "" && name != n.Cluster {
			return auth, invalid("awsAuthConfig.clusterName is not the name in %s", n).WithFix("Leave it out.")
		}
		config.ClusterName, config.Region = n.Cluster, cmp.Or(config.Region, n.region)
		auth.AWS = &config
	case gcp.Name:
		auth.GCP = cmp.Or(auth.GCP, &gcp.Config{})
	case azure.Name:
		auth.Azure = cmp.Or(auth.Azure, &azure.Config{})
	}
	return auth, auth.Validate("")
}

func invalid(format string, args ...any) *diagnosis.Error {
	return diagnosis.New(diagnosis.Config, diagnosis.InvalidConfig, format, args...)
}
