package markers

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

var _ = register(&Family{
	Package: "aws-native", Source: Metadata,
	MetadataURL: "https://raw.githubusercontent.com/pulumi/pulumi-aws-native/v%s/provider/cmd/pulumi-resource-aws-native/metadata.json",
	Usual:       Placement{Property: "tags", Shape: Pairs},
	defaults:    "defaultTags.tags", ignoredKeys: "ignoreTags.keys", ignoredPrefixes: "ignoreTags.keyPrefixes",
	parse: parseAWSNative, maxTags: awsMaxTags,
	// Some types have a name of their own for their tags, such as userPoolTags.
	live: func(outputs []string) []string {
		return append([]string{"tags"}, slices.DeleteFunc(outputs, func(name string) bool {
			return name == "tags" || !strings.Contains(strings.ToLower(name), "tag")
		})...)
	},
})

// cloudControlType is one type in the provider's metadata.json.
type cloudControlType struct {
	CloudFormation    string   `json:"cf"`
	TagsProperty      string   `json:"tagsProperty"`
	TagsStyle         string   `json:"tagsStyle"`
	CreateOnly        []string `json:"createOnly"`
	WriteOnly         []string `json:"writeOnly"`
	ReadOnly          []string `json:"readOnly"`
	PrimaryIdentifier []string `json:"primaryIdentifier"`
	AutoNaming        struct {
		Property  string `json:"sdkName"`
		MaxLength int    `json:"maxLength"`
	} `json:"autoNamingSpec"`
}

func parseAWSNative(data []byte) (map[tokens.Type]Type, error) {
	var metadata struct {
		Resources map[tokens.Type]cloudControlType `json:"resources"`
	}
	if err := json.Unmarshal(data, &metadata); err != nil {
		return nil, err
	}
	types := map[tokens.Type]Type{}
	for token, c := range metadata.Resources {
		if c.CloudFormation == "" {
			continue
		}
		identifies := slices.Contains(c.PrimaryIdentifier, c.AutoNaming.Property)
		described := Type{Native: c.CloudFormation, Name: NameInput{
			Path: c.AutoNaming.Property, MaxLength: c.AutoNaming.MaxLength,
			Identifies: identifies, IsID: identifies && len(c.PrimaryIdentifier) == 1,
		}}
		described.Placement, described.WhyNot = c.place()
		types[token] = described
	}
	return types, nil
}

var cloudControlShapes = map[string]Shape{
	"stringMap": Map, "keyValueArray": Pairs, "keyValueArrayCreateOnly": Pairs, "keyValueArrayUpperCase": CapitalPairs,
}

// The metadata leaves out these limits, which are in CloudFormation's own schemas.
var (
	// Some types of these services take values of 255 characters, and not the usual 256.
	servicesOf255 = strings.Fields(`AccessAnalyzer Deadline EC2 ECR EKS GlobalAccelerator IoT IoTWireless Kinesis
		ManagedBlockchain NetworkFirewall QLDB Redshift Route53Resolver S3 Signer`)
	maxValues = map[string]int{"Invoicing": 200, "SageMaker": 128, "RDS::DBProxy": 128, "RDS::DBProxyEndpoint": 128}
	maxTags   = map[string]int{"Glue::Registry": 10, "Glue::Schema": 10, "SageMaker::Project": 40, "WorkspacesInstances::WorkspaceInstance": 30}
	// The tags of these types cannot be changed. Their schemas say tagUpdatable: false, but do not list the tags as
	// create-only.
	frozenTags = strings.Fields(`AppFlow::Flow AuditManager::Assessment Evidently::Segment KendraRanking::ExecutionPlan
		MediaPackage::PackagingConfiguration Omics::Configuration`)
)

func (c cloudControlType) place() (_ Placement, whyNot string) {
	name := strings.TrimPrefix(c.CloudFormation, "AWS::")
	service, _, _ := strings.Cut(name, "::")
	shape, writable := cloudControlShapes[c.TagsStyle]
	switch {
	case c.TagsStyle == "" || c.TagsStyle == "none" || slices.Contains(c.ReadOnly, c.TagsProperty):
		return Placement{}, whyNoTags
	case !writable || !strings.Contains(strings.ToLower(c.TagsProperty), "tag"):
		return Placement{}, "the type's tags are neither a map nor a list of keys and values"
	case slices.Contains(c.WriteOnly, c.TagsProperty):
		return Placement{}, "the type's tags cannot be read back"
	case name == "SSO::Application":
		return Placement{}, "the type's tags take no colon"
	}
	placement := Placement{
		Property: c.TagsProperty, Shape: shape, NoSpaces: hasAnyPrefix(name, "FMS::", "Rekognition::", "SES::MailManager"),
		MaxValue: max(maxValues[service], maxValues[name]), MaxTags: maxTags[name],
		// The provider sends the write-only inputs, such as code or a password, with every update.
		Resubmits:  len(c.WriteOnly) > 0,
		CreateOnly: c.TagsStyle == "keyValueArrayCreateOnly" || slices.Contains(c.CreateOnly, c.TagsProperty) || slices.Contains(frozenTags, name),
	}
	if slices.Contains(servicesOf255, service) {
		placement.MaxValue = 255
	}
	return placement, ""
}
