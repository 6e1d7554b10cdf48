package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/internal/runlog"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
)

// This file lists a stack's runs.

// The kinds of entry at which a stack's past under plunge begins.
const KindAdopt, KindInit = "stack adopt", "stack init"

// pastRun is a run in plunge's log, or else an update in stock Pulumi's history.
type pastRun struct {
	entry *runlog.Entry
	stock diy.PastUpdate
}

// pastRuns yields a stack's runs that have not expired, newest first. Stock Pulumi's history is read only on coming to an adoption,
// or to the end of the log.
func (c *Inspector) pastRuns(ctx context.Context, name records.Stack, atOnce int) iter.Seq2[pastRun, error] {
	return func(yield func(pastRun, error) bool) {
		next, stop := iter.Pull2(c.store.Backend.History(ctx, name))
		defer stop()
		var held *diy.PastUpdate
		// stockSince yields stock Pulumi's updates that began after a time, and reports whether to go on.
		stockSince := func(since time.Time) bool {
			for {
				if held == nil {
					update, err, ok := next()
					if err != nil {
						yield(pastRun{}, err)
					}
					if !ok || err != nil {
						return err == nil
					}
					held = &update
				}
				if held.EndTime < since.Unix() {
					return true
				}
				update := *held
				if held = nil; !yield(pastRun{stock: update}, nil) {
					return false
				}
			}
		}
		followsAdoption := false
		for entry, err := range c.store.RunLog(name).Newest(ctx, atOnce) {
			if err != nil {
				yield(pastRun{}, err)
				return
			}
			if entry.HasExpired(time.Now()) {
				continue
			}
			if followsAdoption && entry.Kind != KindAdopt && !stockSince(entry.Started) || !yield(pastRun{entry: entry}, nil) {
				return
			}
			followsAdoption = entry.Kind == KindAdopt || followsAdoption && entry.IsNote
		}
		stockSince(time.Time{})
	}
}

// TimelineOf returns a stack's timeline. The stack need not exist.
func (c *Inspector) TimelineOf(ctx context.Context, name records.Stack) (*runlog.Timeline, error) {
	return c.store.RunLog(name).Timeline(func() (runlog.Present, error) {
		stack, err := c.store.OpenWithHeader(ctx, &stacks.Header{Name: name})
		if err != nil {
			return runlog.Present{}, err
		}
		return PresentOf(stack), nil
	}), cmp.Or(name.Check(), c.store.CheckServed(name))
}

// PresentOf returns a stack as it was last read, for its timeline.
func PresentOf(stack *stacks.Stack) runlog.Present {
	return runlog.Present{State: stack.Ledger.State(), IsPartial: stack.UnfinishedMove() != nil}
}

// Log carries out `plunge log`. It needs no key, and reads the stack's records only for a run that was killed or is still at work.
func (c *Inspector) Log(ctx context.Context, request protocol.LogRequest) (report.Log, error) {
	name := request.Stack
	listed := report.Log{Stack: name.String(), Runs: []report.LoggedRun{}}
	timeline, err := c.TimelineOf(ctx, name)
	if err != nil {
		return listed, err
	}
	atOnce, seen := storeio.ParallelWrites, 0
	if request.Limit > 0 && request.Resource == "" {
		atOnce = min(atOnce, request.Limit)
	}
	var unended []*runlog.Entry
	for past, err := range c.pastRuns(ctx, name, atOnce) {
		if err != nil {
			return listed, err
		}
		seen++
		run := describeStockUpdate(past.stock)
		if past.entry != nil {
			run = describeEntry(past.entry)
		}
		if run.Result != string(runlog.Unreadable) && cmp.Or(run.Ended, run.Started).Before(request.Since) {
			// A run that overlapped with this one may have a lower number, and have ended later.
			if past.entry != nil && past.entry.Overlapped {
				continue
			}
			break
		}
		var changes []runlog.Change
		if past.entry != nil && (request.WithChanges || request.Resource != "" || !past.entry.HasEnded()) {
			if changes, err = timeline.Changes(ctx, past.entry); err != nil {
				c.store.Report.Notify(ctx, fmt.Sprintf("warning: what run %d has changed cannot be worked out: %v", run.Number, err))
			}
			changes = runlog.WithoutBookkeeping(changes)
			run.Counts, run.Changes = countsOf(runlog.Count(changes)), listChanges(changes)
		}
		if request.Resource != "" && !slices.ContainsFunc(changes, func(change runlog.Change) bool { return change.Concerns(request.Resource) }) {
			continue
		}
		if past.entry != nil && !past.entry.HasEnded() {
			unended = append(unended, past.entry)
		}
		if listed.Runs = append(listed.Runs, run); len(listed.Runs) == request.Limit {
			listed.HasMore = run.Number != 1
			break
		}
	}
	if seen == 0 {
		// A misspelt name must not pass for a stack whose log is empty.
		if _, err := c.store.ReadHeader(ctx, name); errors.Is(err, stacks.ErrNotFound) {
			return listed, fmt.Errorf("there is no stack %s in this store, and no log of one; `plunge status --all` lists the stacks that there are", name)
		}
	}
	return listed, c.markRunning(ctx, name, unended, listed.Runs)
}

