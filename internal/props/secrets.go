package props

import (
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"google.golang.org/protobuf/types/known/structpb"
)

// IsSecret reports whether a value is wrapped as a secret.
func IsSecret(value *structpb.Value) bool {
	fields := value.GetStructValue().GetFields()
	return fields[sig.Key].GetStringValue() == sig.Secret ||
		fields[sig.Key].GetStringValue() == sig.OutputValue && fields["secret"].GetBoolValue()
}

// Secret wraps a value as a secret.
func Secret(value *structpb.Value) *structpb.Value {
	return structpb.NewStructValue(&structpb.Struct{Fields: map[string]*structpb.Value{sig.Key: structpb.NewStringValue(sig.Secret), "value": value}})
}

// KeepSecrets wraps as a secret, in place, each output whose input of the same name is a secret. A list is wrapped
// whole if any of its members is.
func KeepSecrets(outputs, inputs *structpb.Struct) {
	for name, input := range inputs.GetFields() {
		output := outputs.GetFields()[name]
		switch {
		case output == nil || IsSecret(output):
		case IsSecret(input), input.GetListValue() != nil && HasSecret(input):
			outputs.Fields[name] = Secret(output)
		default:
			KeepSecrets(Object(output), Object(input))
		}
	}
}

// HasSecret reports whether a value is a secret, or has one anywhere inside it.
func HasSecret(value *structpb.Value) bool {
	return IsSecret(value) || slices.ContainsFunc(value.GetListValue().GetValues(), HasSecret) ||
		slices.ContainsFunc(slices.Collect(maps.Values(value.GetStructValue().GetFields())), HasSecret)
}

// Plain returns a deep copy of the properties without secret and output wrappers.
func Plain(properties *structpb.Struct) *structpb.Struct {
	var plain func(*structpb.Value) *structpb.Value
	plain = func(value *structpb.Value) *structpb.Value {
		switch value = Unwrap(value); {
		case value.GetStructValue() != nil:
			return structpb.NewStructValue(Plain(value.GetStructValue()))
		case value.GetListValue() != nil:
			list := &structpb.ListValue{}
			for _, item := range value.GetListValue().Values {
				list.Values = append(list.Values, plain(item))
			}
			return structpb.NewListValue(list)
		}
		return &structpb.Value{Kind: value.GetKind()}
	}
	copied := &structpb.Struct{Fields: map[string]*structpb.Value{}}
	for name, value := range properties.GetFields() {
		copied.Fields[name] = plain(value)
	}
	return copied
}
