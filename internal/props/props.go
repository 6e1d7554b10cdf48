// Package props reads and edits resource properties in the form that provider calls carry them, where any value may be
// wrapped as a secret or an output, or be unknown. A path is property names joined by dots; it cannot index a list,
// or name a key that has a dot in it.
//
// It must not know of markers (the tags that plunge puts on live objects), of records (a resource's stored state), or
// of any particular resource type.
package props

import (
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/lists"
)

// DefaultsKey is the key under which the Terraform bridge lists the defaults that it has filled in. It may be in any
// map.
const DefaultsKey = "__defaults"

// RawStateKey is the output in which the Terraform bridge notes how its own state differs from the other outputs. It has to be removed
// if those are changed, and the bridge then goes by its schema.
const RawStateKey = "__pulumi_raw_state_delta"

// Unwrap returns the value inside any secret and output wrappers. Other values, and outputs that are unknown, are
// returned as they are.
func Unwrap(value *structpb.Value) *structpb.Value {
	for {
		fields := value.GetStructValue().GetFields()
		kind := fields[sig.Key].GetStringValue()
		if kind != sig.Secret && kind != sig.OutputValue || fields["value"] == nil {
			return value
		}
		value = fields["value"]
	}
}

// Object returns the map inside a value, or nil if it is not a map. An asset and an unknown output do not count as
// maps.
func Object(value *structpb.Value) *structpb.Struct {
	if object := Unwrap(value).GetStructValue(); object.GetFields()[sig.Key] == nil {
		return object
	}
	return nil
}

// At returns the unwrapped value at a path, or nil. If the path leads through an unknown value, it returns that value.
func At(properties *structpb.Struct, path string) *structpb.Value {
	value := structpb.NewStructValue(properties)
	for name := range strings.SplitSeq(path, ".") {
		if IsUnknown(value) {
			break
		}
		value = Unwrap(Object(value).GetFields()[name])
	}
	return value
}

// Text returns the string at a path, or "" if there is none or it is unknown.
func Text(properties *structpb.Struct, path string) string {
	if value := At(properties, path); !IsUnknown(value) {
		return value.GetStringValue()
	}
	return ""
}

// Place returns the unwrapped value at a path, for the caller to change in place. It adds any maps that are missing on
// the way, and the value itself as null. It returns nil if the path leads through something that is not a map.
// Any wrappers stay in the properties, so a secret that is changed this way is still a secret.
func Place(properties *structpb.Struct, path string) *structpb.Value {
	value := structpb.NewStructValue(properties)
	for name := range strings.SplitSeq(path, ".") {
		if IsAbsent(value) {
			value.Kind = &structpb.Value_StructValue{StructValue: &structpb.Struct{}}
		}
		object := Object(value)
		if object == nil {
			return nil
		}
		if object.Fields == nil {
			object.Fields = map[string]*structpb.Value{}
		}
		if object.Fields[name] == nil {
			object.Fields[name] = structpb.NewNullValue()
		}
		value = Unwrap(object.Fields[name])
	}
	return value
}

// Remove takes out the value at a path.
func Remove(properties *structpb.Struct, path string) {
	parent, name := parentOf(properties, path)
	delete(parent.GetFields(), name)
}

// IsWrapped reports whether the value at a path is itself wrapped as a secret or an output.
func IsWrapped(properties *structpb.Struct, path string) bool {
	parent, name := parentOf(properties, path)
	return Unwrap(parent.GetFields()[name]) != parent.GetFields()[name]
}

func parentOf(properties *structpb.Struct, path string) (parent *structpb.Struct, name string) {
	if cut := strings.LastIndex(path, "."); cut >= 0 {
		return Object(At(properties, path[:cut])), path[cut+1:]
	}
	return properties, path
}

// InsertInPlace puts items that were left out of a list back at their positions, and returns the longer list. Each goes
// at the index that it has in items, or at the end if the list is too short. A null in items stands for a member that
// was not left out, and is skipped. As with [slices.Insert], the list's array may be overwritten.
func InsertInPlace(list, items []*structpb.Value) []*structpb.Value {
	for i, item := range items {
		if !IsAbsent(item) {
			list = slices.Insert(list, min(i, len(list)), item)
		}
	}
	return list
}

// IsEmpty reports whether a value is a map or a list with nothing in it. A map with only [DefaultsKey] counts as
// empty. A wrapped map is looked into, but a wrapped list is never empty unless the caller unwraps it first.
func IsEmpty(value *structpb.Value) bool {
	if object := Object(value); object != nil {
		return len(object.Fields) == 0 || len(object.Fields) == 1 && object.Fields[DefaultsKey] != nil
	}
	return value.GetListValue() != nil && len(value.GetListValue().Values) == 0
}

// IsAbsent reports whether a value is missing or null. It does not unwrap the value, so a secret null is not absent.
func IsAbsent(value *structpb.Value) bool {
	_, isNull := value.GetKind().(*structpb.Value_NullValue)
	return isNull || value.GetKind() == nil
}

var unknowns = []string{
	plugin.UnknownBoolValue, plugin.UnknownNumberValue, plugin.UnknownStringValue, plugin.UnknownArrayValue,
	plugin.UnknownAssetValue, plugin.UnknownArchiveValue, plugin.UnknownObjectValue,
}

// IsUnknown reports whether a value stands for one that a preview cannot know.
func IsUnknown(value *structpb.Value) bool {
	value = Unwrap(value)
	return slices.Contains(unknowns, value.GetStringValue()) || value.GetStructValue().GetFields()[sig.Key].GetStringValue() == sig.OutputValue
}

// HasUnknown reports whether anything among the properties is unknown.
func HasUnknown(properties *structpb.Struct) (found bool) {
	Walk(properties, func(value *structpb.Value) { found = found || IsUnknown(value) })
	return found
}

// Walk calls visit with every value in the properties, unwrapped. A map or a list is visited after its contents.
func Walk(properties *structpb.Struct, visit func(*structpb.Value)) {
	var walk func(*structpb.Value)
	walk = func(value *structpb.Value) {
		value = Unwrap(value)
		for _, inner := range Object(value).GetFields() {
			walk(inner)
		}
		for _, inner := range value.GetListValue().GetValues() {
			walk(inner)
		}
		visit(value)
	}
	for _, value := range properties.GetFields() {
		walk(value)
	}
}

// Names returns the top-level names that any of the property maps has, sorted and once each.
func Names(all ...*structpb.Struct) []string {
	var names []string
	for _, properties := range all {
		names = slices.AppendSeq(names, maps.Keys(properties.GetFields()))
	}
	return lists.Union(names)
}
