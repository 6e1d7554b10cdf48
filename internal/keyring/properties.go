package keyring

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	json "github.com/go-json-experiment/json/v1"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/records"
)

// This file converts a state's inputs or outputs between their stored form, which is decoded JSON with secrets as
// ciphertext, and the protobuf form of a provider's gRPC calls.

// lossless are the options with which properties go to their protobuf form and back unchanged.
var lossless = plugin.MarshalOptions{KeepSecrets: true, KeepUnknowns: true, KeepResources: true, KeepByteString: true}

// Plain returns stored properties with each secret as its plain value, which every provider accepts. A resource reference
// becomes its ID, an asset loses its contents but keeps its hash, and an unknown value is left out.
// If one secret cannot be decrypted, it returns nil and an error.
func (k *Keyring) Plain(stored map[string]any) (*structpb.Struct, error) {
	return k.decode(stored, plugin.MarshalOptions{ElideAssetContents: true})
}

// WithSecrets is [Keyring.Plain], but each secret is still marked as one.
func (k *Keyring) WithSecrets(stored map[string]any) (*structpb.Struct, error) {
	return k.decode(stored, plugin.MarshalOptions{ElideAssetContents: true, KeepSecrets: true})
}

// ForEngine returns stored properties in a form from which the engine would store the same values again, for a reply that
// plunge gives in a provider's place. It keeps secrets, unknown values, resource references and the contents of assets.
func (k *Keyring) ForEngine(stored map[string]any) (*structpb.Struct, error) {
	return k.decode(stored, lossless)
}

// PlainState returns a state's inputs and outputs, as [Keyring.Plain] does. If only one of the two fails, the other is
// returned along with the error.
func (k *Keyring) PlainState(state *records.State) (inputs, outputs *structpb.Struct, err error) {
	inputs, inputsErr := k.Plain(state.Inputs)
	outputs, err = k.Plain(state.Outputs)
	return inputs, outputs, cmp.Or(inputsErr, err)
}

func (k *Keyring) decode(stored map[string]any, options plugin.MarshalOptions) (*structpb.Struct, error) {
	properties, err := stack.DeserializeProperties(stored, k)
	if err != nil {
		return nil, fmt.Errorf("decrypt its state: %w", err)
	}
	return plugin.MarshalProperties(properties, options)
}

// encodeInto sets properties in stored, which must not be nil, with their secrets encrypted.
func (k *Keyring) encodeInto(ctx context.Context, stored map[string]any, properties resource.PropertyMap) error {
	encoded, err := stack.SerializeProperties(ctx, properties, k, false)
	if err != nil {
		return err
	}
	// Pulumi's serializer returns a struct for each secret, but a stored state has only the maps that JSON decodes to.
	text, err := json.Marshal(encoded)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, &stored)
}

// ToStore returns the stored form of now, which is to replace stored as a state's inputs or outputs. It changes neither,
// and fails if now has an unknown value. A property that has not changed keeps its stored form, since only that has the
// contents of its assets.
//
// A changed property is encrypted where now marks it as secret, or as a whole if secret names it, as Pulumi's
// additionalSecretOutputs option does. That it was a secret in stored is not enough: call [KnownSecrets.MakeSecret] on now first.
func (k *Keyring) ToStore(ctx context.Context, stored map[string]any, now *structpb.Struct, secret []resource.PropertyKey) (map[string]any, error) {
	before, err := k.WithSecrets(stored)
	if err != nil {
		return nil, err
	}
	properties, err := plugin.UnmarshalProperties(now, plugin.MarshalOptions{KeepSecrets: true, KeepResources: true, RejectUnknowns: true})
	if err != nil {
		return nil, err
	}
	next := map[string]any{}
	for key, value := range properties {
		if name := string(key); proto.Equal(before.Fields[name], now.Fields[name]) {
			next[name] = stored[name]
			delete(properties, key)
		} else if slices.Contains(secret, key) && !value.IsSecret() {
			properties[key] = resource.MakeSecret(value)
		}
	}
	return next, k.encodeInto(ctx, next, properties)
}
