package stackops

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// Recover writes an update's unstored results to the records, and returns how many that took.
func (c *Commands) Recover(ctx context.Context, unstored protocol.Unstored) (written int, err error) {
	if unstored.Format > protocol.UnstoredStepsFormat {
		return 0, refusal.New(refusal.NewerRecordFormat, "a newer plunge has saved these results").WithFix("Upgrade plunge.")
	}
	if unstored.Format < 1 || unstored.Run == "" && len(unstored.Changes) > 0 || unstored.Stack.Check() != nil ||
		slices.ContainsFunc(unstored.Steps, protocol.FinishedStep.IsDamaged) {
		return 0, errors.New("that is not a file of unstored results; the run that failed has printed its path")
	}
	stack, err := c.store.Open(ctx, unstored.Stack)
	if err != nil {
		return 0, err
	}
	if !unstored.HasKey(stack.Keys.Provider) {
		return 0, refusal.New(refusal.RecoveryRefused, "stack %s has another secrets key than these results, so it is not the stack that they are from", stack.Name).
			WithFix("Nothing was changed. Name the store of the run that failed, with --backend.")
	}
	defer stack.Ledger.Release(context.WithoutCancel(ctx))
	if err := stack.TakeExclusive(ctx); err != nil {
		return 0, err
	}
	if err := stack.Ledger.StageUnstored(unstored.UnstoredChanges); err != nil {
		return 0, err
	}
	if err := stageSteps(ctx, stack, unstored.Steps, unstored.Program); err != nil {
		return 0, err
	}
	for _, key := range stack.Ledger.Keys(records.KindResource) {
		if next := stack.Ledger.Next(key); next != nil {
			if err := secrecy.CheckEncrypted(next.States); err != nil {
				return 0, err
			}
		}
	}
	ctx = context.WithoutCancel(ctx)
	if err := stack.Ledger.Commit(ctx); err != nil {
		return 0, fmt.Errorf("%w; run the command again", err)
	}
	return stack.Ledger.Writes(), stack.Publish(ctx)
}

// IdentifyStore reads the store's ID. The stamp has it whether or not it is stored.
func (c *Commands) IdentifyStore(ctx context.Context) (protocol.StoreStamp, error) {
	err := c.store.LoadID(ctx)
	return protocol.StoreStamp{ID: c.store.ID(), Location: c.store.Backend.LocationID()}, err
}

// CanRecover is false for a stack that [Commands.Recover] would refuse whatever the results are, such as one that
// stock Pulumi has written, or that is in the middle of a move.
func (c *Commands) CanRecover(ctx context.Context, name records.Stack) (bool, error) {
	stack, err := c.store.OpenWithoutKey(ctx, name)
	if err == nil {
		err = stack.CheckOurs()
	}
	if _, refused := errors.AsType[*refusal.Error](err); refused || errors.Is(err, stacks.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}
