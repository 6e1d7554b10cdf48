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

// This file decides whether operations may begin. It notes each in its resource's row, applies the guards, vets all
// that the operations lead to deleting, and plans the claims.

// beginning holds the states of the operations that one batch begins, by what is done to them.
type beginning struct {
	// deletes are the states that are being deleted, and writes those that are being created, updated or imported.
	deletes, writes []*records.State
	// replaced are the old states of the resources whose replacements are being created or imported.
	replaced []*records.State
}

// begin vets the operations that the engine is about to start, and adds them to the journal. The next commit claims their records.
// It returns the states that they delete.
func (r *Run) begin(ctx context.Context, begins []*journal.Entry) (deleting []*records.State, _ error) {
	var operations []records.Operation
	for _, entry := range begins {
		if !r.applied[entry.SequenceID] {
			operations = append(operations, *entry.Operation)
		}
	}
	if err := r.checkWrapped(operations); err != nil {
		return nil, err
	}
	batch := r.noteBeginning(operations)
	forecast := r.foresee(batch.deletes)
	if err := cmp.Or(r.checkAliases(ctx, batch.writes...), r.guardSteps(ctx, batch, forecast)); err != nil {
		return nil, err
	}
	if err := r.checkReadersBeforeSteps(ctx, batch, forecast); err != nil {
		return nil, err
	}
	if err := r.vet(ctx, batch, forecast); err != nil {
		return nil, err
	}
	r.planClaims(batch, forecast)
	r.vetter().Approve(batch.deletes, forecast.Staying)
	for _, entry := range begins {
		if err := r.apply(entry); err != nil {
			return nil, err
		}
	}
	return batch.deletes, nil
}

