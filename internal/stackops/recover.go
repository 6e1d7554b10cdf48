package stackops

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// Recover carries out `plunge stack recover`. When an update cannot store its results, as when the store is down,
// plunge saves them in a local file. Recover writes that file's content to the records, and returns what it has done.
//
// The file has changes to records that could not be written, and steps that had not been turned into such changes yet.
// Results that are stored already are skipped. If any result conflicts with what another run has done since, none is
// written.
func (c *Commands) Recover(ctx context.Context, unstored protocol.Unstored) (done protocol.Recovered, err error) {
	if unstored.Format > protocol.UnstoredStepsFormat {
		return done, refusal.New(refusal.NewerRecordFormat, "a newer plunge has saved these results").WithFix("Upgrade plunge.")
	}
	if unstored.Format < 1 || unstored.Run == "" && len(unstored.Changes) > 0 || unstored.Stack.Check() != nil ||
		slices.ContainsFunc(unstored.Steps, protocol.FinishedStep.IsDamaged) {
		return done, errors.New("that is not a file of unstored results; the run that failed has printed its path")
	}
	stack, err := c.store.Open(ctx, unstored.Stack)
	if err != nil {
		return done, err
	}
	if !unstored.IsEncryptedWith(stack.Keys.SecretsProvider) {
		return done, refusal.New(refusal.RecoveryRefused, "stack %s has another secrets key than these results, so it is not the stack that they are from", stack.Name).
			WithFix("Name the store of the run that failed, with --backend.")
	}
	defer stack.Change(ctx, "stack recover")(&err)
	stack.Entry.Description.Recovers = unstored.Run
	if err := stack.TakeExclusive(ctx); err != nil {
		return done, err
	}
	recordedSince := c.recordedSince(ctx, stack)
	if unstored.SkipsOvertaken {
		unstored.Steps, done.Overtaken = withoutOvertakenCreates(unstored.Steps, recordedSince)
	}
	overtaken, err := stack.Ledger.StageUnstored(unstored, recordedSince)
	if err != nil {
		return done, err
	}
	done.Overtaken = lists.AppendNew(done.Overtaken, overtaken...)
	if err := stageSteps(ctx, stack, unstored.Steps, unstored.Program); err != nil {
		return done, err
	}
	// The checks above have refused a snapshot that is not whole.
	next, _ := stack.Ledger.StagedSnapshot()
	if err := (comeback{stack: stack, snapshot: next, refusal: refusal.RecoveryRefused}).checkNoneHasMoved(ctx); err != nil {
		return done, err
	}
	for _, key := range stack.Ledger.Keys(records.KindResource) {
		if next := stack.Ledger.Next(key); next != nil {
			if err := secrecy.CheckEncrypted(next.States); err != nil {
				return done, err
			}
		}
	}
	ctx = context.WithoutCancel(ctx)
	if err := stack.Ledger.Commit(ctx); err != nil {
		return done, fmt.Errorf("%w; run the command again", err)
	}
	done.Written = stack.Ledger.Writes()
	return done, stack.Publish(ctx)
}

// IdentifyStore returns the store's ID and the ID of its location, so that the caller can tell whether a file of
// unstored results is for this store. Unlike [stacks.Store.Stamp], it reads the ID, and gives the derived one if none
// is stored yet.
func (c *Commands) IdentifyStore(ctx context.Context) (protocol.StoreStamp, error) {
	err := c.store.LoadID(ctx)
	return protocol.StoreStamp{ID: c.store.ID(), Location: c.store.Backend.LocationID()}, err
}

// CanRecover reports whether a stack can take unstored results at all. It is false for one that [Commands.Recover]
// would refuse whatever the results are: one that does not exist, that stock Pulumi keeps, or that is in the middle of
// a move. A command that moves such a stack is the way out, and so must not wait for a recovery.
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
