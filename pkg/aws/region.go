package aws

import (
	"cmp"
	"regexp"
	"strings"
)

// globalRegion selects sts.amazonaws.com, which exists in the commercial partition alone.
const globalRegion = "aws-global"

var (
	regionPattern = regexp.MustCompile(`^([a-z]{2,4}(-[a-z]+){1,2}-\d{1,2}|` + globalRegion + `)$`)

	// clusterHostSuffixes follow the region in the host name of an EKS cluster.
	clusterHostSuffixes = []string{
		".eks.amazonaws.com", ".eks.amazonaws.com.cn", ".api.aws", ".api.amazonwebservices.com.cn",
		".eks.amazonaws.eu", ".api.amazonwebservices.eu",
		".eks.c2s.ic.gov", ".eks.sc2s.sgov.gov", ".eks.cloud.adc-e.uk", ".eks.csp.hci.ic.gov",
	}

	partitionsByRegionPrefix = map[string]string{
		"cn-": "aws-cn", "us-gov-": "aws-us-gov", "eusc-": "aws-eusc",
		"us-iso-": "aws-iso", "us-isob-": "aws-iso-b", "eu-isoe-": "aws-iso-e", "us-isof-": "aws-iso-f",
	}
)

// statedRegion is the region that the entry itself gives: by its field, its cluster's ARN or its host.
func (c *Config) statedRegion(host string) string {
	_, fromARN := c.Cluster()
	if !regionPattern.MatchString(fromARN) {
		fromARN = ""
	}
	return cmp.Or(c.Region, fromARN, regionOfHost(host))
}

func regionOfHost(host string) string {
	for _, suffix := range clusterHostSuffixes {
		if rest, ok := strings.CutSuffix(strings.ToLower(host), suffix); ok {
			if label := rest[strings.LastIndex(rest, ".")+1:]; regionPattern.MatchString(label) {
				return label
			}
		}
	}
	return ""
}

func partitionOf(region string) string {
	for prefix, partition := range partitionsByRegionPrefix {
		if strings.HasPrefix(region, prefix) {
			return partition
		}
	}
	return "aws"
}

// ClusterHosts returns a pattern *.DOMAIN for each domain that EKS clusters are in.
func ClusterHosts() []string {
	patterns := make([]string, len(clusterHostSuffixes))
	for i, suffix := range clusterHostSuffixes {
		patterns[i] = "*" + suffix
	}
	return patterns
}
