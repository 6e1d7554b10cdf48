package markers

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/props"
)

// This file moves the markers out of a resource's tags and back, so that a program never sees them there. Callers hide
// them in what goes to Pulumi's engine, and reveal them in what comes from it, on its way to a provider or to the state.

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

// Hide moves the markers out of the tags in a resource's inputs or outputs, and into [HiddenKey]. [Reveal] undoes that
// exactly.
//
// If the tags held nothing but markers, the whole property is moved, so that the program sees none. Set keepEmpty if
// the program gave empty tags, to leave them empty instead. Tags that are a secret, or that the provider always returns,
// such as tagsAll, are also left empty.
func (f *Family) Hide(properties *structpb.Struct, keepEmpty bool) {
	for _, path := range f.TagPaths(slices.Collect(maps.Keys(properties.GetFields()))) {
		tagsValue := props.At(properties, path)
		if !slices.ContainsFunc(slices.Collect(maps.Keys(tagsIn(tagsValue))), IsKey) {
			continue
		}
		hidden := tagsValue
		if keepEmpty || len(otherTagsIn(tagsValue)) > 0 || hasUnknownItem(tagsValue) || slices.Contains(alwaysPresent, path) || props.IsWrapped(properties, path) {
			hidden = takeMarkers(tagsValue)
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
func hasUnknownItem(tagsValue *structpb.Value) bool {
	key, _ := shapeOf(tagsValue).fields()
	return slices.ContainsFunc(tagsValue.GetListValue().GetValues(), func(item *structpb.Value) bool { return props.Text(props.Object(item), key) == "" })
}

// takeMarkers removes the markers from a map or a list of tags, and returns them in the same shape. In a list, a null
// stands for each other tag that comes before a marker, so that the order can be restored.
func takeMarkers(tagsValue *structpb.Value) *structpb.Value {
	list := tagsValue.GetListValue()
	if list == nil {
		taken := maps.Clone(tagsValue.GetStructValue().Fields)
		maps.DeleteFunc(taken, func(key string, _ *structpb.Value) bool { return !IsKey(key) })
		setMarkers(tagsValue, Map, nil)
		return structpb.NewStructValue(&structpb.Struct{Fields: taken})
	}
	shape, taken := shapeOf(tagsValue), &structpb.ListValue{}
	key, _ := shape.fields()
	for i, item := range list.Values {
		if IsKey(props.Text(props.Object(item), key)) {
			for len(taken.Values) < i {
				taken.Values = append(taken.Values, structpb.NewNullValue())
			}
			taken.Values = append(taken.Values, item)
		}
	}
	setMarkers(tagsValue, shape, nil)
	return structpb.NewListValue(taken)
}

// Reveal puts hidden markers back among the tags, which may have been changed since. It drops those whose tags have
// become unknown, or have another shape.
func Reveal(properties *structpb.Struct) {
	hidden := props.Object(properties.GetFields()[HiddenKey])
	delete(properties.GetFields(), HiddenKey)
	for path, taken := range hidden.GetFields() {
		tagsValue, items := props.Place(properties, path), props.Unwrap(taken).GetListValue()
		switch {
		case tagsValue == nil:
		case items != nil && (props.IsAbsent(tagsValue) || tagsValue.GetListValue() != nil):
			tagsValue.Kind = structpb.NewListValue(withItemsAt(tagsValue, items)).Kind
		case items == nil && props.IsAbsent(tagsValue):
			tagsValue.Kind = taken.Kind
		case items == nil && props.Object(tagsValue) != nil:
			setMarkers(tagsValue, Map, nil)
			for key, value := range props.Object(taken).GetFields() {
				addTag(tagsValue, Map, key, value)
			}
		}
	}
}

// withItemsAt returns a list of tags with its markers replaced by items, each at the index that it had. A null in items
// is skipped.
func withItemsAt(tagsValue *structpb.Value, items *structpb.ListValue) *structpb.ListValue {
	if tagsValue.GetListValue() != nil {
		setMarkers(tagsValue, shapeOf(tagsValue), nil)
	}
	return &structpb.ListValue{Values: props.InsertInPlace(tagsValue.GetListValue().GetValues(), items.Values)}
}
