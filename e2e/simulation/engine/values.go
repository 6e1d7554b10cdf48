package engine

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/records"
)

// This file converts properties between their three forms: the engine's, the state's and the providers'. Only a top-level property
// can be a secret here, and providers get it in the clear, as most bridged ones do. No map of properties is changed once it is made.

// Unknown stands for a value that a preview does not know.
const Unknown = plugin.UnknownStringValue

// Secret is the value of a secret input or output.
type Secret struct{ Value any }

// decrypted returns a stored state in the engine's form.
func (e *Engine) decrypted(stored *records.State) (_ *records.State, err error) {
	state := *stored
	for _, properties := range []*map[string]any{&state.Inputs, &state.Outputs} {
		*properties = maps.Clone(*properties)
		for name, value := range *properties {
			object, _ := value.(map[string]any)
			ciphertext, isSecret := object["ciphertext"].(string)
			if !isSecret {
				continue
			}
			plaintext, err := e.host.Decrypt(ciphertext)
			var secret Secret
			if err == nil {
				err = json.Unmarshal([]byte(plaintext), &secret.Value)
			}
			if err != nil {
				return nil, err
			}
			(*properties)[name] = secret
		}
	}
	return &state, nil
}

// encrypted returns a state as a journal entry has it. The backend may keep it and change it. Each secret gets a new ciphertext.
func (e *Engine) encrypted(s *slot) *records.State {
	state := e.view(s)
	state.Dependencies, state.Aliases = slices.Clone(state.Dependencies), slices.Clone(state.Aliases)
	for _, properties := range []*map[string]any{&state.Inputs, &state.Outputs} {
		if *properties = maps.Clone(*properties); len(*properties) == 0 {
			*properties = nil
		}
		for name, value := range *properties {
			if secret, isSecret := value.(Secret); isSecret {
				// The value came from JSON or from protobuf, so it can be encoded.
				plaintext, _ := json.Marshal(secret.Value)
				(*properties)[name] = map[string]any{sig.Key: sig.Secret, "ciphertext": e.host.Encrypt(string(plaintext))}
			}
		}
	}
	return state
}

// ForProvider returns properties as a provider is sent them.
func ForProvider(properties map[string]any) *structpb.Struct {
	sent := &structpb.Struct{Fields: make(map[string]*structpb.Value, len(properties))}
	for name, value := range properties {
		if secret, isSecret := value.(Secret); isSecret {
			value = secret.Value
		}
		converted, err := structpb.NewValue(value)
		if err != nil {
			panic(err)
		}
		sent.Fields[name] = converted
	}
	return sent
}

// ForConfigure returns a provider's configuration as it is sent. Unlike other properties, its secrets are marked as such.
func ForConfigure(properties map[string]any) *structpb.Struct {
	marked := maps.Clone(properties)
	for name, value := range properties {
		if secret, isSecret := value.(Secret); isSecret {
			marked[name] = map[string]any{sig.Key: sig.Secret, "value": secret.Value}
		}
	}
	return ForProvider(marked)
}

// fromProvider returns a provider's answer in the engine's form. A property is a secret if the answer says so, or if the property of
// that name in like is one.
func fromProvider(answer *structpb.Struct, like map[string]any) map[string]any {
	properties := answer.AsMap()
	for name, value := range properties {
		object, _ := value.(map[string]any)
		if _, wasSecret := like[name].(Secret); object[sig.Key] == sig.Secret {
			properties[name] = Secret{object["value"]}
		} else if wasSecret {
			properties[name] = Secret{value}
		}
	}
	return properties
}
