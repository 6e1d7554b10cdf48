package stackops

import (
	"context"

	"github.com/plunge-iac/plunge/internal/inspect"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/sameobject"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// This file carries out `plunge stack adopt --keep-records`. It is for a stack that has two states, because stock
// Pulumi has written the checkpoint although plunge keeps the stack in records.

// keepRecords backs up stock Pulumi's checkpoint, and writes plunge's over it. The records, the stack's tags and
// stock's history stay as they are. The summary lists the objects that only stock's checkpoint has, since the stack
// will not know of them.
func (c *Commands) keepRecords(ctx context.Context, request protocol.HandoverRequest) (_ protocol.Handover, err error) {
	plan := protocol.Handover{Stack: request.Stack, From: inRecords, To: inRecords}
	if err := request.Stack.Check(); err != nil {
		return plan, err
	}
	stack, err := c.store.Open(ctx, request.Stack)
	if err != nil {
		return plan, err
	}
	if plan.AlreadyDone = !stack.StockWroteLast(); plan.AlreadyDone {
		return plan, stack.CheckOurs()
	}
	if err := checkHasRecordsToKeep(stack); err != nil {
		return plan, err
	}
	// The error says only that a reference is missing, which does not keep the state from being counted and compared.
	kept, _ := stack.Ledger.Snapshot()
	plan.Backup, plan.Digest, plan.Resources = stack.Checkpoint.BackupKey(stack.Name), stack.Checkpoint.Digest(), len(kept.Resources)
	plan.EncryptedSecrets, _ = secrecy.Count(kept.Resources)
	plan.Unrecorded = objectsOnlyIn(stack.Checkpoint.Snapshot, kept)
	if _, err := stack.CheckStockLocks(ctx); err != nil || request.DryRun {
		return plan, err
	}

	defer stack.Change(ctx, inspect.KindAdopt)(&err)
	stack.Ledger.RespectHold()
	if err := stack.TakeRecords(ctx); err != nil {
		return plan, err
	}
	if err := checkHasRecordsToKeep(stack); err != nil {
		return plan, err
	}
	if err := stack.LockOutStock(ctx); err != nil {
		return plan, err
	}
	if request.Confirmed != "" && request.Confirmed != plan.Digest {
		return plan, (&adoption{stack: stack}).changedMeanwhile()
	}
	if err := c.store.Backend.BackUp(ctx, stack.Name, stack.Checkpoint); err != nil {
		return plan, err
	}
	// This fails if stock Pulumi has written the checkpoint again since it was read.
	if err = stack.PublishOver(ctx, stack.Checkpoint, nil); err == nil {
		c.store.NoteInLog(ctx, stack.Name, inspect.KindAdopt, "kept the records, and backed up stock Pulumi's checkpoint")
	}
	return plan, err
}

// checkHasRecordsToKeep refuses a stack that has no records, or is in the middle of a move, when they may hold only a
// part of its state.
func checkHasRecordsToKeep(stack *stacks.Stack) error {
	if stack.UnfinishedMove() != nil {
		return stack.CheckOurs()
	}
	if !stack.HasRecords() {
		return refusal.New(refusal.HandoverRefused, "stack %s has no records to keep, and its state is stock Pulumi's checkpoint", stack.Name).
			WithFix("Adopt that with: %s", stack.Advice().Command("stack adopt"))
	}
	return nil
}

// objectsOnlyIn returns the objects that snapshot manages and other does not have.
func objectsOnlyIn(snapshot, other *records.Snapshot) (objects []protocol.ObjectID) {
	known := sameobject.NewIndex(other.Resources)
	for _, state := range snapshot.Resources {
		if state.Manages() && !known.HoldsObjectOf(state) {
			objects = append(objects, protocol.ObjectID{URN: string(state.URN), ID: string(state.ID)})
		}
	}
	return objects
}
