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

// KeepSecrets wraps as a secret each value in outputs whose counterpart in inputs is a secret, in nested maps too. A
// list is wrapped whole if its counterpart has a secret anywhere in it. Only outputs is changed.
//
// A provider may return a secret unwrapped. The engine wraps it again after its own calls, and this does the same where
// the engine has no part. The two maps need not be a resource's outputs and inputs: any two with matching names will do.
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

// Plain returns a deep copy of the properties without secret and output wrappers, so its secrets are in the clear. An
// unknown output has no value to take out, and keeps its wrapper.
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
