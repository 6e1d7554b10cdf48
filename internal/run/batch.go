package run

import (
	"context"
	"errors"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/records"
)

// Journal takes in one batch of the engine's journal entries, and returns the reply. When that is nil, the engine goes
// on with the operations that the batch begins.
//
// A nil reply usually means that the batch is stored. But some batches have to be acknowledged although the run has
// failed, and their operations are then stopped before they reach a provider: see [Run.replyTo]. [Run.Receipt] tells
// whether the run has failed.
func (r *Run) Journal(ctx context.Context, entries []*journal.Entry) (reply error) {
	// A result that is in hand is stored even if the CLI has stopped waiting.
	ctx = context.WithoutCancel(ctx)
	defer r.stall.busy()()
	for _, entry := range entries {
		if entry != nil {
			r.update.Stack.Keys.RevealMarkers(ctx, entry.Carried()...)
		}
	}
	r.worker.do(func() {
		if r.update.Command.IsPreview || r.isCompleted {
			reply = errors.New("this update takes no journal entries")
			return
		}
		ledger := r.update.Stack.Ledger
		writes, hadDeferred := ledger.Writes(), len(r.deferredWrites) > 0
		err := r.takeIn(ctx, entries)
		// A deferred write means that a refresh has changed some resource's inputs. The engine then takes the program's
		// inputs for a change, and waits for the reply, even though nothing needs writing.
		r.wasUnawaited.Store(!hadDeferred && ledger.Writes() == writes && !slices.ContainsFunc(entries, isAwaited))
		r.trackSteps(entries, err)
		reply = r.replyTo(entries, err)
	})
	return reply
}

// takeIn applies a batch's results, vets the operations that it begins, and writes both to the store. It returns nil
// only when the entries are stored, and their operations may begin.
func (r *Run) takeIn(ctx context.Context, entries []*journal.Entry) error {
	r.failIfCallRefused()
	if r.hasBeenLetThrough(entries) {
		return nil
	}
	r.finishEarlierRenames(ctx)
	for _, entry := range entries {
		r.checkReadersOfOutputs(ctx, entry)
	}
	// The results come first, since they count even if no further step may begin.
	begins, anyRejected := r.applyResults(ctx, entries)
	if r.isFrozen {
		return r.failure
	}
	var deleting []*records.State
	if len(begins) > 0 && r.failure == nil {
		// A result in this batch may have renamed a resource. Staging puts the former URN in its record, which vetting
		// needs in order to accept markers that still name that URN.
		r.stage()
		r.fail(r.writeRenamesBefore(ctx, begins))
	}
	if len(begins) > 0 && r.failure == nil {
		var err error
		deleting, err = r.begin(ctx, begins)
		r.fail(err)
	}
	// One commit writes both the results and the claims.
	err := r.commit(ctx)
	if r.fail(err); r.failure == nil {
		r.fail(r.writeRetainedNotes(ctx, deleting))
	}
	if len(begins) > 0 && r.failure != nil {
		r.withdraw(ctx, begins)
		return r.failure
	}
	r.noteInterruptedCreates(begins)
	if err == nil {
		r.removeRetainedNotes(ctx, entries)
	}
	if anyRejected {
		return r.failure
	}
	return err
}

// hasBeenLetThrough reports whether a batch has been stored before, and its operations have been allowed to begin. The CLI sends a batch again if
// it lost the reply, and has to get the same one. After any other, those operations would count as running, and never end.
func (r *Run) hasBeenLetThrough(entries []*journal.Entry) bool {
	isNew := func(entry *journal.Entry) bool { return entry == nil || !r.applied[entry.SequenceID] }
	return !slices.ContainsFunc(entries, isNew) && slices.ContainsFunc(entries, func(entry *journal.Entry) bool {
		_, isRunning := r.running[entry.OperationID]
		return isRunning && entry.Begins()
	})
}

// withdraw undoes [Run.begin] for operations that may not start after all. It takes their claims and pending operations
// out of the records, and takes back the approval without which no delete reaches a provider.
func (r *Run) withdraw(ctx context.Context, begins []*journal.Entry) {
	r.update.Log.Debug("the run has failed, so these steps do not begin", "steps", len(begins))
	for _, entry := range begins {
		// The CLI sends a batch again if it lost the reply. An operation that was let through then may be under way.
		if _, isRunning := r.running[entry.OperationID]; !isRunning {
			r.journal.Abandon(entry.OperationID)
			r.update.Table.ChangeObject(recorded.KeyOf(entry.Operation.Resource), func(object *steps.Object) { object.Approved = nil })
		}
	}
	r.update.Stack.Ledger.CancelRemovals()
	r.fail(r.commit(ctx))
}

// isAwaited reports whether the engine may be waiting for the reply to an entry. It does not wait for the two entries
// of an unchanged resource: a begin with no operation, and a success that puts a state in place of an old one. The
// result of an update looks the same as the latter, and only the write that it causes tells them apart.
func isAwaited(entry *journal.Entry) bool {
	return entry == nil || entry.Begins() || entry.IsRefresh ||
		entry.Kind != apitype.JournalEntryKindBegin && (entry.Kind != apitype.JournalEntryKindSuccess || entry.RemoveOld == nil || entry.State == nil)
}

// WasUnawaited guesses whether the engine has gone on without the reply to the last batch, as it does when the batch
// has only unchanged resources. The caller can then delay the reply at no cost, so that the CLI sends fewer and larger
// batches.
func (r *Run) WasUnawaited() bool { return r.wasUnawaited.Load() }

// Receipt goes with the reply to each batch. It tells the job whether it can rely on that batch being stored, and in
// which store. Stored is false from the run's first failure on, so the job then keeps its own copy of the results.
func (r *Run) Receipt() protocol.Receipt {
	return protocol.Receipt{Stored: !r.hasFailed.Load(), Store: r.update.Stack.Store.Stamp()}
}
