package markers

import (
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

var gcpLabels = Placement{Property: "labels", Digests: true}

// gcpMaxLabels is one less than Google's 64, since the provider adds a label that attributes the object to Pulumi.
const gcpMaxLabels = 63

// dataprocMaxLabels is one less than Dataproc's 32, for the same reason.
const dataprocMaxLabels = 31

var _ = register(&Family{
	Package: "gcp", Source: Mapping, Usual: gcpLabels, maxTags: gcpMaxLabels,
	defaults: "defaultLabels", ignoredKeys: "ignoreLabels.keys", ignoredPrefixes: "ignoreLabels.keyPrefixes",
	parse: func(data []byte) (map[tokens.Type]Type, error) { return parseMapping(data, describeGCP) },
	// Since pulumi-gcp 7, labels has only the keys that the program sets, and effectiveLabels has all of the object's.
	live: func(outputs []string) []string {
		if slices.Contains(outputs, "effectiveLabels") {
			return []string{"effectiveLabels"}
		}
		return []string{"labels", "resourceLabels"}
	},
})

// otherLabels are the types whose labels argument is a map with another meaning than the object's labels. Before
// pulumi-gcp 7, nothing in the schema shows that.
var otherLabels = []string{"google_cloud_identity_group", "google_monitoring_notification_channel"}

func describeGCP(b bridgedType, mapping *bridgeMapping) Type {
	argument := "labels"
	if b.terraform == "google_container_cluster" {
		argument = "resource_labels"
	}
	if !b.arguments[argument].isSettable() {
		return Type{WhyNot: "the type has no labels argument"}
	}
	described := b.place(argument, gcpLabels)
	// Since pulumi-gcp 7, a type with real labels also has effective_labels. A bucket has real labels, so it shows whether
	// this version of the provider has that argument. If it does, and this type lacks it, its labels mean something else.
	_, reported := b.arguments["effective_labels"]
	_, usuallyReported := mapping.Provider.Resources["google_storage_bucket"]["effective_labels"]
	if described.WhyNot != "" || slices.Contains(otherLabels, b.terraform) || usuallyReported && !reported && argument == "labels" {
		return Type{WhyNot: "the type's labels are not those of the object"}
	}
	// A change of the labels reaches the object through effective_labels. That may be the only argument whose schema
	// says that it forces a replacement.
	described.Placement.CreateOnly = described.Placement.CreateOnly || b.arguments["effective_labels"].ForceNew
	if strings.HasPrefix(b.terraform, "google_dataproc_") {
		described.Placement.MaxTags = dataprocMaxLabels
	}
	return described
}
