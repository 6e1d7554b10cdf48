package stacks

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// This file keeps the checkpoint and the lock by which stock Pulumi knows a stack that plunge keeps.

// StockWroteLast reports whether the stack's checkpoint is one that stock Pulumi wrote.
func (s *Stack) StockWroteLast() bool { return isStocks(s.Checkpoint) }

// KeptByStock reports whether stock Pulumi keeps the stack's resources, in its checkpoint.
func (s *Stack) KeptByStock() bool {
	return s.StockWroteLast() && len(s.Checkpoint.Snapshot.Resources)+len(s.Checkpoint.Snapshot.Pending) > 0 &&
		(!s.HasRecords() || s.UnfinishedMove() != nil)
}

// CheckOurs refuses a stack whose state stock Pulumi holds, in whole or in part.
func (s *Stack) CheckOurs() error {
	if unfinished := s.UnfinishedMove(); unfinished != nil {
		return refusal.New(refusal.HandoverRefused, "stack %s is in the middle of a move, which is running or was cut short", s.Name).
			WithFix("Finish it with: %s", unfinished.Command)
	}
	if s.KeptByStock() {
		return refusal.New(refusal.AdoptionRequired, "stock Pulumi keeps stack %s, in a checkpoint", s.Name).
			About(s.Checkpoint.Key, "resources", fmt.Sprint(len(s.Checkpoint.Snapshot.Resources))).
			WithFix("Move it to records with: plunge stack adopt --stack %s", diy.QualifiedName(s.Name))
	}
	if s.HasRecords() && s.StockWroteLast() {
		return s.refuseStocksCheckpoint(s.Checkpoint)
	}
	return nil
}

func (s *Stack) refuseStocksCheckpoint(checkpoint *diy.Checkpoint) error {
	return refusal.New(refusal.StockCheckpoint, "stock Pulumi has written the checkpoint of stack %s, which plunge keeps in records", s.Name).
		About(checkpoint.Key, "resources", fmt.Sprint(len(checkpoint.Snapshot.Resources))).
		WithFix("%s", s.Advice().KeepRecords())
}

// PrepareToChange readies the stack for a change: it keeps stock Pulumi off, and makes sure that stock
// has not been at it since the records were read.
func (s *Stack) PrepareToChange(ctx context.Context) error {
	if err := s.CheckOurs(); err != nil {
		return err
	}
	if err := s.ClearDamagedCheckpoint(ctx); err != nil {
		return err
	}
	backend := s.Store.Backend
	err := s.KeepStockOff(ctx)
	if err != nil {
		return err
	}
	hadCheckpoint := s.Checkpoint != nil
	if s.Checkpoint, err = backend.Checkpoint(ctx, s.Name); err != nil {
		return err
	}
	if hadCheckpoint && s.Checkpoint == nil {
		return errors.Join(fmt.Errorf("stack %s has been removed or renamed since this run read it", s.Name), backend.LetStockOn(ctx, s.Name))
	}
	if err := s.CheckOurs(); err != nil {
		return err
	}
	if s.Keys.Provider == nil {
		secrets, err := s.Store.Job.NewSecrets(ctx, s.Name)
		if err != nil {
			return err
		}
		s.Keys.Provider = &secrets
	}
	if s.Checkpoint == nil || !s.Checkpoint.Ours {
		err := s.PublishOver(ctx, s.Checkpoint, nil)
		if err != nil && !errors.Is(err, stores.ErrConflict) {
			return err
		}
	}
	if key := s.Name.Key(records.KindSecrets, ""); s.Ledger.Stored(key) == nil {
		s.Ledger.Stage(key, &records.Record{Kind: records.KindSecrets, Secrets: s.Keys.Provider})
	}
	return s.Ledger.Commit(ctx)
}

// KeepStockOff puts in the standing lock, and refuses if stock Pulumi holds one.
func (s *Stack) KeepStockOff(ctx context.Context) error {
	backend := s.Store.Backend
	standing, err := s.CheckStockLocks(ctx)
	if err != nil || standing {
		return err
	}
	if err := backend.KeepStockOff(ctx, s.Name); err != nil {
		return err
	}
	// Stock also writes its lock first and looks second, so one of us sees the other.
	_, err = s.CheckStockLocks(ctx)
	return err
}

// CheckStockLocks refuses if stock Pulumi holds a lock on the stack. standing is set if plunge's own lock is in place.
func (s *Stack) CheckStockLocks(ctx context.Context) (standing bool, err error) {
	held, standing, err := s.Store.Backend.Locks(ctx, s.Name)
	if len(held) > 0 {
		return standing, refusal.New(refusal.StockCheckpoint, "stock Pulumi holds a lock on stack %s", s.Name).About(held[0]).
			WithFix("Wait for that run. If it is dead, remove its lock with stock Pulumi: %s", s.Advice().Stock("cancel"))
	}
	return standing, err
}

// PublishOver writes what stock Pulumi sees of the stack: the root and its outputs, for a StackReference.
// from, if set, gives the manifest and the secrets provider.
func (s *Stack) PublishOver(ctx context.Context, old *diy.Checkpoint, from *records.Snapshot) error {
	root, err := s.Ledger.ReadRoot(ctx)
	if err != nil {
		return err
	}
	return s.publishRoot(ctx, old, root, from)
}

func (s *Stack) publishRoot(ctx context.Context, old *diy.Checkpoint, root []*records.State, from *records.Snapshot) error {
	summary := &records.Snapshot{Manifest: s.Store.Manifest(), Secrets: s.Keys.Provider, Resources: rootOnly(s.Name, root)}
	if from != nil {
		summary.Manifest, summary.Secrets = from.Manifest, from.Secrets
	}
	if extras := s.Ledger.Stored(s.Name.Key(records.KindSnapshot, "")); extras != nil {
		summary.Features = extras.Features
	}
	return s.Store.Backend.Publish(ctx, s.Name, old, summary)
}

func rootOnly(name records.Stack, states []*records.State) []*records.State {
	return slices.DeleteFunc(states, func(state *records.State) bool {
		return state.URN != name.RootURN() || state.Delete || len(state.Needs()) > 0
	})
}

// Publish brings the DIY checkpoint up to date, if the records have changed, or it is behind them or outdated.
func (s *Stack) Publish(ctx context.Context) error {
	// Most often nobody else has written it, and only its time is to change.
	if known := s.Checkpoint; s.Ledger.Writes() > 0 && known != nil && known.Ours && !s.isBehind(ctx, known) {
		if err := s.publishRoot(ctx, known, known.Snapshot.Resources, nil); !errors.Is(err, stores.ErrConflict) {
			return err
		}
	}
	for {
		current, err := s.Store.Backend.Checkpoint(ctx, s.Name)
		if err != nil {
			return err
		}
		if current != nil && !current.Ours {
			return s.refuseStocksCheckpoint(current)
		}
		if s.Ledger.Writes() == 0 && (current == nil || !current.Outdated && !s.isBehind(ctx, current)) {
			return nil
		}
		if err := s.PublishOver(ctx, current, nil); !errors.Is(err, stores.ErrConflict) {
			return err
		}
	}
}

// isBehind reports whether a checkpoint's outputs are not those of the records, as after a killed run.
func (s *Stack) isBehind(ctx context.Context, checkpoint *diy.Checkpoint) bool {
	whole, _ := s.Ledger.Snapshot()
	return !records.Same(&records.Record{States: checkpoint.Snapshot.Resources},
		&records.Record{States: rootOnly(s.Name, whole.Resources)}, s.Keys.Decrypter(ctx))
}
