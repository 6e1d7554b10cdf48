package run

import (
	"context"
	"reflect"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/records"
)

// This file adds the engine's entries to the journal, and notes each result in its resource's row.

// applyResults applies every entry that does not begin an operation, and returns those that do. An entry that is
// rejected fails the run, so no step starts after it. The other results still count, unless the run is frozen.
func (r *Run) applyResults(ctx context.Context, entries []*journal.Entry) (begins []*journal.Entry, anyRejected bool) {
	for _, entry := range entries {
		r.noteCreatedID(entry)
		if r.isFrozen || entry != nil && r.stopped[entry.OperationID] {
			continue
		}
		err := r.checkEntry(entry)
		if err == nil {
			err = r.checkUnannouncedAlias(ctx, entry)
		}
		if err == nil && entry.Begins() {
			begins = append(begins, entry)
		} else if err == nil {
			err = r.apply(entry)
		}
		if err != nil {
			r.fail(err)
			r.journal.MissEntry()
			anyRejected = true
		}
	}
	return begins, anyRejected
}

// checkEntry checks an entry before anything of it is kept. An engine that encrypts with another key freezes
// the run, since none of its results could be read again.
func (r *Run) checkEntry(entry *journal.Entry) error {
	isAboutKey := entry != nil && entry.Kind == apitype.JournalEntryKindSecretsManager
	if err := journal.Check(entry); err != nil {
		// An entry that names the secrets provider and cannot be read may be for another key.
		r.isFrozen = isAboutKey
		return err
	}
	if stack := r.update.Stack; isAboutKey && !secrecy.SameKey(stack.Keys.SecretsProvider, entry.SecretsProvider) {
		r.isFrozen = true
		return stack.SecretsMismatch("this run")
	}
	return secrecy.CheckEncrypted(entry.Carried())
}

// apply adds an entry to the journal, unless it has done so before, and notes a result in its resource's row.
func (r *Run) apply(entry *journal.Entry) error {
	if r.applied[entry.SequenceID] {
		return nil
	}
	r.applied[entry.SequenceID] = true
	u, state := r.update, entry.State
	if entry.Operation != nil {
		entry.Operation.Run = u.Stack.Ledger.RunID()
	}
	if state != nil && !u.Table.Row(state.URN).IsStepped {
		shareUnchanged(state, u.Start.Current(state.URN))
	}
	if err := r.addToJournal(entry); err != nil || state == nil {
		return err
	}
	var row steps.Row
	u.Table.Change(state.URN, func(changed *steps.Row) {
		if changed.IsOnlyRefreshed = entry.IsRefresh; !entry.IsRefresh {
			changed.AwaitsResult, changed.ReplacesID = false, ""
		}
		row = *changed
	})
	if entry.IsRefresh || entry.Kind == apitype.JournalEntryKindFailure {
		return nil
	}
	r.applyFinding(state, row)
	if entry.Kind == apitype.JournalEntryKindSuccess && state.Manages() && row.IsStepped {
		u.Stack.Ledger.StageResult(u.Stack.ResourceKey(state.URN))
	}
	return nil
}

// shareUnchanged has a state use the memory of the recorded one, which may be nil, for the parts in which they are equal. Most
// resources of a run are unchanged, and the run would otherwise hold the whole stack twice. Neither state may be changed afterwards.
func shareUnchanged(state, old *records.State) {
	if old == nil {
		return
	}
	if reflect.DeepEqual(state.Inputs, old.Inputs) {
		state.Inputs = old.Inputs
	}
	if reflect.DeepEqual(state.Outputs, old.Outputs) {
		state.Outputs = old.Outputs
	}
	if slices.Equal(state.StackTrace, old.StackTrace) {
		state.StackTrace = old.StackTrace
	}
}

// addToJournal is [journal.Journal.Add], except in two cases where that would lose track of an object.
func (r *Run) addToJournal(entry *journal.Entry) error {
	if entry.Kind == apitype.JournalEntryKindFailure {
		if entry.State != nil {
			r.update.Table.Change(entry.State.URN, func(row *steps.Row) { row.HasFailed = true })
		}
		if r.mayHaveCreated(entry.OperationID) {
			// The operation stays open, and so stays in its record, exactly as if the run had been killed.
			r.update.Log.Debug("a create has failed and may have made an object, so it stays pending", "urn", r.running[entry.OperationID].Resource.URN)
			return nil
		}
	}
	err := r.journal.Add(entry)
	if err != nil && entry.Kind == apitype.JournalEntryKindSuccess {
		// The entry refers to an old state by a position that the journal does not have. Its own state may still be
		// that of a new object, and must not be lost. After MissEntry, the journal goes by URN and ID instead.
		r.fail(err)
		r.journal.MissEntry()
		return r.journal.Add(entry)
	}
	return err
}

// applyFinding brings a resource's new state in line with what the provider hooks found when they looked, before its
// create, for an object that exists already.
func (r *Run) applyFinding(state *records.State, row steps.Row) {
	// The inputs have the name that the provider's Check made up. If the object that was bound in place of a create has
	// another, the next run would replace it.
	for path, name := range row.Finding.Names {
		if parent, key := recorded.HolderOf(state.Inputs, path); recorded.Text(state.Inputs, path) != "" {
			parent[key] = name
		}
	}
	// If an earlier, interrupted create had made an object, the search would have found it. So that create need not
	// stay pending.
	if row.Finding.Thorough && len(row.WhatHasBegun().InterruptedCreates) > 0 {
		r.journal.CloseCreates(state.URN)
		r.update.Stack.Ledger.CloseCreates(r.update.Stack.ResourceKey(state.URN))
	}
}
