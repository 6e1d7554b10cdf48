package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/orphans"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/runlog"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
)

// Complete ends the run, with the status that the engine reports. It returns the run's first failure, which fails the
// command, and after a preview keeps the update from starting. A later call does nothing, and returns the same.
func (r *Run) Complete(ctx context.Context, status apitype.UpdateStatus) (failure error) {
	r.worker.do(func() {
		if !r.isCompleted {
			r.isCompleted = true
			r.complete(ctx, status)
		}
		failure = r.failure
	})
	return failure
}

func (r *Run) complete(ctx context.Context, status apitype.UpdateStatus) {
	u := r.update
	r.stall.stop()
	defer r.hooks.Refresh.Stop()
	r.failIfCallRefused()
	if u.Command.IsPreview {
		r.completePreview(ctx, status)
	} else {
		r.completeUpdate(context.WithoutCancel(ctx), status)
	}
	r.warnOfOpenCreates()
	if r.failure == nil && status == apitype.UpdateStatusSucceeded && r.looksForOrphans() {
		orphans.Warn(ctx, u, r.plan.Created)
	}
	if r.failure == nil && status == apitype.UpdateStatusSucceeded && !u.Command.IsPreview {
		r.dropUnsureRisks()
	}
	r.hooks.Refresh.Summarize()
	r.noteDeletedFirst()
	r.noteUnsearchedTypes()
	r.noteUnfindable()
	r.tellNotes(ctx)
	r.reportDecisions()
	u.Log.Debug("completed a run", "engineStatus", status, "failedByPlunge", r.failure != nil, "recordsWritten", u.Stack.Ledger.Writes())
	r.runner.Interceptor.End(r.hooks)
	if u.Command.IsPreview {
		r.runner.previewed.Store(r)
	}
}

// looksForOrphans reports whether the run is to warn of the orphans in its listings: objects that have the stack's markers and no
// record. Only `up` and `preview` do, and an update that had a preview leaves it to that.
func (r *Run) looksForOrphans() bool {
	u := r.update
	isUp := u.Command.Kind == apitype.UpdateUpdate || u.Command.Kind == apitype.PreviewUpdate
	return isUp && !u.HasPreview && !u.Settings.NoMarkers && !u.Settings.NoListers
}

// completeUpdate stores what is left of an update, and gives up its claims. What could not be stored goes to the job, which saves it in a file.
func (r *Run) completeUpdate(ctx context.Context, status apitype.UpdateStatus) {
	u, ledger := r.update, r.update.Stack.Ledger
	if err := r.commit(ctx); err != nil {
		r.fail(err)
	} else if !r.isFrozen && (r.failure == nil || ledger.Writes() > 0) {
		// The configuration is kept for `config refresh`, and for a destroy outside the project. Publish then updates
		// the checkpoint in which stock Pulumi reads the stack's outputs. A run that failed before it wrote anything
		// does neither.
		ledger.Stage(u.Stack.Name.Key(records.KindConfig, ""), &records.Record{Kind: records.KindConfig, Config: u.Command.Config})
		r.fail(ledger.Commit(ctx))
		r.fail(u.Stack.Publish(ctx))
	}
	unstored, err := ledger.Unstored()
	if err != nil {
		u.Report.Warn("the results that were not stored cannot be saved: %v\n"+
			"Objects that this run has changed may differ from their records, or have none. To compare them, run: %s", err, u.Advice().Command("audit"))
	}
	// With the store failing, the entry in the log is left unfinished, so that the results are saved without further delay.
	if unstored != nil {
		ledger.Release(ctx)
	} else {
		u.Stack.Entry.Description.Update.ResourceChanges = r.plan.Counts
		u.Stack.End(ctx, r.resultOf(status))
	}
	if r.hasPlainError() || len(ledger.Unrecorded()) > 0 || unstored != nil {
		r.reportNotStored(ctx, unstored)
	}
	r.rememberForHistory(status)
}

func (r *Run) resultOf(status apitype.UpdateStatus) runlog.Result {
	switch {
	case status == apitype.UpdateStatusCancelled:
		return runlog.Interrupted
	case status != apitype.UpdateStatusSucceeded:
		return runlog.Failed
	}
	return runlog.ResultOf(r.failure)
}

// hasPlainError reports whether the run has failed with something other than a refusal, such as a write that did not work.
func (r *Run) hasPlainError() bool {
	_, isRefusal := errors.AsType[*refusal.Error](r.failure)
	return r.failure != nil && !isRefusal
}

// reportNotStored fails the command because its state was not stored whole. unstored is nil if there is nothing for the job to save.
func (r *Run) reportNotStored(ctx context.Context, unstored *protocol.UnstoredChanges) {
	stack := r.update.Stack
	var text strings.Builder
	fmt.Fprintf(&text, "the state of stack %s was not stored whole", stack.Name)
	if r.hasPlainError() {
		fmt.Fprintf(&text, ": %v", r.failure)
	}
	for i, state := range stack.Ledger.Unrecorded() {
		if i == 0 && unstored != nil {
			text.WriteString("\nThese objects exist, and no record has them yet:")
		} else if i == 0 {
			text.WriteString("\nThese objects exist, and no record has them. Import or delete each:")
		}
		fmt.Fprintf(&text, "\n  %s\n    id: %s", state.URN, secrecy.ShownID(state, stack.Keys.Decrypter(ctx)))
	}
	r.update.Report.Change(func(outcome *protocol.Outcome) { outcome.Failure = text.String() })
	if unstored == nil {
		return
	}
	toSave := protocol.Unstored{Format: protocol.UnstoredFormat, Stack: stack.Name, Secrets: stack.Keys.SecretsProvider, UnstoredChanges: *unstored}
	r.update.Report.Change(func(outcome *protocol.Outcome) { outcome.Unstored = append(outcome.Unstored, toSave) })
	// The results of these creates are known, so the user must not be told to go and look for their objects.
	for _, change := range unstored.Changes {
		if next := stack.Ledger.Next(change.Key); next != nil && len(next.Pending) == 0 {
			stack.Ledger.CloseCreates(change.Key)
		}
	}
}

// rememberForHistory makes this the stack's last update, for [Runner.LastUpdate] and for the job's later CLI processes.
func (r *Run) rememberForHistory(status apitype.UpdateStatus) {
	program := r.request.Program
	last := protocol.PastUpdate{Stack: r.Stack(), Info: apitype.UpdateInfo{
		Kind: r.request.UpdateKind, StartTime: r.started.Unix(), EndTime: time.Now().Unix(), Result: apitype.FailedResult,
		Version: max(1, r.update.Stack.Entry.Number()),
		Message: program.Metadata.Message, Environment: program.Metadata.Environment, Config: program.Config, ResourceChanges: r.plan.Counts,
	}}
	if status == apitype.UpdateStatusSucceeded && r.failure == nil {
		last.Info.Result = apitype.SucceededResult
	}
	r.update.Report.Change(func(outcome *protocol.Outcome) {
		others := slices.DeleteFunc(slices.Clone(outcome.Updates), func(past protocol.PastUpdate) bool { return past.Stack == last.Stack })
		outcome.Updates = append(others, last)
	})
}