// markRunning changes the result of those runs whose entries have no end because they are still at work. It may take a few
// seconds, since it watches whether their leases are renewed.
func (c *Inspector) markRunning(ctx context.Context, name records.Stack, unended []*runlog.Entry, runs []report.LoggedRun) error {
	var leases []string
	for _, entry := range unended {
		leases = append(leases, entry.Lease)
	}
	watched, err := lease.Watch(ctx, c.store.Backend.Records(), name, leases, lease.Glance)
	for _, entry := range unended {
		run := &runs[slices.IndexFunc(runs, func(run report.LoggedRun) bool { return run.Number == entry.Number })]
		if slices.ContainsFunc(watched, func(lease lease.Run) bool { return lease.ID == entry.Lease && lease.Renewed }) {
			run.Result = report.Running
		} else if now, _ := c.store.RunLog(name).Entry(ctx, entry.Number); now != nil && now.HasEnded() {
			// It has ended while it was watched.
			run.Result, run.Ended = string(now.Result), now.Ended
		}
	}
	return err
}

func describeEntry(entry *runlog.Entry) report.LoggedRun {
	run := report.LoggedRun{
		Number: entry.Number, LoggedBy: report.KeptByPlunge, Kind: entry.Kind, Result: string(cmp.Or(entry.Result, runlog.Interrupted)),
		Started: entry.Started, Ended: entry.Ended, Expires: entry.Expires, By: entry.Runner, Message: entry.Message, Counts: countsOf(entry.Counts),
	}
	if entry.Program != nil {
		run.Commit = entry.Program.Commit
	}
	return run
}

func describeStockUpdate(update diy.PastUpdate) report.LoggedRun {
	run := report.LoggedRun{
		LoggedBy: report.KeptByStock, Kind: string(update.Kind), Result: string(update.Result), Message: update.Message,
		Started: time.Unix(update.StartTime, 0).UTC(), Ended: time.Unix(update.EndTime, 0).UTC(),
		Commit: update.Environment["git.head"], Counts: map[string]int{},
	}
	for _, op := range []apitype.OpType{apitype.OpCreate, apitype.OpUpdate, apitype.OpReplace, apitype.OpDelete} {
		if n := update.ResourceChanges[op]; n > 0 {
			run.Counts[string(op)] = n
		}
	}
	return run
}

func countsOf(counts map[runlog.Operation]int) map[string]int {
	named := map[string]int{}
	for operation, n := range counts {
		named[string(operation)] = n
	}
	return named
}

func listChanges(changes []runlog.Change) (listed []report.StateChange) {
	for _, change := range changes {
		shown := report.StateChange{Operation: string(change.Operation), Kind: change.Kind, Name: change.Name}
		if change.Kind == records.KindResource {
			shown.Name, shown.URN, shown.FormerURN = "", resource.URN(change.Name), resource.URN(change.FormerName)
		}
		listed = append(listed, shown)
	}
	return listed
}
