package run

import (
	"context"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/intercept"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/records"
)

// This file makes sure that an update with --continue-on-error ends. Pulumi's engine has two faults there:
//
//   - When the delete of a delete-first replacement fails, the program is never told, and waits for ever.
//     So do a few other steps whose journal entry fails. The [stallWatch] then interrupts the CLI.
//   - When the journal fails for a component's or the stack's outputs, the CLI panics. One reply answers
//     a whole batch, so [Run.replyTo] acknowledges such a batch, and stops its steps in another way.

// followSteps keeps the list of running steps up to date after a batch. err is the batch's failure.
func (r *Run) followSteps(entries []*journal.Entry, err error) {
	mayHang := err != nil
	for _, entry := range entries {
		if entry == nil {
			continue
		}
		operation, running := r.running[entry.OperationID]
		switch {
		case entry.Begins() && err == nil:
			r.running[entry.OperationID] = *entry.Operation
		case running && (entry.Kind == apitype.JournalEntryKindSuccess || entry.Kind == apitype.JournalEntryKindFailure || entry.Problem != nil):
			delete(r.running, entry.OperationID)
			mayHang = mayHang || entry.Kind == apitype.JournalEntryKindFailure && r.mayDeleteFirst(operation)
		}
	}
	r.stall.setRunning(len(r.running))
	if mayHang && r.update.Command.ContinuesOnError {
		r.stall.start(r.interruptCLI)
	}
}

// mayDeleteFirst reports whether an operation may be the first half of a replacement, which the journal does not say.
func (r *Run) mayDeleteFirst(operation records.Operation) bool {
	return operation.Type == apitype.OperationTypeDeleting && !r.update.Command.IsDestroy()
}

// replyTo returns what the engine is told of a batch that has failed with err, or has been stored if err is nil.
// A failure that the engine is not told of still fails each later step, and the update.
func (r *Run) replyTo(entries []*journal.Entry, err error) error {
	if err == nil || !slices.ContainsFunc(entries, isNotOutputs) {
		return nil
	}
	if !r.update.Command.ContinuesOnError {
		return err
	}
	if !slices.ContainsFunc(entries, carriesOutputs) || slices.ContainsFunc(entries, r.needsRefusal) {
		return intercept.ErrUpdateStopped
	}
	for _, entry := range entries {
		if entry != nil && entry.Begins() {
			r.stopped[entry.OperationID] = true
			r.update.Table.Change(entry.Operation.Resource.URN, func(row *steps.Row) { row.IsStopped = true })
		}
	}
	return nil
}

func isNotOutputs(entry *journal.Entry) bool {
	return entry == nil || entry.Kind != apitype.JournalEntryKindOutputs
}

// carriesOutputs reports whether the failure of an entry would fail the outputs of a component or of the
// stack: it has those outputs, or it is the unchanged state that they are later added to.
func carriesOutputs(entry *journal.Entry) bool {
	return entry != nil && (entry.Kind == apitype.JournalEntryKindOutputs || !isAwaited(entry) && entry.State != nil && !entry.State.Custom)
}

// needsRefusal reports whether only a failed reply can keep an entry's step from having an effect. That
// is so if its provider runs without the proxy, or if the program has hooks that run before the provider.
func (r *Run) needsRefusal(entry *journal.Entry) bool {
	// There is no telling what the engine does after an entry that plunge does not understand.
	if journal.Check(entry) != nil {
		return true
	}
	if !entry.Begins() {
		return false
	}
	state := entry.Operation.Resource
	return len(state.ResourceHooks) > 0 || state.Manages() && !r.isWrapped(state)
}

func (r *Run) interruptCLI(isFirst bool) {
	ctx := context.Background()
	if isFirst {
		r.update.Report.Notify(ctx, "with --continue-on-error, Pulumi waits for ever for a step that has failed; interrupting it, now that no other step is running")
	}
	if r.runner.Interrupt != nil {
		r.runner.Interrupt(ctx)
	}
}
