package run

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/events"
	"github.com/plunge-iac/plunge/internal/intercept"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/refresh"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/released"
	"github.com/plunge-iac/plunge/internal/runlog"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/internal/vetting"
	"github.com/plunge-iac/plunge/records"
)

// Runner starts the runs of one CLI process. That is usually a preview and then its update. It is safe for concurrent use.
type Runner struct {
	Store       *stacks.Store
	Providers   *provider.Set
	Interceptor *intercept.Interceptor
	// History has the updates that earlier CLI processes of the same job ran, as under `plunge run`.
	History protocol.History
	// Interrupt, if set, interrupts the CLI as Ctrl-C does.
	Interrupt func(context.Context)

	runs parallel.Map[string, *Run]
	// latest is the run that began last, and previewed is a preview that has completed and that no run has followed yet.
	latest, previewed atomic.Pointer[Run]
}

// Begin starts a run, and returns it with the state that the engine is to start from. The provider hooks work for that
// run until it completes.
func (rr *Runner) Begin(ctx context.Context, name records.Stack, request apitype.BeginUpdateRequest) (*Run, *records.Snapshot, error) {
	u := &steps.Update{
		ID: strings.ToLower(rand.Text()), Command: steps.CommandOf(request).With(rr.Store.Settings), Settings: rr.Store.Settings,
		Providers: rr.Providers, Report: rr.Store.Report, Log: rr.Store.Log,
	}
	r := &Run{
		JournalVersion: min(request.JournalVersion, journal.Version), runner: rr, request: request, started: time.Now(), update: u,
		applied: map[int64]bool{}, running: map[int64]records.Operation{}, stopped: map[int64]bool{},
		deferredWrites: map[resource.URN]journal.Resource{}, plan: events.NewPlan(u.Command.IsPreview),
	}
	if r.JournalVersion < 1 {
		return nil, nil, NoJournal()
	}
	if u.Settings.Reports {
		// A run that is refused before it starts has no other decisions, but the report still names its stack.
		u.Report.Change(func(outcome *protocol.Outcome) { outcome.Decisions.Stack = name.String() })
	}
	if err := r.open(ctx, name, rr.previewed.Swap(nil)); err != nil {
		return nil, nil, err
	}
	u.Start, u.Released = u.Stack.Index().WithoutRenamed(), released.NotesOf(u.Stack)
	u.Stack.Ledger.SetFromUpdate()
	r.journal = journal.New(u.Base)
	r.journal.IsRecreated = u.Table.IsRecreated
	var previewsRefresh *refresh.Refresher
	if r.preview != nil {
		previewsRefresh = r.preview.hooks.Refresh
	}
	r.hooks = &intercept.Update{
		Update: u, Refresh: refresh.New(u, previewsRefresh), Busy: r.stall.busy,
		Final: &vetting.Final{Update: u, ChangedByOthers: r.changedByOthers},
	}
	// The engine gets a copy of the state in which the markers are not among the tags, where the program would see
	// them. [Run.Journal] puts them back.
	forEngine := *u.Base
	forEngine.Resources = slices.Clone(u.Base.Resources)
	for i, state := range forEngine.Resources {
		forEngine.Resources[i] = u.Stack.Keys.HideMarkers(ctx, state, u.Start.Ownership(state.URN).EmptyTags)
	}
	u.Log.Debug("began a run", "stack", name, "kind", u.Command.Kind, "preview", u.Command.IsPreview, "afterPreview", u.HasPreview, "states", len(u.Base.Resources), "refresh", u.Settings.Refresh)
	rr.runs.Set(u.ID, r)
	rr.latest.Store(r)
	rr.Interceptor.Begin(r.hooks)
	return r, &forEngine, nil
}

// open reads the stack, and refuses a run that may not start. An update that follows its preview goes on with the state that the
// preview had, so that it never deletes what appeared while the prompt was open.
func (r *Run) open(ctx context.Context, name records.Stack, preview *Run) (err error) {
	u := r.update
	// An update that applies a saved plan reads the stack again, since the plan must be compared with the records as
	// they are now.
	if preview != nil && u.Settings.Plan == nil && !u.Command.IsPreview && preview.Stack() == name && preview.update.Command.Kind == u.Command.Kind {
		r.preview, u.HasPreview, u.Stack, u.Base = preview, true, preview.update.Stack, preview.update.Base
	} else {
		if u.Stack, err = r.runner.Store.OpenForUpdate(ctx, name); err != nil {
			return err
		}
		if u.Base, err = u.Stack.Snapshot(); err != nil {
			return err
		}
	}
	if err := checkHold(ctx, u); err != nil {
		return err
	}
	if err := r.checkProtection(ctx); err != nil {
		return err
	}
	if err := errors.Join(u.Stack.CheckOurs(), checkSavedPlan(u)); err != nil || u.Command.IsPreview {
		return err
	}
	r.describeInLog()
	if err := u.Stack.PrepareToChange(ctx); err != nil {
		u.Stack.End(ctx, runlog.Failed)
		return err
	}
	return nil
}

// describeInLog tells the stack's log what kind of update this is. Nothing is written unless the update changes something.
func (r *Run) describeInLog() {
	u, metadata := r.update, r.request.Program.Metadata
	// The message is stored with the secrets that are known masked.
	u.Report.Secrets.IncludeConfig(u.Stack.Keys, u.Command.Config)
	u.Stack.Entry.Description = runlog.Description{
		Kind: string(u.Command.Kind), Started: r.started.UTC(), Runner: u.Settings.Runner, Message: metadata.Message, Program: u.Settings.Program,
		Update: &runlog.Update{Environment: metadata.Environment},
	}
	if u.Settings.Plan != nil {
		u.Stack.Entry.Description.Plan = u.Settings.Plan.ID
	}
	if commit := metadata.Environment["git.head"]; u.Settings.Program == nil && commit != "" {
		u.Stack.Entry.Description.Program = &records.Program{Commit: commit}
	}
}

// Find returns the run with that ID.
func (rr *Runner) Find(id string) (*Run, error) {
	if r, ok := rr.runs.Get(id); ok {
		return r, nil
	}
	return nil, fmt.Errorf("update %s: %w", id, stacks.ErrNotFound)
}

// Close completes the latest run as interrupted, if the CLI ended without completing it. It returns no error, since any
// failure has gone into the command's outcome already.
func (rr *Runner) Close(ctx context.Context) {
	if r := rr.latest.Load(); r != nil {
		_ = r.Complete(ctx, apitype.UpdateStatusCancelled)
	}
}

// LastUpdate returns the update of a stack that this job ran last, or nil. The Automation API asks for that after each update, and
// one that has changed nothing is not in the stack's log.
func (rr *Runner) LastUpdate(stack records.Stack) *apitype.UpdateInfo {
	for _, past := range slices.Concat(rr.Store.Report.Outcome().Updates, rr.History.Updates) {
		if past.Stack == stack {
			return &past.Info
		}
	}
	return nil
}

// NoJournal returns the refusal for a CLI that is too old to send a journal, and would send whole checkpoints.
func NoJournal() error {
	return refusal.New(refusal.UnsupportedCLI, "this pulumi sends no journal, which plunge needs to vet and store each step").
		WithFix("Install Pulumi %s or later: https://www.pulumi.com/docs/install/", protocol.MinimumCLI)
}
