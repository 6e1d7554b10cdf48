package markers

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/props"
)

// Shape is the form of a property that holds tags.
type Shape int

// The shapes that plunge writes.
const (
	// Map maps keys to values.
	Map Shape = iota
	// Pairs is a list of {key, value}.
	Pairs
	// CapitalPairs is a list of {Key, Value}.
	CapitalPairs
)

func (s Shape) fields() (key, value string) {
	if s == CapitalPairs {
		return "Key", "Value"
	}
	return "key", "value"
}

// shapeOf returns the shape that a value of tags has.
func shapeOf(tagsValue *structpb.Value) Shape {
	switch items := tagsValue.GetListValue().GetValues(); {
	case tagsValue.GetListValue() == nil:
		return Map
	case len(items) > 0 && props.Object(items[0]).GetFields()["Key"] != nil:
		return CapitalPairs
	}
	return Pairs
}

// tagsIn returns the tags in a value of any [Shape], by key.
func tagsIn(tagsValue *structpb.Value) map[string]*structpb.Value {
	all := maps.Clone(props.Object(tagsValue).GetFields())
	if all == nil {
		all = map[string]*structpb.Value{}
	}
	key, value := shapeOf(tagsValue).fields()
	for _, item := range tagsValue.GetListValue().GetValues() {
		if pair := props.Object(item); props.Text(pair, key) != "" {
			all[props.Text(pair, key)] = pair.Fields[value]
		}
	}
	delete(all, props.DefaultsKey)
	return all
}

// otherTagsIn returns the tags that are not markers.
func otherTagsIn(tagsValue *structpb.Value) map[string]*structpb.Value {
	others := tagsIn(tagsValue)
	maps.DeleteFunc(others, func(key string, _ *structpb.Value) bool { return IsKey(key) })
	return others
}

func markersIn(tagsValue *structpb.Value) Tags {
	tags := Tags{}
	for key, value := range tagsIn(tagsValue) {
		if text := props.Unwrap(value).GetStringValue(); IsKey(key) && text != "" {
			tags[key] = text
		}
	}
	// The store's marker alone does not count. Whoever removed the other markers meant to release the object.
	if len(tags) == 1 {
		delete(tags, StoreKey)
	}
	return tags
}

// hasBothMarkers reports whether a value is a map or a list of tags that has the stack's marker and the URN's.
func hasBothMarkers(tagsValue *structpb.Value) bool {
	// This is asked of every value in a resource, so rule most of them out cheaply.
	if tagsValue.GetListValue() == nil && tagsValue.GetStructValue().GetFields()[StackKey] == nil {
		return false
	}
	all := tagsIn(tagsValue)
	return all[StackKey] != nil && all[URNKey] != nil
}

// addTag adds a tag to a map or a list of tags that does not have its key yet.
func addTag(tagsValue *structpb.Value, shape Shape, key string, value *structpb.Value) {
	if list := tagsValue.GetListValue(); list != nil {
		keyField, valueField := shape.fields()
		list.Values = append(list.Values, structpb.NewStructValue(&structpb.Struct{Fields: map[string]*structpb.Value{
			keyField: structpb.NewStringValue(key), valueField: value,
		}}))
		return
	}
	object := tagsValue.GetStructValue()
	if object.Fields == nil {
		object.Fields = map[string]*structpb.Value{}
	}
	object.Fields[key] = value
}

// setMarkers replaces the markers in a map or a list of tags. If they are already equal it changes nothing, so that a
// list keeps its order.
func setMarkers(tagsValue *structpb.Value, shape Shape, tags Tags) {
	if len(tags) > 0 && maps.Equal(markersIn(tagsValue), tags) {
		return
	}
	if list := tagsValue.GetListValue(); list != nil {
		key, _ := shape.fields()
		list.Values = slices.DeleteFunc(list.Values, func(item *structpb.Value) bool { return IsKey(props.Text(props.Object(item), key)) })
	} else {
		maps.DeleteFunc(tagsValue.GetStructValue().Fields, func(key string, _ *structpb.Value) bool { return IsKey(key) })
	}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		addTag(tagsValue, shape, key, structpb.NewStringValue(tags[key]))
	}
}

// Read returns the markers among a resource's inputs or outputs, secret or not.
func (p Placement) Read(properties *structpb.Struct) Tags {
	return markersIn(props.At(properties, p.Property))
}

// Write makes tags the only markers in a resource's inputs, and reports whether it could. It cannot
// while the whole property is unknown, as in a preview, or has another shape.
func (p Placement) Write(inputs *structpb.Struct, tags Tags) bool {
	tagsValue := props.Place(inputs, p.Property)
	switch {
	case tagsValue == nil || !p.fits(tagsValue):
		return false
	case props.IsAbsent(tagsValue) && p.Shape == Map:
		tagsValue.Kind = &structpb.Value_StructValue{StructValue: &structpb.Struct{}}
	case props.IsAbsent(tagsValue):
		tagsValue.Kind = &structpb.Value_ListValue{ListValue: &structpb.ListValue{}}
	}
	setMarkers(tagsValue, p.Shape, tags)
	return true
}

func (p Placement) fits(tagsValue *structpb.Value) bool {
	return props.IsAbsent(tagsValue) || p.Shape == Map && props.Object(tagsValue) != nil || p.Shape != Map && tagsValue.GetListValue() != nil
}

// Rewrite replaces the markers in every map or list of tags, at any depth, that has both the stack's marker and the
// URN's. If tags is empty it removes them, as is needed where a program has copied another resource's tags.
func Rewrite(properties *structpb.Struct, tags Tags) {
	props.Walk(properties, func(value *structpb.Value) {
		if hasBothMarkers(value) {
			setMarkers(value, shapeOf(value), tags)
		}
	})
}

// InputsKey is the output in which some providers keep the inputs of their last create or update, to diff against.
const InputsKey = "__inputs"

// Mirror copies the markers from outputs to the same places in inputs: the placement's property, and any input that the
// provider derives from it, such as tagsAll. A provider that diffs those inputs then finds no change in the markers.
func (p Placement) Mirror(inputs, outputs *structpb.Struct) {
	for _, path := range append(slices.Collect(maps.Keys(inputs.GetFields())), p.Property) {
		tagsValue := props.At(outputs, path)
		if live := markersIn(tagsValue); len(live) > 0 {
			Placement{Property: path, Shape: shapeOf(tagsValue)}.Write(inputs, live)
		}
	}
}

// KeepOthers copies into inputs the tags at path that only the live object's outputs have, so that an update with these
// inputs does not remove them. It copies no markers, and does nothing unless the tags in inputs have markers already.
func KeepOthers(inputs, outputs *structpb.Struct, path string) {
	tagsValue := props.At(inputs, path)
	have, live := tagsIn(tagsValue), tagsIn(props.At(outputs, path))
	for _, key := range slices.Sorted(maps.Keys(live)) {
		// AWS keeps its own tags, and rejects them in a request.
		if have[key] == nil && live[key] != nil && hasBothMarkers(tagsValue) && !IsKey(key) && !strings.HasPrefix(key, awsReservedPrefix) {
			addTag(tagsValue, shapeOf(tagsValue), key, proto.CloneOf(live[key]))
		}
	}
}

// Holders returns the paths at which inputs have markers: the placement's property, and any that the provider has
// derived from it.
func (p Placement) Holders(inputs *structpb.Struct) (paths []string) {
	for _, path := range append(props.Names(inputs), p.Property) {
		if hasBothMarkers(props.At(inputs, path)) && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}
