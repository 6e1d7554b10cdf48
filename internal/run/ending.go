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

// trackSteps keeps the list of running operations up to date after a batch, and starts the stall watch if the batch may
// leave the engine waiting for ever. err is the batch's failure.
func (r *Run) trackSteps(entries []*journal.Entry, err error) {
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

// mayDeleteFirst reports whether an operation may be the delete of a delete-first replacement. The journal does not
// say, so any delete counts, except in a destroy.
func (r *Run) mayDeleteFirst(operation records.Operation) bool {
	return operation.Type == apitype.OperationTypeDeleting && !r.update.Command.IsDestroy()
}

// replyTo returns what the engine is told of a batch that has failed with err, or has been stored if err is nil. The
// first case that fits decides:
//
//   - A batch with nothing but outputs is acknowledged. It begins no operation that an error would have to stop.
//   - Without --continue-on-error, the engine gets err.
//   - A batch whose failure would make the CLI panic is acknowledged, if the provider hooks can stop each operation
//     that it begins. Those operations are marked as stopped.
//   - Any other batch gets [intercept.ErrUpdateStopped]. The CLI prints the reply for each step that it goes on to
//     try, so the cause is kept for the end.
//
// A failure that the engine is not told of still fails each later step, and the update.
func (r *Run) replyTo(entries []*journal.Entry, err error) error {
	if err == nil || !slices.ContainsFunc(entries, isNotOutputs) {
		return nil
	}
	if !r.update.Command.ContinuesOnError {
		return err
	}
	if !slices.ContainsFunc(entries, carriesOutputs) || slices.ContainsFunc(entries, r.needsErrorReply) {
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

// carriesOutputs reports whether an error in reply to an entry would fail the outputs of a component or of the stack.
// That is so for the entry with those outputs. It is also so for the result of an unchanged component, since the engine
// adds the outputs to that state later.
func carriesOutputs(entry *journal.Entry) bool {
	return entry != nil && (entry.Kind == apitype.JournalEntryKindOutputs || !isAwaited(entry) && entry.State != nil && !entry.State.Custom)
}

// needsErrorReply reports whether only an error in reply can keep an entry's step from having an effect. That is so if
// its provider's calls do not pass through plunge, or if it has Pulumi resource hooks, which may run before the
// provider is called.
func (r *Run) needsErrorReply(entry *journal.Entry) bool {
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

// interruptCLI is what the stall watch calls. The first time, it tells the user why.
func (r *Run) interruptCLI(isFirst bool) {
	ctx := context.Background()
	if isFirst {
		r.update.Report.Notify(ctx, "with --continue-on-error, Pulumi waits for ever for a step that has failed; interrupting it, now that no other step is running")
	}
	if r.runner.Interrupt != nil {
		r.runner.Interrupt(ctx)
	}
}
