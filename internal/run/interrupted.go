package run

import (
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file keeps track of interrupted creates: those that may have made an object whose ID no record holds.
// Such a create stays in its record as a pending operation until a run finds the object, or the user clears it.

// mayHaveCreated reports whether a failed operation is a create that may have made an object all the same, as when its
// provider crashed or timed out.
func (r *Run) mayHaveCreated(operationID int64) bool {
	operation, isRunning := r.running[operationID]
	return isRunning && recorded.IsCreate(operation) && r.update.Table.Row(operation.Resource.URN).MayHaveCreated
}

// noteInterruptedCreates tells the provider hooks which of the steps that are beginning follow an interrupted create,
// so that they look for its object. It has to come after the claims, since only then is the run that began such a
// create known to have ended.
func (r *Run) noteInterruptedCreates(begins []*journal.Entry) {
	u := r.update
	for _, entry := range begins {
		urn := entry.Operation.Resource.URN
		if row := u.Table.Row(urn); row.Begun != nil {
			begun := row.WhatHasBegun()
			begun.InterruptedCreates = u.Stack.Ledger.InterruptedCreates(u.Stack.ResourceKey(urn))
			u.Table.Change(urn, func(row *steps.Row) { row.Begun = &begun })
		}
	}
}

// noteCreatedID remembers the ID in a create's result, so that the user can be told it even if that result cannot be
// stored.
func (r *Run) noteCreatedID(entry *journal.Entry) {
	if entry == nil || entry.State == nil || entry.State.ID == "" || entry.Kind != apitype.JournalEntryKindSuccess {
		return
	}
	if operation, isRunning := r.running[entry.OperationID]; isRunning && recorded.IsCreate(operation) && operation.Resource.Manages() {
		r.update.Table.Change(operation.Resource.URN, func(row *steps.Row) { row.CreatedID = entry.State.ID })
	}
}

// warnOfOpenCreates warns of each interrupted create that is still pending, whichever run began it.
func (r *Run) warnOfOpenCreates() {
	u := r.update
	for _, operation := range u.Stack.Ledger.OpenCreates() {
		urn := operation.Resource.URN
		switch row := u.Table.Row(urn); {
		case u.Command.IsPreview && row.Finding.Thorough:
			// The update will look for the object.
		case row.CreatedID != "" && !recorded.HoldsID(u.Stack.Record(urn), row.CreatedID):
			u.Report.Warn("%s was created with the ID %s, but its result could not be stored. The create stays pending, and the next `up` "+
				"binds the object if it can find it. Otherwise import it: %s", urn, row.CreatedID, u.Advice().ImportCommand(urn, string(row.CreatedID)))
		case !u.Settings.ImportExisting && isOnlyFoundByName(operation.Resource):
			u.Report.Warn("a run ended while it was creating %s, or its provider did, so there may be an object with no record. Its type takes no markers. "+
				"To import the object that has its name, if there is one, run: %s\nIf you know that there is none, run: %s",
				urn, u.Advice().Command("up --import-existing"), u.Advice().ClearCreatesCommand())
		default:
			u.Report.Warn("a run ended while it was creating %s, or its provider did, so there may be an object with no record. Look for one, "+
				"and import it if it exists. Then run: %s", urn, u.Advice().ClearCreatesCommand())
		}
	}
}

// isOnlyFoundByName reports whether a create was of an object that has no markers, and whose ID follows from its inputs.
func isOnlyFoundByName(state *records.State) bool {
	if !listers.TypeOfToken(string(state.Type)).IsReadableByName() || !markers.InFamily(state.Type) {
		return false
	}
	tags, isSecret := recorded.Markers(state.Type, state.Inputs)
	return len(tags) == 0 && !isSecret
}
