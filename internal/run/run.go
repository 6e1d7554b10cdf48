// Package run takes an update from its beginning to its end, by the engine's journal.
//
// The engine sends a `begin` entry before each call to a provider, waits for the reply, and later sends the result. So each step goes one way:
//
//	begin     the engine announces an operation                       batch.go
//	vet       each delete that it leads to is judged                  begin.go, with package vetting
//	claim     its record is claimed in the store, before the reply    begin.go and commit.go
//	provider  the engine calls the provider                           package intercept
//	commit    the result is written to the record                     results.go and commit.go
//
// A preview has no journal. It is judged at its end, from its events, in preview.go.
//
// This package decides which check comes when. It must not know HTTP, the proxy or any one store.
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

// Run is one preview, update, refresh, destroy or import.
type Run struct {
	// JournalVersion is the version of the journal that the engine is to send.
	JournalVersion int64

	runner  *Runner
	request apitype.BeginUpdateRequest
	started time.Time
	// update is what the run shares with the provider hooks, and hooks is the rest of what those use.
	update *steps.Update
	hooks  *intercept.Update
	// preview is the preview that this run carries out, if it had one.
	preview *Run
	stall   stallWatch
	// hasFailed says whether failure is set, to any goroutine.
	hasFailed atomic.Bool
	// lastLook is the last reading of what other runs have changed.
	lastLook atomic.Pointer[look]
	// wasUnawaited is set while the last batch had only resources that stay as they are.
	wasUnawaited atomic.Bool

	// Only the worker uses the fields below, and the stack's ledger.
	worker  worker
	journal *journal.Journal
	// applied holds the sequence number of each entry that the journal has, since the CLI sends a batch again if it lost the reply.
	applied map[int64]bool
	// running holds, by ID, the operations that have been allowed to begin and have no result yet.
	running map[int64]records.Operation
	// stopped holds the operations that were refused without the engine being told. Their results are ignored.
	stopped map[int64]bool
	// deferredWrites are the changes that are not worth a write until the run completes.
	deferredWrites map[resource.URN]journal.Resource
	// staying has the live states that stay, by canonical ID, once it is known which go.
	staying map[string][]*records.State
	plan    *events.Plan
	// removals is what the guards have counted. It is nil until they have had something to count.
	removals *guards.Tally
	// failure is the first refusal or failed write. The engine can go past an error, so the run has to remember it.
	failure error
	// isFrozen is set once nothing more that the engine sends may be stored.
	isFrozen bool
	// hasStaged is set once anything has been staged, and isCompleted once the run has ended.
	hasStaged, isCompleted bool
}

// ID is the run's name in the CLI's requests.
func (r *Run) ID() string { return r.update.ID }

// Stack is the name of the stack that the run is of.
func (r *Run) Stack() records.Stack { return r.update.Stack.Name }

// fail fails the run, unless err is nil or the run has failed already. No step begins after that, but results are still stored.
func (r *Run) fail(err error) {
	if r.failure == nil && err != nil {
		r.failure = r.update.Report.Fail(err)
		r.hasFailed.Store(true)
	}
}

// failIfCallRefused fails the run if a hook has refused one of the engine's calls.
func (r *Run) failIfCallRefused() {
	if refused := r.update.Refused.Load(); refused != nil {
		r.fail(refused)
	}
}

// Abort fails the run because a request of the engine's could not be read.
func (r *Run) Abort(err error) {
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

// look is what other runs had changed at one time.
type look struct {
	at      time.Time
	changed vetting.ChangedRecords
}

// changedByOthers lists the stack's records again, for the last check before a delete. One listing serves all the deletes of a few seconds.
// This is the only thing that a provider hook asks of the worker, which alone knows which of the records are the run's own writes.
func (r *Run) changedByOthers(ctx context.Context) (changed vetting.ChangedRecords, err error) {
	if last := r.lastLook.Load(); last != nil && provider.IsFresh(last.at) {
		return last.changed, nil
	}
	r.worker.do(func() {
		if last := r.lastLook.Load(); last != nil && provider.IsFresh(last.at) {
			changed = last.changed
		} else if changed, err = r.update.Stack.Ledger.ChangedByOthers(ctx); err == nil {
			r.lastLook.Store(&look{at: time.Now(), changed: changed})
		}
	})
	return changed, err
}
