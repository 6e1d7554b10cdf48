package run

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
)

// This file takes in one batch of the engine's journal entries.

// Journal stores a batch of entries. When it returns nil, the engine goes on with the operations that they
// begin. That means that the batch is durable, or else that the update has failed and those operations
// will be stopped before they reach a provider: see [Update.replyTo].
func (u *Update) Journal(ctx context.Context, entries []*journal.Entry) error {
	// A result in hand is stored even if the CLI has stopped waiting.
	ctx = context.WithoutCancel(ctx)
	defer u.stall.busy()()
	for _, entry := range entries {
		if entry != nil {
			u.revealMarkers(ctx, entry.Carried()...)
		}
	}
	var reply error
	u.worker.do(func() {
		if u.dryRun() || u.completed {
			reply = errors.New("this update takes no journal entries")
			return
		}
		err := u.journalBatch(ctx, entries)
		u.followSteps(entries, err)
		reply = u.replyTo(entries, err)
	})
	return reply
}

// journalBatch returns nil only when the entries are durable, and their operations may begin.
func (u *Update) journalBatch(ctx context.Context, entries []*journal.Entry) error {
	// To the engine, a resource whose inputs its refresh has respelt does not stay as it is.
	writes, respelt := u.ledger.Writes(), len(u.held) > 0
	defer func() {
		u.unawaited.Store(!respelt && u.ledger.Writes() == writes && !slices.ContainsFunc(entries, isAwaited))
	}()
	u.fail(u.seen.refusal())
	begins, rejected := u.applyResults(entries)
	if u.frozen {
		return u.failed
	}
	if len(begins) > 0 && u.failed == nil {
		// Vetting needs the former names that the batch's results have given.
		u.stage()
		u.fail(u.begin(ctx, begins))
	}
	err := u.store(ctx)
	u.fail(err)
	if len(begins) > 0 && u.failed != nil {
		u.withdraw(ctx, begins)
		return u.failed
	}
	u.noteInterruptedCreates(begins)
	if err == nil {
		u.removeNotesOfHeld(ctx, entries)
	}
	if rejected {
		return u.failed
	}
	return err
}

// applyResults applies every entry that does not begin an operation, and returns those that do. An entry
// that is rejected fails the update, so no step starts after it. The other results still count.
func (u *Update) applyResults(entries []*journal.Entry) (begins []*journal.Entry, rejected bool) {
	for _, entry := range entries {
		u.noteCreated(entry)
		if u.frozen || entry != nil && u.stoppedSteps[entry.OperationID] {
			continue
		}
		err := u.admit(entry)
		if err == nil && entry.Begins() {
			begins = append(begins, entry)
		} else if err == nil {
			err = u.apply(entry)
		}
		if err != nil {
			u.fail(err)
			u.journal.MissEntry()
			rejected = true
		}
	}
	return begins, rejected
}

// withdraw takes back the claims and the grants of operations that may not begin after all.
func (u *Update) withdraw(ctx context.Context, begins []*journal.Entry) {
	for _, entry := range begins {
		// The CLI sends a batch again if it lost the reply. An operation that was let through then may be under way.
		if _, running := u.runningSteps[entry.OperationID]; !running {
			u.journal.Abandon(entry.OperationID)
			u.table.changeObject(keyOf(entry.Operation.Resource), func(r *objectRow) { r.announced = nil })
		}
	}
	u.ledger.CancelRemovals()
	u.fail(u.store(ctx))
}

func isAwaited(entry *journal.Entry) bool {
	return entry == nil || entry.Begins() || entry.IsRefresh ||
		entry.Kind != apitype.JournalEntryKindBegin && (entry.Kind != apitype.JournalEntryKindSuccess || entry.RemoveOld == nil || entry.State == nil)
}

// Unawaited guesses that the engine has gone on without the reply to the last batch.
func (u *Update) Unawaited() bool {
	return u.unawaited.Load()
}

// admit checks an entry before anything of it is kept. An engine that encrypts with another key freezes
// the update, since none of its results could be read again.
func (u *Update) admit(entry *journal.Entry) error {
	if err := journal.Check(entry); err != nil {
		// Its secrets provider cannot be compared, so it may be another.
		u.frozen = entry != nil && entry.Kind == apitype.JournalEntryKindSecretsManager
		return err
	}
	if entry.Kind == apitype.JournalEntryKindSecretsManager {
		if u.frozen = !secrecy.SameKey(u.secrets, entry.SecretsProvider); u.frozen {
			return u.secretsMismatch("this run")
		}
	}
	return checkEncrypted(entry.Carried())
}

// apply adds an entry to the journal, once: the CLI sends a batch again if it lost the reply.
func (u *Update) apply(entry *journal.Entry) error {
	if u.applied[entry.SequenceID] {
		return nil
	}
	u.applied[entry.SequenceID] = true
	if entry.Operation != nil {
		entry.Operation.Run = u.ledger.RunID()
	}
	if err := u.addToJournal(entry); err != nil || entry.State == nil {
		return err
	}
	u.table.change(entry.State.URN, func(r *row) { r.onlyRefreshed = entry.IsRefresh })
	if entry.IsRefresh {
		return nil
	}
	u.table.change(entry.State.URN, func(r *row) { r.awaitsResult, r.replacesID = false, "" })
	if entry.Kind == apitype.JournalEntryKindFailure {
		return nil
	}
	u.settleCreate(entry.State)
	if entry.Kind == apitype.JournalEntryKindSuccess && entry.State.Manages() && u.table.row(entry.State.URN).stepped {
		u.ledger.StageResult(u.resourceKey(entry.State.URN))
	}
	return nil
}

func (u *Update) addToJournal(entry *journal.Entry) error {
	if entry.Kind == apitype.JournalEntryKindFailure {
		if entry.State != nil {
			u.table.change(entry.State.URN, func(r *row) { r.failed = true })
		}
		if u.mayHaveCreated(entry.OperationID) {
			// The operation stays open, and so stays in its record, exactly as if the run had been killed.
			return nil
		}
	}
	err := u.journal.Add(entry)
	if err != nil && entry.Kind == apitype.JournalEntryKindSuccess {
		// It names a state that the journal does not have there. Its own state may still be that of a new object.
		u.fail(err)
		u.journal.MissEntry()
		return u.journal.Add(entry)
	}
	return err
}

// holdRefreshedInputs takes out of changed, until the update completes, each record in which a refresh
// has only respelt the inputs. Providers do that on every read, and the resource's own step then puts
// the program's spelling back: two writes for each resource in a run that changes nothing.
func (u *Update) holdRefreshedInputs(changed map[resource.URN]journal.Resource) {
	for urn, now := range changed {
		delete(u.held, urn)
		stored := u.ledger.Stored(u.resourceKey(urn))
		if u.completed || !u.table.row(urn).onlyRefreshed || stored == nil || len(stored.States) != 1 || len(now.States) != 1 {
			continue
		}
		respelt, probe := *now.States[0], *stored
		respelt.Inputs = stored.States[0].Inputs
		probe.States, probe.Pending, probe.MovedTo = []*records.State{&respelt}, now.Pending, ""
		if u.ledger.Unchanged(u.resourceKey(urn), &probe) {
			u.held[urn] = now
			delete(changed, urn)
		}
	}
	if u.completed {
		maps.Copy(changed, u.held)
	}
}
