package run

import (
	"context"
	"maps"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// This file turns what the journal has changed into records, and writes them.

// commit writes what the journal has changed, along with the claims that have been planned.
func (r *Run) commit(ctx context.Context) error {
	if r.isFrozen {
		return nil
	}
	r.stage()
	return r.update.Stack.Ledger.Commit(ctx)
}

// finishEarlierRenames stores the state that the run starts from, if a rename that was cut short has left its old record behind. That has to
// come before the run's own changes. A rename back to that record could otherwise leave the resource in both.
//
// If it fails, the run stores nothing more, since the old record may or may not be there. No step has begun yet, so no result is lost.
func (r *Run) finishEarlierRenames(ctx context.Context) {
	if r.hasStaged || !r.update.Stack.Ledger.HasRedirects() {
		return
	}
	if err := r.commit(ctx); err != nil {
		r.fail(err)
		r.isFrozen = true
	}
}

// writeRenamesBefore commits what is staged, if that renames a resource on which a step is about to begin, as the rename of its parent does.
// The step can only claim a record that is stored.
func (r *Run) writeRenamesBefore(ctx context.Context, begins []*journal.Entry) error {
	stack := r.update.Stack
	for _, entry := range begins {
		state := entry.Operation.Resource
		for _, urn := range append([]resource.URN{state.URN}, state.Aliases...) {
			if stack.Ledger.IsInRename(stack.ResourceKey(r.journal.CurrentURN(urn))) {
				return r.commit(ctx)
			}
		}
	}
	return nil
}

// stage gives the ledger what the journal has changed since the last time, and writes nothing. Each record also says
// how the stack owns its object, by markers or by the record alone, which comes from the resource's row.
func (r *Run) stage() {
	u, changes := r.update, r.journal.Changes()
	if !r.hasStaged {
		// The journal's first report has the whole state, so any other record is left over from a run that was cut
		// short, and is staged for removal. Examples are the old record of a rename, and outputs with no stack
		// resource.
		u.Stack.AddAbsent(changes.Resources)
		r.hasStaged = true
	}
	r.deferRespelledInputs(changes.Resources)
	u.Stack.StageResources(changes.Resources, stacks.Origin{
		LastRecord: u.Stack.Record, Program: u.Settings.Program,
		Decision: func(urn resource.URN) owners.Decision { return u.Table.Row(urn).Marking.Decision() },
	})
	if changes.Extras != nil {
		u.Stack.StageExtras(changes.Extras)
	}
}

// deferRespelledInputs takes out of changed each resource of which Pulumi's own refresh has changed nothing but the
// inputs. Once the run completes, it puts back those that no later step has changed.
//
// A provider's Read often returns the same inputs in another form, and the resource's own step then puts the program's
// form back. Writing both would cost two writes for each resource in a run that changes nothing.
func (r *Run) deferRespelledInputs(changed map[resource.URN]journal.Resource) {
	stack := r.update.Stack
	for urn, now := range changed {
		delete(r.deferredWrites, urn)
		if r.isCompleted || len(now.States) != 1 || !r.update.Table.Row(urn).IsOnlyRefreshed {
			continue
		}
		stored := stack.Ledger.Stored(stack.ResourceKey(urn))
		if stored == nil || len(stored.States) != 1 {
			continue
		}
		withOldInputs, probe := *now.States[0], *stored
		withOldInputs.Inputs = stored.States[0].Inputs
		probe.States, probe.Pending, probe.MovedTo = []*records.State{&withOldInputs}, now.Pending, ""
		if stack.Ledger.Unchanged(stack.ResourceKey(urn), &probe) {
			r.deferredWrites[urn] = now
			delete(changed, urn)
		}
	}
	if r.isCompleted {
		maps.Copy(changed, r.deferredWrites)
	}
}
