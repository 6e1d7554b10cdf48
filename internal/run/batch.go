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
)

// Journal takes in one batch of the engine's journal entries. When it returns nil, the engine goes on with the operations that they
// begin. That means that the batch is durable, or else that the run has failed and those operations will be stopped before they reach
// a provider: see [Run.replyTo].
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
		// To the engine, a resource whose inputs its refresh has respelled does not stay as it is.
		r.wasUnawaited.Store(!hadDeferred && ledger.Writes() == writes && !slices.ContainsFunc(entries, isAwaited))
		r.followSteps(entries, err)
		reply = r.replyTo(entries, err)
	})
	return reply
}

// takeIn is the path of a batch. It returns nil only when the entries are durable, and their operations may begin.
func (r *Run) takeIn(ctx context.Context, entries []*journal.Entry) error {
	r.failIfCallRefused()
	// The results come first, since they count even if no further step may begin.
	begins, anyRejected := r.applyResults(entries)
	if r.isFrozen {
		return r.failure
	}
	if len(begins) > 0 && r.failure == nil {
		// Vetting needs the former names that the batch's results have given.
		r.stage()
		r.fail(r.begin(ctx, begins))
	}
	// One commit writes both the results and the claims.
	err := r.commit(ctx)
	r.fail(err)
	if len(begins) > 0 && r.failure != nil {
		r.withdraw(ctx, begins)
		return r.failure
	}
	r.noteInterruptedCreates(begins)
	if err == nil {
		r.removeOutdatedNotes(ctx, entries)
	}
	if anyRejected {
		return r.failure
	}
	return err
}

// withdraw takes back the claims and the approvals of operations that may not begin after all.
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

// isAwaited reports whether the engine waits for the reply to an entry. It does not for a resource that stays as it is.
func isAwaited(entry *journal.Entry) bool {
	return entry == nil || entry.Begins() || entry.IsRefresh ||
		entry.Kind != apitype.JournalEntryKindBegin && (entry.Kind != apitype.JournalEntryKindSuccess || entry.RemoveOld == nil || entry.State == nil)
}

// WasUnawaited guesses that the engine has gone on without the reply to the last batch.
func (r *Run) WasUnawaited() bool { return r.wasUnawaited.Load() }

// Receipt tells the job whether the last batch has been stored, and in which store.
func (r *Run) Receipt() protocol.Receipt {
	return protocol.Receipt{Stored: !r.hasFailed.Load(), Store: r.update.Stack.Store.Stamp()}
}
