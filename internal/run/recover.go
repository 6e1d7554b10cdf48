package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// The versions of an [Unstored]. It has the lowest that can hold it, so that an earlier plunge reads what it can.
const (
	// UnstoredFormat has changes to records.
	UnstoredFormat = 1
	// UnstoredStepsFormat adds steps.
	UnstoredStepsFormat = 2
)

// Unstored is what an update had in hand when its store failed. Its secrets are ciphertext, as in the records.
type Unstored struct {
	Format  int                         `json:"plungeUnstored"`
	Stack   records.Stack               `json:"stack"`
	Secrets *apitype.SecretsProvidersV1 `json:"secrets"`
	claims.Unstored
	// Steps are the results that never reached the host. They come after the changes.
	Steps []FinishedStep `json:"steps,omitempty"`
	// Program is the version of the program that made those steps, if it had a stamp.
	Program *records.Program `json:"program,omitempty"`
}

// Without leaves out the changes and the steps at some keys.
func (u Unstored) Without(keys []string) (_ Unstored, err error) {
	ofChanges := slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		return slices.ContainsFunc(u.Steps, func(step FinishedStep) bool { return step.keyIn(u.Stack) == key }) &&
			!slices.ContainsFunc(u.Changes, func(change claims.Change) bool { return change.Key == key })
	})
	u.Steps = slices.DeleteFunc(slices.Clone(u.Steps), func(step FinishedStep) bool { return slices.Contains(keys, step.keyIn(u.Stack)) })
	u.Unstored, err = u.Unstored.Without(ofChanges)
	return u, err
}

// HasKey reports whether the results are encrypted with a secrets provider's key.
func (u Unstored) HasKey(secrets *apitype.SecretsProvidersV1) bool {
	return sameKey(secrets, u.Secrets)
}

// unstored returns nil if the store has every result.
func (u *Update) unstored() *Unstored {
	left, err := u.ledger.Unstored()
	if err != nil {
		u.session.warn("the results that were not stored cannot be saved: %v", err)
	}
	if left == nil {
		return nil
	}
	return &Unstored{Format: UnstoredFormat, Stack: u.name, Secrets: u.secrets, Unstored: *left}
}

// Recover writes an update's unstored results to the records, and returns how many that took.
func (s *Session) Recover(ctx context.Context, unstored Unstored) (written int, err error) {
	if unstored.Format > UnstoredStepsFormat {
		return 0, refusal.New(refusal.NewerRecordFormat, "a newer plunge has saved these results").WithFix("Upgrade plunge.")
	}
	if unstored.Format < 1 || unstored.Run == "" && len(unstored.Changes) > 0 || unstored.Stack.Check() != nil ||
		slices.ContainsFunc(unstored.Steps, FinishedStep.isDamaged) {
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
	if err := o.takeWhole(ctx); err != nil {
		return 0, err
	}
	if err := o.ledger.StageUnstored(unstored.Unstored); err != nil {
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
