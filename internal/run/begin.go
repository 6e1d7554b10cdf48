package run

import (
	"cmp"
	"context"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/deletes"
	"github.com/plunge-iac/plunge/internal/guards"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/records"
)

// This file decides whether operations may begin: it notes each in its row, vets all that they lead to deleting, and plans the claims.

// beginning sorts the operations of one batch.
type beginning struct {
	// deletes are the states that are being deleted, and writes those that are being created, updated or imported.
	deletes, writes []*records.State
	// replaced are the states whose replacements are being created or imported.
	replaced []*records.State
}

// begin vets the operations that the engine is about to start, and adds them to the journal. The next commit claims their records.
func (r *Run) begin(ctx context.Context, begins []*journal.Entry) error {
	var operations []records.Operation
	for _, entry := range begins {
		if !r.applied[entry.SequenceID] {
			operations = append(operations, *entry.Operation)
		}
	}
	if err := r.checkWrapped(operations); err != nil {
		return err
	}
	batch := r.noteBeginning(operations)
	forecast := r.foresee(batch.deletes)
	if err := r.guardSteps(batch, forecast); err != nil {
		return err
	}
	if err := r.vet(ctx, batch, forecast); err != nil {
		return err
	}
	if err := r.noteRetained(ctx, batch.deletes); err != nil {
		return err
	}
	r.planClaims(batch, forecast)
	r.vetter().Approve(batch.deletes, forecast.Staying)
	for _, entry := range begins {
		if err := r.apply(entry); err != nil {
			return err
		}
	}
	return nil
}

// noteBeginning puts in each resource's row what the provider hooks cannot learn from the engine's call.
func (r *Run) noteBeginning(operations []records.Operation) (batch beginning) {
	u := r.update
	for _, operation := range operations {
		state := operation.Resource
		u.Log.Debug("the engine begins a step", "operation", operation.Type, "urn", state.URN)
		u.Report.Secrets.IncludeStates(u.Stack.Keys, state)
		if operation.Type == apitype.OperationTypeDeleting {
			batch.deletes = append(batch.deletes, state)
			continue
		}
		var olds []*records.State
		for _, urn := range append([]resource.URN{state.URN}, state.Aliases...) {
			u.Table.Change(urn, func(row *steps.Row) { row.IsStepped = true })
			olds = append(olds, slices.DeleteFunc(r.journal.States(r.journal.Current(urn)), func(old *records.State) bool { return old.Delete })...)
		}
		if recorded.IsCreate(operation) || operation.Type == recorded.Importing {
			batch.replaced = append(batch.replaced, olds...)
		}
		if state.Manages() {
			batch.writes = append(batch.writes, state)
			begun := &steps.Begun{
				IsImport: operation.Type == recorded.Importing, Parent: state.Parent, Olds: olds, IgnoreChanges: state.IgnoreChanges,
				Expected: r.expectedMarkers(state.URN, olds),
			}
			u.Table.Change(state.URN, func(row *steps.Row) { row.Begun = begun })
		}
	}
	return batch
}

// expectedMarkers says which markers count as a resource's own: those of its URN, and those that the records of its old states allow.
func (r *Run) expectedMarkers(urn resource.URN, olds []*records.State) deletevet.Object {
	stack := r.update.Stack
	expected := stack.Owners().Expect(records.Ownership{}, urn)
	for _, old := range olds {
		if record := stack.Record(r.journal.Current(old.URN)); record != nil {
			more := stack.Owners().Expect(*record.Ownership, old.URN)
			expected.Names, expected.Stores = lists.AppendNew(expected.Names, more.Names...), lists.AppendNew(expected.Stores, more.Stores...)
			expected.ImportedAs = more.ImportedAs
		}
	}
	return expected
}

