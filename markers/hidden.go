package markers

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/props"
)

// This file moves the markers out of a resource's tags and back, so that a program never sees them there.

// HiddenKey is the property in which Pulumi's engine carries a resource's markers. The engine keeps a property whose
// name begins with "__" from policy checks and from its display, and the language SDKs keep it from the program.
//
// Its value has, for the path of each map or list of tags, the markers that belong there.
const HiddenKey = "__plunge"

// alwaysPresent are the tags that a provider derives from the program's. Their schemas say that they are never missing.
var alwaysPresent = []string{"tagsAll", "effectiveLabels", "pulumiLabels", "terraformLabels"}

// TagPaths lists, given the names of a resource's inputs or outputs, each path at which they may have markers.
func (f *Family) TagPaths(names []string) []string {
	paths := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		lower := strings.ToLower(name)
		return !strings.Contains(lower, "tag") && !strings.Contains(lower, "label")
	})
	if !slices.Contains(paths, f.Usual.Property) {
		paths = append(paths, f.Usual.Property)
	}
	return paths
}

// Hide moves the markers among a resource's inputs or outputs to [HiddenKey]. [Reveal] undoes that exactly.
// Tags that consist of markers alone go as a whole, unless keepEmpty says that the program has given empty ones.
func (f *Family) Hide(properties *structpb.Struct, keepEmpty bool) {
	for _, path := range f.TagPaths(slices.Collect(maps.Keys(properties.GetFields()))) {
		holder := props.At(properties, path)
		if !slices.ContainsFunc(slices.Collect(maps.Keys(entries(holder))), IsKey) {
			continue
		}
		hidden := holder
		if keepEmpty || len(othersIn(holder)) > 0 || hasUnknownItem(holder) || slices.Contains(alwaysPresent, path) || props.IsWrapped(properties, path) {
			hidden = takeMarkers(holder)
		} else {
			props.Remove(properties, path)
		}
		if props.Object(properties.Fields[HiddenKey]) == nil {
			properties.Fields[HiddenKey] = structpb.NewStructValue(&structpb.Struct{Fields: map[string]*structpb.Value{}})
		}
		props.Object(properties.Fields[HiddenKey]).Fields[path] = hidden
	}
}

// hasUnknownItem reports whether a list of tags has one whose key a preview does not know.
func hasUnknownItem(holder *structpb.Value) bool {
	key, _ := shapeOf(holder).fields()
	return slices.ContainsFunc(holder.GetListValue().GetValues(), func(item *structpb.Value) bool { return props.Text(props.Object(item), key) == "" })
}

// takeMarkers removes a holder's markers, and returns them in the same shape. In a list, a null stands for each other
// tag that comes before a marker.
func takeMarkers(holder *structpb.Value) *structpb.Value {
	list := holder.GetListValue()
	if list == nil {
		taken := maps.Clone(holder.GetStructValue().Fields)
		maps.DeleteFunc(taken, func(key string, _ *structpb.Value) bool { return !IsKey(key) })
		put(holder, Map, nil)
		return structpb.NewStructValue(&structpb.Struct{Fields: taken})
	}
	shape, taken := shapeOf(holder), &structpb.ListValue{}
	key, _ := shape.fields()
	for i, item := range list.Values {
		if IsKey(props.Text(props.Object(item), key)) {
			for len(taken.Values) < i {
				taken.Values = append(taken.Values, structpb.NewNullValue())
			}
			taken.Values = append(taken.Values, item)
		}
	}
	put(holder, shape, nil)
	return structpb.NewListValue(taken)
}

// Reveal puts hidden markers back among the tags, which may have been changed since. It drops those whose tags have
// become unknown, or have another shape.
func Reveal(properties *structpb.Struct) {
	hidden := props.Object(properties.GetFields()[HiddenKey])
	delete(properties.GetFields(), HiddenKey)
	for path, taken := range hidden.GetFields() {
		holder, items := props.Place(properties, path), props.Unwrap(taken).GetListValue()
		switch {
		case holder == nil:
		case items != nil && (props.IsAbsent(holder) || holder.GetListValue() != nil):
			holder.Kind = structpb.NewListValue(withItemsAt(holder, items)).Kind
		case items == nil && props.IsAbsent(holder):
			holder.Kind = taken.Kind
		case items == nil && props.Object(holder) != nil:
			put(holder, Map, nil)
			for key, value := range props.Object(taken).GetFields() {
				add(holder, Map, key, value)
			}
		}
	}
}

// withItemsAt returns a holder's other tags, with each item that is not null at its former place among them.
func withItemsAt(holder *structpb.Value, items *structpb.ListValue) *structpb.ListValue {
	if holder.GetListValue() != nil {
		put(holder, shapeOf(holder), nil)
	}
	return &structpb.ListValue{Values: props.InsertInPlace(holder.GetListValue().GetValues(), items.Values)}
}
