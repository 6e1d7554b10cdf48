package props

import (
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"
)

// Settings returns the unwrapped values at a path in a provider's configuration or a resource's inputs. Unlike [At], it
// decodes JSON in a string, which is how a map or a list in a configuration may come, and it follows the path into
// every member of a list, since a Terraform block may come as a list of maps. A list at the end of the path gives its
// members. A path that is not set, or that leads through an unknown value, gives nothing.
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
