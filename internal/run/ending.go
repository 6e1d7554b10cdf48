package run

import (
	"context"
	"errors"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/records"
)

// This file makes sure that an update with --continue-on-error ends. Pulumi's engine has two faults there:
//
//   - When the delete of a delete-first replacement fails, the program is never told, and waits for ever.
//     So do a few other steps whose journal entry fails. The [stallWatch] then interrupts the CLI.
//   - When the journal fails for a component's or the stack's outputs, the CLI panics. One reply answers
//     a whole batch, so [Update.replyTo] acknowledges such a batch, and stops its steps in another way.

// errUpdateStopped is what the CLI prints for each step that it goes on to try. The cause is printed once, at the end.
var errUpdateStopped = errors.New("plunge has stopped this update; the cause follows when it ends")

// continuesOnError reports whether the engine goes on after a step has failed.
func (u *Update) continuesOnError() bool {
	metadata := u.request.Program.Metadata.Environment
	for _, name := range []string{
		"pulumi.flag.continue-on-error", "pulumi.env.PULUMI_OPTION_CONTINUE_ON_ERROR", "pulumi.env.PULUMI_CONTINUE_ON_ERROR",
	} {
		if value, set := metadata[name]; set {
			return value != "false"
		}
	}
	return false
}

// followSteps keeps the list of running steps up to date after a batch. err is the batch's failure.
func (u *Update) followSteps(entries []*journal.Entry, err error) {
	mayHang := err != nil
	for _, entry := range entries {
		if entry == nil {
			continue
		}
		operation, running := u.runningSteps[entry.OperationID]
		switch {
		case entry.Begins() && err == nil:
			u.runningSteps[entry.OperationID] = *entry.Operation
		case running && (entry.Kind == apitype.JournalEntryKindSuccess || entry.Kind == apitype.JournalEntryKindFailure || entry.Problem != nil):
			delete(u.runningSteps, entry.OperationID)
			mayHang = mayHang || entry.Kind == apitype.JournalEntryKindFailure && u.mayDeleteFirst(operation)
		}
	}
	u.stall.setRunning(len(u.runningSteps))
	if mayHang && u.continuesOnError() {
		u.stall.start(u.interruptCLI)
	}
}

// mayDeleteFirst reports whether an operation may be the first half of a replacement, which the journal does not say.
func (u *Update) mayDeleteFirst(operation records.Operation) bool {
	return operation.Type == apitype.OperationTypeDeleting && u.request.UpdateKind != apitype.DestroyUpdate
}

// replyTo returns what the engine is told of a batch that has failed with err, or has been stored if err is nil.
// A failure that the engine is not told of still fails each later step, and the update.
func (u *Update) replyTo(entries []*journal.Entry, err error) error {
	if err == nil || !slices.ContainsFunc(entries, isNotOutputs) {
		return nil
	}
	if !u.continuesOnError() {
		return err
	}
	if !slices.ContainsFunc(entries, carriesOutputs) || slices.ContainsFunc(entries, u.needsRefusal) {
		return errUpdateStopped
	}
	for _, entry := range entries {
		if entry != nil && entry.Begins() {
			u.stoppedSteps[entry.OperationID] = true
			u.table.change(entry.Operation.Resource.URN, func(r *row) { r.stopped = true })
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
func (u *Update) needsRefusal(entry *journal.Entry) bool {
	// There is no telling what the engine does after an entry that plunge does not understand.
	if journal.Check(entry) != nil {
		return true
	}
	if !entry.Begins() {
		return false
	}
	state := entry.Operation.Resource
	p := u.session.providerOf(state)
	return len(state.ResourceHooks) > 0 || state.Manages() && (p == nil || !p.serves(u))
}

// AdmitChange comes before each create, update and delete. It fails the steps that [Update.replyTo] has stopped,
// and keeps the others waiting for the default refresh.
func (p *Provider) AdmitChange(ctx context.Context, urn string) error {
	u := p.session.running()
	if u == nil || u.dryRun() {
		return nil
	}
	if u.table.row(resource.URN(urn)).stopped {
		return status.Error(codes.FailedPrecondition, errUpdateStopped.Error())
	}
	return p.awaitSweep(ctx, u)
}
