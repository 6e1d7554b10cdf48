package run

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// Update is one preview, update, refresh, destroy or import.
type Update struct {
	ID string
	// JournalVersion is the version that the engine is to send.
	JournalVersion int64

	*openStack
	request apitype.BeginUpdateRequest
	base    *records.Snapshot
	started time.Time
	// preview is the preview that this update carries out, if it had one.
	preview *Update
	// holds is what the records held at the start.
	holds        holdings
	table        *table
	seen         observations
	refresh      *refresher
	stall        stallWatch
	releaseNotes releaseNotes

	hasFailed, unawaited atomic.Bool

	// Only the worker uses the fields below, and the ledger.
	worker  worker
	journal *journal.Journal
	applied map[int64]bool
	// runningSteps holds, by ID, the operations that have been allowed to begin and have no result yet.
	runningSteps map[int64]records.Operation
	// stoppedSteps holds the operations that were refused without the engine being told. Their results are ignored.
	stoppedSteps map[int64]bool
	// held are the records that are not worth a write yet.
	held map[resource.URN]journal.Resource
	// kept indexes the objects that stay, once the engine has begun on those that go.
	kept    map[resource.ID][]*records.State
	plan    plan
	losses  losses
	changes map[apitype.OpType]int
	// failed is the first refusal or failed write. The engine can go past an error, so it sticks.
	failed error
	// frozen is set once nothing that the engine sends may be stored.
	frozen    bool
	staged    bool
	completed bool
}

// Begin starts an update, and returns it with the snapshot that the engine is to start from.
func (s *Session) Begin(ctx context.Context, name records.Stack, request apitype.BeginUpdateRequest) (*Update, *records.Snapshot, error) {
	u := &Update{
		ID: strings.ToLower(rand.Text()), JournalVersion: min(request.JournalVersion, journal.Version),
		request: request, started: time.Now(),
		plan: newPlan(), table: newTable(), applied: map[int64]bool{}, held: map[resource.URN]journal.Resource{},
		runningSteps: map[int64]records.Operation{}, stoppedSteps: map[int64]bool{},
	}
	if u.JournalVersion < 1 {
		return nil, nil, NoJournal()
	}
	if err := s.openFor(ctx, u, name); err != nil {
		return nil, nil, err
	}
	u.holds, u.refresh = u.holdings(), newRefresher(u.base)
	u.creator = s.settings.Program
	u.ledger.SetFromUpdate()
	u.journal = journal.New(u.base)
	u.journal.IsGone = u.isRecreated
	served := u.baseForEngine(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.updates[u.ID], s.current = u, u
	return u, served, nil
}

// openFor gives an update the base that its preview had, so that it never deletes what appeared while
// the prompt was open.
func (s *Session) openFor(ctx context.Context, u *Update, name records.Stack) (err error) {
	s.mu.Lock()
	preview := s.previewed
	s.previewed = nil
	s.mu.Unlock()
	// A saved plan is a better base yet, and is checked against the records as they are now.
	if preview != nil && s.settings.Plan == nil && !u.dryRun() && preview.name == name && preview.request.UpdateKind == u.request.UpdateKind {
		u.preview, u.openStack, u.base = preview, preview.openStack, preview.base
	} else {
		if u.openStack, err = s.openForUpdate(ctx, name); err != nil {
			return err
		}
		if u.base, err = u.snapshot(); err != nil {
			return err
		}
	}
	if err := u.checkHold(ctx); err != nil {
		return err
	}
	if err := errors.Join(u.checkOurs(), u.checkPlan()); err != nil || u.dryRun() {
		return err
	}
	return u.takeFromStock(ctx)
}

// NoJournal refuses a CLI that would send whole checkpoints.
func NoJournal() error {
	return refusal.New(refusal.UnsupportedCLI, "this pulumi sends no journal, which plunge needs to vet and store each step").
		WithFix("Install Pulumi %s or later: https://www.pulumi.com/docs/install/", protocol.MinimumCLI)
}

func (u *Update) dryRun() bool {
	return u.request.Program.Options.DryRun || u.request.UpdateKind == apitype.PreviewUpdate
}

// begin vets the operations that the engine is about to start, and adds them to the journal.
func (u *Update) begin(ctx context.Context, begins []*journal.Entry) error {
	var operations []records.Operation
	for _, entry := range begins {
		if !u.applied[entry.SequenceID] {
			operations = append(operations, *entry.Operation)
		}
	}
	if err := u.vetOperations(ctx, operations); err != nil {
		return err
	}
	for _, entry := range begins {
		if err := u.apply(entry); err != nil {
			return err
		}
	}
	return nil
}

// store writes what the journal has changed.
func (u *Update) store(ctx context.Context) error {
	if !u.stage() {
		return nil
	}
	return u.ledger.Commit(ctx)
}

// stage gives the ledger what the journal has changed, and reports whether that may be written.
func (u *Update) stage() bool {
	if u.frozen {
		return false
	}
	changes := u.journal.Changes()
	if !u.staged {
		// This clears what an earlier run left half done: a rename's old record, outputs with no root.
		u.addAbsent(changes.Resources)
		u.staged = true
	}
	u.holdRefreshedInputs(changes.Resources)
	u.stageResources(changes.Resources, u.recorded)
	if changes.Rest != nil {
		u.stageExtras(changes.Rest)
	}
	return true
}

func (u *Update) fail(err error) {
	if u.failed == nil && err != nil {
		u.failed = u.session.Report(err)
		u.hasFailed.Store(true)
	}
}

// Abort fails the update because a request of its engine's could not be read. Results still get stored.
func (u *Update) Abort(err error) {
	u.worker.do(func() {
		u.fail(err)
		u.journal.MissEntry()
		// The request may have held the results of any of the running steps, which would then never come.
		u.stall.forgetSteps()
		if !u.dryRun() && u.continuesOnError() {
			u.stall.start(u.interruptCLI)
		}
	})
}

// targeted reports whether the command names only some of the stack's resources.
func (u *Update) targeted() bool { return u.hasFlag("target") || u.hasFlag("exclude") }

// hasFlag reports whether the command has a flag whose name begins so.
func (u *Update) hasFlag(prefix string) bool {
	for name, value := range u.request.Program.Metadata.Environment {
		if strings.HasPrefix(name, "pulumi.flag."+prefix) && value != "false" {
			return true
		}
	}
	return false
}
