package markers

import "github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

// AWSTags is where most types of the bridged AWS provider have their markers. It is for callers that do not have the
// provider's schema.
var AWSTags = Placement{Property: "tags"}

const awsMaxTags = 50

var _ = register(&Family{
	Package: "aws", Source: Mapping, Usual: AWSTags, maxTags: awsMaxTags,
	defaults: "defaultTags.tags", ignoredKeys: "ignoreTags.keys", ignoredPrefixes: "ignoreTags.keyPrefixes",
	parse: func(data []byte) (map[tokens.Type]Type, error) { return parseMapping(data, describeAWS) },
})

func describeAWS(b bridgedType, _ *bridgeMapping) Type {
	placement := Placement{NoSpaces: hasAnyPrefix(b.terraform, "aws_fms_", "aws_rekognition_", "aws_mailmanager_")}
	switch b.terraform {
	case "aws_s3_object", "aws_s3_object_copy", "aws_s3_bucket_object":
		placement.MaxTags = 10
	}
	return b.place("tags", placement)
}
