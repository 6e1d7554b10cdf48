package markers

import (
	"maps"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"google.golang.org/protobuf/types/known/structpb"
)

// Read returns the markers among a resource's inputs or outputs, secret or not.
func (p Placement) Read(properties *structpb.Struct) Tags {
	tags := Tags{}
	for key, value := range unwrap(properties.GetFields()[p.Property]).GetStructValue().GetFields() {
		if text := unwrap(value).GetStringValue(); isKey(key) && text != "" {
			tags[key] = text
		}
	}
	return tags
}

// Write makes tags the only markers in a resource's inputs, and reports whether it could. It cannot
// while the whole property is unknown, as in a preview, or is not a map.
func (p Placement) Write(inputs *structpb.Struct, tags Tags) bool {
	if inputs.Fields == nil {
		inputs.Fields = map[string]*structpb.Value{}
	}
	if inputs.Fields[p.Property] == nil {
		inputs.Fields[p.Property] = structpb.NewNullValue()
	}
	holder := unwrap(inputs.Fields[p.Property])
	if _, isNull := holder.GetKind().(*structpb.Value_NullValue); isNull {
		holder.Kind = &structpb.Value_StructValue{StructValue: &structpb.Struct{}}
	}
	existing := holder.GetStructValue()
	if existing == nil || existing.Fields[sig.Key] != nil {
		return false
	}
	if existing.Fields == nil {
		existing.Fields = map[string]*structpb.Value{}
	}
	maps.DeleteFunc(existing.Fields, func(key string, _ *structpb.Value) bool { return isKey(key) })
	for key, value := range tags {
		existing.Fields[key] = structpb.NewStringValue(value)
	}
	return true
}

// unwrap looks inside secrets and known outputs.
func unwrap(value *structpb.Value) *structpb.Value {
	for {
		fields := value.GetStructValue().GetFields()
		kind := fields[sig.Key].GetStringValue()
		if kind != sig.Secret && kind != sig.OutputValue || fields["value"] == nil {
			return value
		}
		value = fields["value"]
	}
}
