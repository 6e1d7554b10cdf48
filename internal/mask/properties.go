package mask

import (
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/markers"
)

// MakeSecret wraps as secrets, in place, those of a provider's properties that would otherwise put a secret into the
// state in plain text: a provider can read a secret back from the cloud without knowing it to be one. live is what the
// provider returned. stored is the properties that live is to replace, as the state's JSON has them, and may be nil.
//
// A value is wrapped if stored has a secret at the same path, or if it is a new string in which finds sees a secret.
// A string value that stored already has in plain text, at any path, is not new. It is not passed to finds, which may
// have to decrypt the stack's secrets to answer.
func MakeSecret(live *structpb.Struct, stored map[string]any, finds func(text string) bool) {
	inTheClear := sync.OnceValue(func() map[string]bool { return TextsInClear(stored) })
	isNewSecret := func(text string) bool { return text != "" && !inTheClear()[text] && finds(text) }
	for name, value := range live.GetFields() {
		makeSecret(value, stored[name], isNewSecret)
	}
}

func makeSecret(value *structpb.Value, stored any, isNewSecret func(string) bool) {
	if props.IsSecret(value) || props.IsAbsent(value) {
		return
	}
	storedMap, _ := stored.(map[string]any)
	storedList, _ := stored.([]any)
	whole := storedMap[sig.Key] == sig.Secret || value.GetStringValue() != stored && isNewSecret(value.GetStringValue())
	for key := range props.Object(value).GetFields() {
		// A key cannot be wrapped by itself, so a secret in a new key makes the whole map secret.
		_, known := storedMap[key]
		whole = whole || !known && !markers.IsKey(key) && isNewSecret(key)
	}
	if whole {
		value.Kind = props.Secret(&structpb.Value{Kind: value.Kind}).Kind
		return
	}
	for key, inner := range props.Object(value).GetFields() {
		if !markers.IsKey(key) && key != props.DefaultsKey {
			makeSecret(inner, storedMap[key], isNewSecret)
		}
	}
	for i, inner := range value.GetListValue().GetValues() {
		var before any
		if i < len(storedList) {
			before = storedList[i]
		}
		makeSecret(inner, before, isNewSecret)
	}
}

// TextsInClear returns the set of strings and numbers that are in the clear, that is, outside any secret, in a resource's
// properties as the state's JSON has them. It does not return map keys.
func TextsInClear(stored map[string]any) map[string]bool {
	texts := map[string]bool{}
	var walk func(any)
	walk = func(value any) {
		switch value := value.(type) {
		case string:
			texts[value] = true
		case float64:
			for _, text := range numberTexts(value) {
				texts[text] = true
			}
		case []any:
			for _, item := range value {
				walk(item)
			}
		case map[string]any:
			for _, member := range value {
				if value[sig.Key] != sig.Secret {
					walk(member)
				}
			}
		}
	}
	walk(stored)
	return texts
}