// foresee works out what else the engine is going to delete after the deletes that are beginning. Once that is final, and so has been
// vetted and claimed, later batches need only to know what stays.
func (r *Run) foresee(beginning []*records.State) deletes.Forecast {
	if len(beginning) == 0 || r.staying != nil {
		return deletes.Forecast{Staying: r.staying}
	}
	u := r.update
	progress := deletes.Progress{
		All: r.journal.All(), Current: r.journal.Current, IsDestroy: u.Command.IsDestroy(), IsPartial: u.Command.IsPartial(),
		AwaitingResult: r.awaitingResult(),
		Stepped:        u.Table.Where(func(row *steps.Row) bool { return row.IsStepped }),
		Failed:         u.Table.Where(func(row *steps.Row) bool { return row.HasFailed }),
	}
	for _, urn := range u.Table.Where(func(row *steps.Row) bool { return row.ReplacesID != "" }) {
		progress.BeingReplaced = append(progress.BeingReplaced, u.Table.Row(urn).ReplacesID)
	}
	if r.preview != nil {
		progress.Previewed = r.preview.plan.Deletes
	}
	forecast := deletes.Foresee(progress, beginning)
	u.Log.Debug("worked out what the run will delete", "states", len(forecast.Going), "forReplacement", forecast.IsReplacement, "final", forecast.IsFinal)
	if forecast.IsFinal {
		r.staying = forecast.Staying
	}
	return forecast
}

func (r *Run) awaitingResult() []resource.URN {
	return r.update.Table.Where(func(row *steps.Row) bool { return row.AwaitsResult })
}

// guardSteps refuses the batch if the guards do not allow all that it leads to.
func (r *Run) guardSteps(batch beginning, forecast deletes.Forecast) error {
	u := r.update
	if u.Settings.Guards.IsZero() {
		return nil
	}
	next := guards.Steps{
		Deletes: r.withoutRecreated(batch.deletes), ToFollow: r.withoutRecreated(forecast.Going), Replaced: r.withoutRecreated(batch.replaced),
		IsReplacement: forecast.IsReplacement, IsDestroy: u.Command.IsDestroy(),
	}
	if len(next.Deletes)+len(next.Replaced) == 0 {
		return nil
	}
	if u.Settings.Guards.NoReplace && len(next.Deletes) > 0 {
		next.AwaitingResult = r.awaitingResult()
		next.Unwrapped = slices.DeleteFunc(slices.Clone(next.Deletes), r.isWrapped)
	}
	if r.preview != nil {
		next.Previewed = r.preview.removals
	}
	if r.removals == nil {
		r.removals = next.Previewed.ForUpdate(r.journal.Current)
	}
	return r.removals.Admit(u.Settings.Guards, next)
}

// withoutRecreated leaves out the states whose objects are gone already. The guards do not count those.
func (r *Run) withoutRecreated(states []*records.State) []*records.State {
	return slices.DeleteFunc(slices.Clone(states), r.update.Table.IsRecreated)
}

// vet judges the deletes that are beginning, those that will follow, and the old object of each replacement that is beginning.
func (r *Run) vet(ctx context.Context, batch beginning, forecast deletes.Forecast) error {
	vetter := r.vetter()
	// The engine may start the old provider of a replacement only for its delete. If none can stand in, the old object is vetted then.
	reachable := slices.DeleteFunc(slices.Clone(batch.replaced), func(old *records.State) bool { return !vetter.CanReach(old) })
	return cmp.Or(vetter.CheckProgramAge(batch.replaced), vetter.Vet(ctx, slices.Concat(batch.deletes, forecast.Going, reachable), nil))
}

// planClaims has the next commit claim each record whose resource the run is going to delete, replace or rename. The record of an
// operation that begins is claimed in any case, by the write of that operation.
func (r *Run) planClaims(batch beginning, forecast deletes.Forecast) {
	stack := r.update.Stack
	for _, state := range slices.Concat(batch.deletes, forecast.Going, batch.replaced) {
		stack.Ledger.PlanRemoval(stack.ResourceKey(r.journal.Current(state.URN)))
	}
	for _, state := range batch.writes {
		for _, alias := range state.Aliases {
			stack.Ledger.PlanRename(stack.ResourceKey(r.journal.Current(alias)), stack.ResourceKey(state.URN))
		}
	}
}
