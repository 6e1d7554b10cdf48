package keyring

import (
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// Describe returns what package deletevet needs in order to tell whether two states stand for the same cloud object.
// provider is the state of the resource's provider, or nil if that is not known. The inputs, the outputs and the provider's
// configuration are each nil as a whole if one of their secrets cannot be decrypted.
func (k *Keyring) Describe(state, provider *records.State) deletevet.Description {
	described := deletevet.Description{Type: state.Type, ID: string(state.ID), ProviderID: recorded.KeyOf(state).ProviderID}
	described.Inputs, described.Outputs, _ = k.PlainState(state)
	if provider != nil {
		described.ProviderConfig, _ = k.Plain(provider.Inputs)
	}
	return described
}

// IsRetained reports whether a state's object stays in the cloud when the resource is deleted. It does with Pulumi's
// retainOnDelete option, with a setting such as skipDestroy, which may be a secret, and for a few types always.
// terraformType returns the type's name in the bridged Terraform provider, such as "aws_lambda_function". Finding that
// out can be costly, so it is called only if the answer depends on it.
func (k *Keyring) IsRetained(state *records.State, terraformType func() string) bool {
	family := markers.FamilyOf(state.Type)
	if state.RetainOnDelete || family == nil {
		return state.RetainOnDelete
	}
	return deletevet.LeavesObject(family.Package, terraformType, func(name string) *structpb.Value {
		// The outputs come first, since they are what a provider's Delete goes by, and they include its defaults.
		// A value that cannot be decrypted counts as unset.
		stored := state.Outputs[name]
		if stored == nil {
			stored = state.Inputs[name]
		}
		plain, _ := k.Plain(map[string]any{name: stored})
		return plain.GetFields()[name]
	})
}
