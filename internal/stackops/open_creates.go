package stackops

import (
	"context"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/released"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file keeps a command from losing track of an open create: one that was interrupted, and is still a pending
// operation in its record. It may have made an object, which the next `up` looks for only as long as that operation is
// there.

// checkNoOpenCreates refuses a command if the stack has an open create for which lost returns true, meaning that the
// command would lose track of it. command is the command's name, for the message.
func checkNoOpenCreates(stack *stacks.Stack, command string, lost func(records.Operation) bool) error {
	refused := refusal.New(refusal.PendingCreate, "`%s` would lose track of a create in stack %s that was interrupted, and may have made an object", command, stack.Name)
	for _, operation := range stack.Ledger.OpenCreates() {
		if lost(operation) {
			refused.About(string(operation.Resource.URN))
		}
	}
	if len(refused.Items) == 0 {
		return nil
	}
	return refused.WithFix("To have plunge look for the object and record it, with the resource in the program, run: %s\n"+
		"If there is no such object, or you have imported or deleted it, run: %s", stack.Advice().Command("up"), stack.Advice().ClearCreatesCommand())
}

// isFoundByMarkers reports whether a later run would look for a create's object by markers that name the stack.
func isFoundByMarkers(operation records.Operation) bool {
	return markers.InFamily(operation.Resource.Type)
}

// addOpenCreatesTo adds the stack's interrupted creates to a state that lacks them. `stack import` and
// `state move` drop all pending operations, and the user has not said that these made no object.
func addOpenCreatesTo(stack *stacks.Stack, snapshot *records.Snapshot) {
	imported := journal.ByURN(snapshot)
	for _, operation := range stack.Ledger.OpenCreates() {
		urn := operation.Resource.URN
		if slices.ContainsFunc(imported[urn].Pending, recorded.IsCreate) {
			continue
		}
		snapshot.Pending = append(snapshot.Pending, operation)
		stack.Store.Report.Warn("the interrupted create of %s stays pending, since it may have made an object. The next `up` looks for that. "+
			"If there is none, run: %s", urn, stack.Advice().ClearCreatesCommand())
	}
}

// releaseReplacedObjects notes as released each object that a state leaves out while the create of its replacement is open. The next run would
// otherwise bind it, if the cloud's index did not show the new object yet, and would take that create for settled. If a type's ID follows from
// its name, both objects are found at once, or are one.
func releaseReplacedObjects(ctx context.Context, stack *stacks.Stack, snapshot *records.Snapshot) error {
	isBeingReplaced := map[resource.URN]bool{}
	for _, record := range stack.Ledger.ResourcesWithClaims() {
		isBeingReplaced[record.URN] = slices.ContainsFunc(record.Pending, recorded.IsCreate)
	}
	var objects []released.Object
	for _, state := range objectsLeftOut(stack.Index(), snapshot) {
		if isBeingReplaced[state.URN] && !listers.TypeOfToken(string(state.Type)).IsReadableByName() {
			objects = append(objects, released.Object{MarkedAs: state.URN, ID: state.ID})
		}
	}
	return released.Write(ctx, stack.Store, objects)
}
