package run

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/released"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/records"
)

// This file keeps the stack's notes of retained objects up to date. An object that stays in the cloud when its resource
// is deleted, as with retainOnDelete, has the stack's markers and no record, just like one whose record was lost. A
// note in the store tells the two apart, so that a later create does not bind the retained object, that is, take it for
// its own. These notes belong to package released, and are not the lines for the user in notes.go.

// writeRetainedNotes stores a note for each object that a delete which is about to begin may leave in the cloud. Call it once their
// records are claimed. Until then, another run may have replaced one of those objects with a new one of the same ID.
func (r *Run) writeRetainedNotes(ctx context.Context, deletes []*records.State) error {
	u := r.update
	var retained []released.Object
	for _, state := range deletes {
		// An object that is gone may have left its ID to its replacement.
		object := u.Table.ObjectOf(state)
		if !state.Manages() || object.IsGone() {
			continue
		}
		// The engine takes a deletedWith option on trust, and programs also use it just to skip a delete.
		if object.GoesWithAnother || u.Stack.Keys.IsRetained(state, func() string { return r.terraformTypeOf(ctx, state) }) {
			u.Log.Debug("a delete may leave its object in the cloud, which is noted so that no create binds it", "urn", state.URN)
			retained = append(retained, released.Object{MarkedAs: state.URN, ID: state.ID})
			u.Table.ChangeObject(recorded.KeyOf(state), func(object *steps.Object) { object.NotedRetained = true })
		}
	}
	return released.Write(ctx, u.Stack.Store, retained)
}

// terraformTypeOf returns the Terraform type behind a bridged resource, such as aws_s3_bucket. It returns "" if the
// state's provider cannot be asked. The error is dropped because DescribeType warns of it.
func (r *Run) terraformTypeOf(ctx context.Context, state *records.State) string {
	p := r.update.Providers.Of(state)
	if p == nil {
		return ""
	}
	described, _ := p.DescribeType(ctx, state.Type, p.Client)
	return described.Native
}

// removeRetainedNotes removes the notes that a stored batch has put out of date: those of the objects that it has
// created or changed, or is about to delete from the cloud. That is safe because the run has claimed their records.
func (r *Run) removeRetainedNotes(ctx context.Context, entries []*journal.Entry) {
	u := r.update
	var claimed []*records.State
	for _, entry := range entries {
		if journal.Check(entry) != nil {
			continue
		}
		if entry.Begins() && entry.Operation.Type == apitype.OperationTypeDeleting {
			if state := entry.Operation.Resource; u.Table.ObjectOf(state).NotedRetained {
				r.hooks.Released.Remember(state)
			} else {
				claimed = append(claimed, state)
			}
		} else if operation, isRunning := r.running[entry.OperationID]; isRunning && entry.Kind == apitype.JournalEntryKindSuccess {
			record := u.Stack.Ledger.Stored(u.Stack.ResourceKey(operation.Resource.URN))
			if record != nil && len(record.States) > 0 && !record.States[0].Delete {
				claimed = append(claimed, record.States[0])
			}
		}
	}
	r.hooks.Released.RemoveForClaimed(ctx, claimed)
}
