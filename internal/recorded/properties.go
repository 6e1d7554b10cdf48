package recorded

import (
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/markers"
)

// Text returns the string at a dotted path, such as "metadata.name", in a state's inputs or outputs. It returns "" if
// there is no string there, or if the string is a secret or is inside one.
func Text(properties map[string]any, path string) string {
	holder, name := HolderOf(properties, path)
	text, _ := holder[name].(string)
	return text
}

// HolderOf splits a dotted path in a state's inputs or outputs into its last name and the map in which that name
// belongs, whether or not it is there. For "metadata.name" those are "name" and the metadata map. The map is not a copy,
// so the caller can set the value. It is nil if the path does not lead through maps.
func HolderOf(properties map[string]any, path string) (holder map[string]any, name string) {
	name, rest, nested := strings.Cut(path, ".")
	if !nested {
		return properties, name
	}
	holder, _ = properties[name].(map[string]any)
	return HolderOf(holder, rest)
}

// TagProperties picks, from a state's inputs or outputs, the top-level properties that may have its markers: its tags or
// labels, and [markers.HiddenKey], where markers are kept out of the program's sight. A caller can then decrypt or
// convert those alone. The values are not copies. family must not be nil.
func TagProperties(family *markers.Family, stored map[string]any) map[string]any {
	picked := map[string]any{}
	for _, path := range append(family.TagPaths(slices.Collect(maps.Keys(stored))), markers.HiddenKey) {
		name, _, _ := strings.Cut(path, ".")
		if value, ok := stored[name]; ok {
			picked[name] = value
		}
	}
	return picked
}

// Markers returns the markers in a state's inputs or outputs, hidden or not, as far as they can be read without the
// secrets key. secret is set if no stack marker can be read and the tags hold a secret, which may be where it is.
//
// It panics for a type whose provider plunge does not mark, so check [markers.InFamily] first.
func Markers(resourceType tokens.Type, stored map[string]any) (tags markers.Tags, secret bool) {
	family := markers.FamilyOf(resourceType)
	// This cannot fail for properties that were read from JSON. It makes a copy, so Reveal leaves the state as it is.
	properties, _ := structpb.NewStruct(TagProperties(family, stored))
	markers.Reveal(properties)
	_, tags = family.Find(properties)
	return tags, tags.Stack() == "" && props.HasSecret(structpb.NewStructValue(properties))
}
