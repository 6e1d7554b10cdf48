package s3

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/plunge-iac/plunge/internal/remote"
)

// amazonHost matches the hosts of Amazon S3 itself. A load balancer or an instance also has a name in
// amazonaws.com, but anybody's server can be behind it.
var amazonHost = regexp.MustCompile(`(^|\.)s3[a-z0-9-]*(\.dualstack)?(\.[a-z]+(-[a-z]+)+-\d+)?(\.vpce)?\.(amazonaws\.com(\.cn)?|api\.aws)\.?$`)

func isAmazon(endpoint string) bool {
	parsed, err := url.Parse(endpoint)
	return err == nil && amazonHost.MatchString(strings.ToLower(parsed.Hostname()))
}

// otherPartition matches the start of a region that is outside Amazon's main partition.
var otherPartition = regexp.MustCompile(`^(cn|eusc|[a-z]+-(gov|iso[a-z]?))-`)

// locationOf returns the bucket's [remote.Bucket.Location]. On Amazon, a bucket's name is unique within a
// partition, such as China or GovCloud, whatever the region. So the location is the partition, and is empty for the
// main one. For any other server it is the endpoint. A store's permanent ID is derived from it, so it must not change.
func locationOf(client s3.Options) string {
	if client.BaseEndpoint != nil && !isAmazon(*client.BaseEndpoint) {
		return remote.LocationOf(*client.BaseEndpoint)
	}
	if partition := otherPartition.FindStringSubmatch(client.Region); partition != nil {
		return "aws-" + partition[1]
	}
	return ""
}
