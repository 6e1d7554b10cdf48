package props

import (
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"
)

// Settings returns the values at a path in a provider's configuration. There a map may come as JSON in a string, and a
// Terraform block as a list of maps, so one path can have several values.
func Settings(config *structpb.Struct, path string) []*structpb.Value {
	values := []*structpb.Value{structpb.NewStructValue(config)}
	for name := range strings.SplitSeq(path, ".") {
		var inner []*structpb.Value
		for _, value := range values {
			inner = append(inner, expandSetting(Object(value).GetFields()[name])...)
		}
		values = inner
	}
	return values
}

// expandSetting decodes a value that is JSON in a string. It returns a list's members, or else the value alone.
func expandSetting(value *structpb.Value) (values []*structpb.Value) {
	value = Unwrap(value)
	if text := strings.TrimSpace(value.GetStringValue()); strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
		if decoded := new(structpb.Value); protojson.Unmarshal([]byte(text), decoded) == nil {
			value = Unwrap(decoded)
		}
	}
	if value.GetListValue() == nil && !IsAbsent(value) {
		return []*structpb.Value{value}
	}
	for _, item := range value.GetListValue().GetValues() {
		values = append(values, Unwrap(item))
	}
	return values
}
