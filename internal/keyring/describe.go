package keyring

import (
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// Describe decrypts a state, and its provider's if that is not nil, so that package deletevet can tell whether it has the same
// object as another. What cannot be decrypted is left out.
func (k *Keyring) Describe(state, provider *records.State) deletevet.Description {
	described := deletevet.Description{Type: state.Type, ID: string(state.ID), ProviderID: recorded.KeyOf(state).ProviderID}
	described.Inputs, described.Outputs, _ = k.PlainState(state)
	if provider != nil {
		described.ProviderConfig, _ = k.Plain(provider.Inputs)
	}
	return described
}

// IsRetained reports whether a state's object stays in the cloud when the state is deleted: by Pulumi's retainOnDelete option, or by an
// input such as skipDestroy, which may be a secret. terraformType is called only if it matters.
func (k *Keyring) IsRetained(state *records.State, terraformType func() string) bool {
	family := markers.FamilyOf(state.Type)
	if state.RetainOnDelete || family == nil {
		return state.RetainOnDelete
	}
	return deletevet.LeavesObject(family.Package, terraformType, func(name string) *structpb.Value {
		// A provider deletes by the outputs, which also have its own defaults. A value that cannot be decrypted counts as unset.
		stored := state.Outputs[name]
		if stored == nil {
			stored = state.Inputs[name]
		}
		plain, _ := k.Plain(map[string]any{name: stored})
		return plain.GetFields()[name]
	})
}
