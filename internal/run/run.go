// Package run takes one Pulumi preview, update, refresh, destroy or import from its beginning to its end. It decides
// whether each step may start, and stores each step's result.
//
// The engine reports its work in batches of journal entries. It sends a `begin` entry before each call to a provider,
// waits for the reply, and later sends the result. So each step passes through these stages:
//
//	begin     the engine announces an operation                       batch.go
//	vet       each delete that it leads to is judged                  begin.go, with package vetting
//	claim     its record is claimed in the store, before the reply    begin.go and commit.go
//	provider  the engine calls the provider                           package intercept
//	commit    the result is written to the record                     results.go and commit.go
//
// A preview has no journal. It is judged at its end, from its events, in preview.go.
//
// The comments use these words:
//
//   - A record is the stored state of one resource. To claim it is to write this run's ID into it, which keeps other
//     runs from changing that resource. The ledger holds a stack's records in memory: changes are staged in it, and a
//     commit writes them to the store.
//   - Markers are the tags by which a cloud object names the stack and the resource that own it. To vet a delete is
//     to check that the object is this resource's to delete.
//   - Guards are the user's own limits on a run, such as --no-replace. A refusal is a named error with which plunge
//     declines to go on.
//   - The provider hooks are plunge's code around the engine's calls to providers, in package intercept. They are not
//     Pulumi's resource hooks. They and this package tell each other about a resource through its [steps.Row].
//   - The job is the side of plunge that runs the CLI and has the user's terminal. It may be on another machine.
//
// This package decides which check comes when, and leaves the judging to others. It must not know HTTP, the proxy that
// carries the provider calls, or any one kind of store.
package run

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/events"
	"github.com/plunge-iac/plunge/internal/guards"
	"github.com/plunge-iac/plunge/internal/intercept"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/internal/vetting"
	"github.com/plunge-iac/plunge/records"
)

// Run is one preview, update, refresh, destroy or import. Its methods are safe for concurrent use.
type Run struct {
	// JournalVersion is the version of the journal that the engine is to send.
	JournalVersion int64

	runner  *Runner
	request apitype.BeginUpdateRequest
	started time.Time
	// update is what the run shares with the provider hooks. hooks adds the parts that those call, such as the default
	// refresh and the last check before a delete.
	update *steps.Update
	hooks  *intercept.Update
	// preview is the preview that came just before this update, and whose state it starts from. It may be nil.
	preview *Run
	stall   stallWatch
	// hasFailed says whether failure is set. Unlike failure, it may be read outside the worker.
	hasFailed atomic.Bool
	// lastListing is the last answer of [Run.changedByOthers].
	lastListing atomic.Pointer[listing]
	// wasUnawaited is the answer of [Run.WasUnawaited].
	wasUnawaited atomic.Bool

	// worker runs every task that uses the fields below or the stack's ledger, so those need no lock.
	worker worker
	// journal is the stack's state in memory, as the entries so far have changed it.
	journal *journal.Journal
	// applied holds the sequence number of each entry that has been given to the journal. The CLI sends a batch again
	// if it lost the reply, and no entry may count twice.
	applied map[int64]bool
	// running holds, by ID, the operations that have been allowed to begin and have no result yet.
	running map[int64]records.Operation
	// stopped holds, by ID, the operations that were refused in a batch that had to be acknowledged: see [Run.replyTo].
	// Their results are ignored.
	stopped map[int64]bool
	// deferredWrites are the changes that [Run.deferRespelledInputs] holds back until the run completes.
	deferredWrites map[resource.URN]journal.Resource
	// staying has, by canonical ID, the live states that the run will not delete. An object that one of them shares
	// with a deleted state must be kept. It is nil until [Run.foresee] knows all of the run's deletes.
	staying map[string][]*records.State
	// plan is what the engine's events have said about the steps. It is not a saved plan.
	plan *events.Plan
	// removals counts the deletes and replacements for the guards. It is nil until there is something to count.
	removals *guards.Tally
	// readers is nil until the run has a change that could break another stack.
	readers *readerIndex
	// protection is the last read of the stack's stored rules, and previewedAliases has the resources that a preview renames.
	protection       protectionRead
	previewedAliases []*records.State
	// failure is the first refusal or failed write. The engine can go past an error, so the run has to remember it.
	failure error
	// isFrozen is set once nothing more that the engine sends may be stored: its secrets may be encrypted with
	// another key than the stack's, or [Run.finishEarlierRenames] has failed.
	isFrozen bool
	// hasStaged is set once anything has been staged, and isCompleted once the run has ended.
	hasStaged, isCompleted bool
}

// ID is the run's name in the CLI's requests.
func (r *Run) ID() string { return r.update.ID }

// Stack is the name of the run's stack.
func (r *Run) Stack() records.Stack { return r.update.Stack.Name }

// fail fails the run, unless err is nil or the run has failed already. No step begins after that, but results are still stored.
func (r *Run) fail(err error) {
	if r.failure == nil && err != nil {
		r.failure = r.update.Report.NoteError(err)
		r.hasFailed.Store(true)
	}
}

// failIfCallRefused fails the run if a provider hook has refused one of the engine's calls.
func (r *Run) failIfCallRefused() {
	if refused := r.update.Refused.Load(); refused != nil {
		r.fail(refused)
	}
}

// FailForLostRequest fails the run because one of the CLI's requests could not be read. That request may have held journal entries,
// which are now lost. The run goes on storing results until [Run.Complete].
func (r *Run) FailForLostRequest(err error) {
	r.worker.do(func() {
		r.fail(err)
		r.journal.MissEntry()
		// The request may have held the results of any of the running steps, which would then never come.
		r.stall.forgetSteps()
		if command := r.update.Command; !command.IsPreview && command.ContinuesOnError {
			r.stall.start(r.interruptCLI)
		}
	})
}

func (r *Run) vetter() vetting.Early { return vetting.Early{Update: r.update, Journal: r.journal} }

// listing holds the records that other runs had changed at one time.
type listing struct {
	at      time.Time
	changed vetting.ChangedRecords
}

// changedByOthers returns the records that other runs have written since this one read the stack. The last check before
// a delete or a binding uses them to see whether another run has recorded the object. One listing serves all those of a few
// seconds.
//
// This is the only thing that a provider hook asks of the worker. It needs the ledger, which alone knows which of the
// records are the run's own writes.
func (r *Run) changedByOthers(ctx context.Context) (changed vetting.ChangedRecords, err error) {
	if last := r.lastListing.Load(); last != nil && provider.IsFresh(last.at) {
		return last.changed, nil
	}
	r.worker.do(func() {
		// Another delete may have had the records listed while this task was in the queue.
		if last := r.lastListing.Load(); last != nil && provider.IsFresh(last.at) {
			changed = last.changed
		} else if changed, err = r.update.Stack.Ledger.ChangedByOthers(ctx); err == nil {
			r.lastListing.Store(&listing{at: time.Now(), changed: changed})
		}
	})
	return changed, err
}
