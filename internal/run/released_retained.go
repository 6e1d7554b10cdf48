package run

import (
	"context"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file tells which objects outlive the delete of their resource: those with Pulumi's retainOnDelete option,
// perhaps those with deletedWith, and those that their provider leaves, as for the skipDestroy input.

// isRetained reports whether a state's object stays in the cloud when the state is deleted.
func (o *openStack) isRetained(state *records.State, terraformType func() string) bool {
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
		plain, _ := o.forProvider(map[string]any{name: stored})
		return plain.GetFields()[name]
	})
}

// noteRetained notes as released the objects that deletes which are about to begin may leave in the cloud.
func (u *Update) noteRetained(ctx context.Context, deletes []*records.State) error {
	var retained []release
	for _, state := range deletes {
		// An object that is gone may have left its ID to its replacement.
		if !state.Manages() || u.table.object(keyOf(state)).isGone() {
			continue
		}
		// The engine takes a deletedWith option on trust, and programs also use it just to skip a delete.
		if !u.table.object(keyOf(state)).goesWithAnother && !u.isRetained(state, func() string { return u.terraformTypeOf(ctx, state) }) {
			continue
		}
		retained = append(retained, release{marked: state.URN, id: state.ID})
		u.table.changeObject(keyOf(state), func(r *objectRow) { r.notedRetained = true })
	}
	return u.session.noteReleased(ctx, retained)
}

// terraformTypeOf returns "" if the state's provider cannot be asked.
func (u *Update) terraformTypeOf(ctx context.Context, state *records.State) string {
	p := u.session.providerOf(state)
	if p == nil {
		return ""
	}
	// The catalog warns if it cannot be read.
	described, _ := p.describeType(ctx, state.Type, p.liveClient)
	return described.Native
}
