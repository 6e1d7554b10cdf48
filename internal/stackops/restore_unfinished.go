package stackops

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// This file is about a stack that a restore has closed and not finished with. Another restore opens it again, and so does `stack import`.

// isBeingRestored reports whether a restore has closed the stack, and is running or was cut short.
func isBeingRestored(stack *stacks.Stack) bool {
	unfinished := stack.UnfinishedMove()
	return unfinished != nil && unfinished.Kind == stacks.Restore
}

// checkOursOrBeingRestored is [stacks.Stack.CheckOurs], but lets a restore that was cut short be finished.
func checkOursOrBeingRestored(stack *stacks.Stack) error {
	if !isBeingRestored(stack) {
		return stack.CheckOurs()
	}
	if stack.KeptByStock() {
		return refusal.New(refusal.StockCheckpoint, "stock Pulumi has written a state for stack %s since its restore was cut short", stack.Name).
			About(stack.Checkpoint.Key, "resources", fmt.Sprint(len(stack.Checkpoint.Snapshot.Resources))).
			WithFix("Nothing was changed, since that state would be lost. Move that file out of the store, and run the command again.")
	}
	return nil
}

// prepareToRestore locks stock Pulumi out of a stack that the command has to itself, and which a restore may have left closed.
func prepareToRestore(ctx context.Context, stack *stacks.Stack) (err error) {
	if err := cmp.Or(stack.ClearDamagedCheckpoint(ctx), stack.LockOutStock(ctx)); err != nil {
		return err
	}
	// The stack may have been ejected before this command had it to itself.
	if stack.Checkpoint, err = stack.Store.Backend.Checkpoint(ctx, stack.Name); err != nil {
		return err
	}
	return checkOursOrBeingRestored(stack)
}

// withWayOut adds to a refusal how to open a stack that an earlier try of the restore has left closed. It returns any other error as it is.
func withWayOut(stack *stacks.Stack, err error) error {
	refused, ok := errors.AsType[*refusal.Error](err)
	if !ok || !isBeingRestored(stack) {
		return err
	}
	return refused.WithFix("%s\nThe stack stays closed until a restore or an import has been finished. To keep the records as they are, with only a part of the state restored, run:\n  %s\n  %s",
		refused.Fix, stack.Advice().Command("stack export --file state.json"), stack.Advice().Command("stack import --file state.json"))
}

// takeForImport also takes a stack that a restore has left closed, since an import is the way out if the log can no longer finish that restore.
func takeForImport(ctx context.Context, stack *stacks.Stack) error {
	if isBeingRestored(stack) {
		if err := stack.TakeRecords(ctx); err != nil {
			return err
		}
		// The restore may have ended since the records were first read.
		if isBeingRestored(stack) {
			return prepareToRestore(ctx, stack)
		}
	}
	if err := stack.PrepareToChange(ctx); err != nil {
		return err
	}
	return stack.TakeExclusive(ctx)
}

// endRestore opens a stack that a restore has left closed, once an import has given it a state. The restore may not have got as far as
// the checkpoint, which is then missing or an empty one of stock Pulumi's.
func endRestore(ctx context.Context, stack *stacks.Stack) error {
	if err := stack.PublishOver(ctx, stack.Checkpoint, nil); err != nil {
		return err
	}
	stack.UpdateBundle(ctx)
	if err := stack.RemoveRecords(ctx, records.KindHandover); err != nil {
		return err
	}
	stack.Store.Report.Warn("this import has taken the place of a restore that was cut short. To compare the state with the cloud, run: %s", stack.Advice().Command("audit"))
	return nil
}