// noteBeginning sorts operations by kind. It also puts in each resource's row what the provider hooks cannot learn from
// the engine's call, such as the resource's parent and its old states.
func (r *Run) noteBeginning(operations []records.Operation) (batch beginning) {
	u := r.update
	for _, operation := range operations {
		state := operation.Resource
		u.Log.Debug("the engine begins a step", "operation", operation.Type, "urn", state.URN)
		isDelete := operation.Type == apitype.OperationTypeDeleting
		if isDelete {
			// This comes first, since the state is read by other goroutines once its secrets are included.
			shareUnchanged(state, u.Start.Current(state.URN))
		}
		u.Report.Secrets.IncludeStates(u.Stack.Keys, state)
		if isDelete {
			batch.deletes = append(batch.deletes, state)
			continue
		}
		var olds []*records.State
		for _, urn := range append([]resource.URN{state.URN}, state.Aliases...) {
			u.Table.Change(urn, func(row *steps.Row) { row.IsStepped = true })
			olds = append(olds, slices.DeleteFunc(r.journal.States(r.journal.CurrentURN(urn)), func(old *records.State) bool { return old.Delete })...)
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

// expectedMarkers says which markers count as a resource's own: those that name its URN, and those that name a former
// URN or store which the records of its old states list.
func (r *Run) expectedMarkers(urn resource.URN, olds []*records.State) deletevet.Object {
	stack := r.update.Stack
	expected := stack.Owners().Expect(records.Ownership{}, urn)
	for _, old := range olds {
		if record := stack.Record(r.journal.CurrentURN(old.URN)); record != nil {
			more := stack.Owners().Expect(*record.Ownership, old.URN)
			expected.URNs, expected.Stores = lists.AppendNew(expected.URNs, more.URNs...), lists.AppendNew(expected.Stores, more.Stores...)
			expected.ImportedAs = more.ImportedAs
		}
	}
	return expected
}

// foresee works out what else the engine is going to delete after the deletes that are beginning, so that all of them
// can be vetted and claimed before the first. Once that forecast is final, later batches are told only which states
// stay.
func (r *Run) foresee(beginning []*records.State) deletes.Forecast {
	if len(beginning) == 0 || r.staying != nil {
		return deletes.Forecast{Staying: r.staying}
	}
	u := r.update
	progress := deletes.Progress{
		All: r.journal.All(), CurrentURN: r.journal.CurrentURN, IsDestroy: u.Command.IsDestroy(), IsPartial: u.Command.IsPartial(),
		AwaitingResult: r.awaitingResult(),
		Stepped:        u.Table.Where(func(row *steps.Row) bool { return row.IsStepped }),
		BeingReplaced:  map[resource.URN]resource.ID{},
		Failed:         u.Table.Where(func(row *steps.Row) bool { return row.HasFailed }),
	}
	for _, urn := range u.Table.Where(func(row *steps.Row) bool { return row.ReplacesID != "" }) {
		progress.BeingReplaced[urn] = u.Table.Row(urn).ReplacesID
	}
	for _, operation := range r.running {
		if operation.Type == apitype.OperationTypeDeleting && !operation.Resource.Delete {
			progress.Deleting = append(progress.Deleting, r.journal.CurrentURN(operation.Resource.URN))
		}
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

// awaitingResult lists the resources that the engine has had a provider check, and has sent no result for yet.
func (r *Run) awaitingResult() []resource.URN {
	return r.update.Table.Where(func(row *steps.Row) bool { return row.AwaitsResult })
}

// guardSteps refuses the batch if the guards or the stack's rules do not allow all that it leads to.
func (r *Run) guardSteps(ctx context.Context, batch beginning, forecast deletes.Forecast) (err error) {
	u := r.update
	next := guards.Steps{
		Deletes: r.withoutRecreated(batch.deletes), ToFollow: r.withoutRecreated(forecast.Going), Replaced: r.withoutRecreated(batch.replaced),
		IsReplacement: forecast.IsReplacement, IsDestroy: u.Command.IsDestroy(), Start: u.Base.Resources,
	}
	if len(next.Deletes)+len(next.Replaced) == 0 {
		return nil
	}
	if next.Protected, err = r.readProtection(ctx); err != nil {
		return err
	}
	if u.Settings.Guards.NoReplace && len(next.Deletes) > 0 {
		next.AwaitingResult = r.awaitingResult()
		next.Unwrapped = slices.DeleteFunc(slices.Clone(next.Deletes), r.isWrapped)
	}
	if r.preview != nil {
		next.Previewed = r.preview.removals
	}
	if r.removals == nil {
		r.removals = next.Previewed.ForUpdate(r.journal.CurrentURN)
	}
	return r.removals.Admit(u.Settings.Guards, next)
}

// withoutRecreated leaves out the states whose objects the default refresh has found gone, and is having created again.
// Pulumi shows those as replacements, but nothing is lost, so the guards do not count them.
func (r *Run) withoutRecreated(states []*records.State) []*records.State {
	return slices.DeleteFunc(slices.Clone(states), r.update.Table.IsRecreated)
}

// vet judges the deletes that are beginning, those that will follow, and the old object of each replacement that is beginning.
func (r *Run) vet(ctx context.Context, batch beginning, forecast deletes.Forecast) error {
	vetter := r.vetter()
	// The engine may not start a replaced object's provider until it deletes that object. If no other provider can read
	// the object now, it is vetted when its delete begins.
	reachable := slices.DeleteFunc(slices.Clone(batch.replaced), func(old *records.State) bool { return !vetter.CanReach(old) })
	return cmp.Or(vetter.CheckProgramAge(batch.replaced), vetter.Vet(ctx, slices.Concat(batch.deletes, forecast.Going, reachable), nil))
}

// planClaims has the next commit claim each record whose resource the run is going to delete, replace or rename. The record of an
// operation that begins is claimed in any case, by the write of that operation.
func (r *Run) planClaims(batch beginning, forecast deletes.Forecast) {
	stack := r.update.Stack
	for _, state := range slices.Concat(batch.deletes, forecast.Going, batch.replaced) {
		stack.Ledger.PlanRemoval(stack.ResourceKey(r.journal.CurrentURN(state.URN)))
	}
	for _, state := range batch.writes {
		for _, alias := range state.Aliases {
			stack.Ledger.PlanRename(stack.ResourceKey(r.journal.CurrentURN(alias)), stack.ResourceKey(state.URN))
		}
	}
}
