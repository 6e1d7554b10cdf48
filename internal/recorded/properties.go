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

// Text is the string at a path in a state's properties, or "" if there is none or it is a secret.
func Text(properties map[string]any, path string) string {
	holder, name := ParentMap(properties, path)
	text, _ := holder[name].(string)
	return text
}

// ParentMap follows a dotted path through a state's properties, and returns the map that has its last name, or nil.
func ParentMap(properties map[string]any, path string) (holder map[string]any, name string) {
	name, rest, nested := strings.Cut(path, ".")
	if !nested {
		return properties, name
	}
	holder, _ = properties[name].(map[string]any)
	return ParentMap(holder, rest)
}

// TagProperties picks, from a state's inputs or outputs, the properties that may have its markers.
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

// Markers finds the markers in a state's inputs or outputs, with no key. secret is set if they may be in ciphertext.
func Markers(resourceType tokens.Type, stored map[string]any) (tags markers.Tags, secret bool) {
	family := markers.FamilyOf(resourceType)
	// What was read from JSON converts.
	properties, _ := structpb.NewStruct(TagProperties(family, stored))
	markers.Reveal(properties)
	_, tags = family.Find(properties)
	return tags, tags.Stack() == "" && props.HasSecret(structpb.NewStructValue(properties))
}
