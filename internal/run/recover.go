package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// unstored returns nil if the store has every result.
func (u *Update) unstored() *protocol.Unstored {
	left, err := u.ledger.Unstored()
	if err != nil {
		u.session.warn("the results that were not stored cannot be saved: %v", err)
	}
	if left == nil {
		return nil
	}
	return &protocol.Unstored{Format: protocol.UnstoredFormat, Stack: u.name, Secrets: u.secrets, UnstoredChanges: *left}
}

// Recover writes an update's unstored results to the records, and returns how many that took.
func (s *Session) Recover(ctx context.Context, unstored protocol.Unstored) (written int, err error) {
	if unstored.Format > protocol.UnstoredStepsFormat {
		return 0, refusal.New(refusal.NewerRecordFormat, "a newer plunge has saved these results").WithFix("Upgrade plunge.")
	}
	if unstored.Format < 1 || unstored.Run == "" && len(unstored.Changes) > 0 || unstored.Stack.Check() != nil ||
		slices.ContainsFunc(unstored.Steps, protocol.FinishedStep.IsDamaged) {
		return 0, errors.New("that is not a file of unstored results; the run that failed has printed its path")
	}
	o, err := s.open(ctx, unstored.Stack)
	if err != nil {
		return 0, err
	}
	if !unstored.HasKey(o.secrets) {
		return 0, refusal.New(refusal.RecoveryRefused, "stack %s has another secrets key than these results, so it is not the stack that they are from", o.name).
			WithFix("Nothing was changed. Name the store of the run that failed, with --backend.")
	}
	defer o.ledger.Release(context.WithoutCancel(ctx))
	if err := o.takeExclusive(ctx); err != nil {
		return 0, err
	}
	if err := o.ledger.StageUnstored(unstored.UnstoredChanges); err != nil {
		return 0, err
	}
	o.creator = unstored.Program
	if err := o.stageSteps(ctx, unstored.Steps); err != nil {
		return 0, err
	}
	for _, key := range o.ledger.Keys(records.KindResource) {
		if next := o.ledger.Next(key); next != nil {
			if err := checkEncrypted(next.States); err != nil {
				return 0, err
			}
		}
	}
	ctx = context.WithoutCancel(ctx)
	if err := o.ledger.Commit(ctx); err != nil {
		return 0, fmt.Errorf("%w; run the command again", err)
	}
	return o.ledger.Writes(), o.publish(ctx)
}
