package aws

import (
	"cmp"
	"slices"
	"strings"
)

type partition struct {
	regionPrefix, name string
	// home is the region whose tagging API has Route 53's and CloudFront's objects. Where it is empty, the
	// provider's own region is asked.
	home string
}

var partitions = []partition{
	{"cn-", "aws-cn", "cn-northwest-1"},
	{"us-gov-", "aws-us-gov", "us-gov-west-1"},
	{"us-iso-", "aws-iso", "us-iso-east-1"},
	{"us-isob-", "aws-iso-b", "us-isob-east-1"},
	{"eu-isoe-", "aws-iso-e", ""},
	{"us-isof-", "aws-iso-f", ""},
	{"eusc-", "aws-eusc", ""},
}

func partitionOf(region string) partition {
	for _, p := range partitions {
		if strings.HasPrefix(region, p.regionPrefix) {
			return p
		}
	}
	return partition{name: "aws", home: "us-east-1"}
}

// homeFor returns the region whose tagging API has the objects of a kind that belongs to no region, such as "route53:hostedzone".
func (p partition) homeFor(kind, region string) string {
	service, _, _ := strings.Cut(kind, ":")
	if p.name == "aws" && slices.Contains(homedInOregon, service) {
		return "us-west-2"
	}
	return cmp.Or(p.home, region)
}

// homedInOregon are the global services whose one endpoint is in us-west-2.
var homedInOregon = []string{"globalaccelerator", "networkmanager", "route53-recovery-control", "route53-recovery-readiness"}
