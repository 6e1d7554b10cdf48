package stacks

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// This file keeps the checkpoint and the lock by which stock Pulumi knows a stack that plunge keeps.

// StockWroteLast reports whether the stack's checkpoint is one that stock Pulumi wrote.
func (s *Stack) StockWroteLast() bool { return writtenByStock(s.Checkpoint) }

// KeptByStock reports whether the stack's state is the one in a checkpoint that stock Pulumi wrote. That checkpoint
// must have a resource or a pending operation, since plunge takes over an empty stack without an adoption. And any
// resource records must be those of an unfinished move, which are only a copy. Otherwise the records are the state, and
// [Stack.CheckOurs] refuses the stack for having two.
func (s *Stack) KeptByStock() bool {
	return s.StockWroteLast() && len(s.Checkpoint.Snapshot.Resources)+len(s.Checkpoint.Snapshot.Pending) > 0 &&
		(!s.HasRecords() || s.UnfinishedMove() != nil)
}

// CheckOurs refuses a stack that plunge may not change: one that is in the middle of a move, one that stock Pulumi
// keeps, and one that has records although stock Pulumi has written its checkpoint. It goes by what has been read, and
// makes no request.
func (s *Stack) CheckOurs() error {
	if unfinished := s.UnfinishedMove(); unfinished != nil {
		return refusal.New(refusal.HandoverRefused, "stack %s is in the middle of a move, which is running or was cut short", s.Name).
			WithFix("Finish it with: %s", unfinished.Command)
	}
	if s.KeptByStock() {
		return refusal.New(refusal.AdoptionRequired, "stock Pulumi keeps stack %s, in a checkpoint", s.Name).
			About(s.Checkpoint.Key, "resources", fmt.Sprint(len(s.Checkpoint.Snapshot.Resources))).
			WithFix("Move it to records with: plunge stack adopt --stack %s", s.Name.QualifiedName())
	}
	if s.HasRecords() && s.StockWroteLast() {
		return s.refuseOverwrittenCheckpoint(s.Checkpoint)
	}
	return nil
}

func (s *Stack) refuseOverwrittenCheckpoint(checkpoint *diy.Checkpoint) error {
	return refusal.New(refusal.StockCheckpoint, "stock Pulumi has written the checkpoint of stack %s, which plunge keeps in records", s.Name).
		About(checkpoint.Key, "resources", fmt.Sprint(len(checkpoint.Snapshot.Resources))).
		WithFix("%s", s.Advice().KeepRecords())
}

// PrepareToChange must succeed before a command changes the stack's state. It locks stock Pulumi out, and then reads
// the checkpoint again, to refuse a stack that stock Pulumi has written or that has been removed since it was opened.
// It also writes plunge's checkpoint and the secrets record if either is missing, which is how an empty stack of stock
// Pulumi's becomes plunge's. The caller must call [Stack.End] afterwards.
func (s *Stack) PrepareToChange(ctx context.Context) error {
	if err := s.CheckOurs(); err != nil {
		return err
	}
	if err := s.ClearDamagedCheckpoint(ctx); err != nil {
		return err
	}
	backend := s.Store.Backend
	err := s.LockOutStock(ctx)
	if err != nil {
		return err
	}
	hadCheckpoint := s.Checkpoint != nil
	if s.Checkpoint, err = backend.CheckpointAgain(ctx, s.Name, s.Checkpoint); err != nil {
		return err
	}
	if hadCheckpoint && s.Checkpoint == nil {
		// The lock that was just written must not outlive the stack.
		return errors.Join(fmt.Errorf("stack %s has been removed or renamed since this run read it", s.Name), backend.UnlockForStock(ctx, s.Name))
	}
	if err := s.CheckOurs(); err != nil {
		return err
	}
	if s.Keys.SecretsProvider == nil {
		secrets, err := s.Store.Job.NewSecrets(ctx, s.Name)
		if err != nil {
			return err
		}
		s.Keys.SecretsProvider = &secrets
	}
	if s.Checkpoint == nil || !s.Checkpoint.Ours {
		err := s.PublishOver(ctx, s.Checkpoint, nil)
		// With stock Pulumi locked out, a conflict means that another run of plunge has just written the checkpoint.
		if err != nil && !errors.Is(err, stores.ErrConflict) {
			return err
		}
	}
	if key := s.Name.Key(records.KindSecrets, ""); s.Ledger.Stored(key) == nil {
		s.Ledger.Stage(key, &records.Record{Kind: records.KindSecrets, Secrets: s.Keys.SecretsProvider})
	}
	return s.Ledger.Commit(ctx)
}

// LockOutStock writes plunge's standing lock, unless it is there, and refuses if stock Pulumi has a lock of its own.
func (s *Stack) LockOutStock(ctx context.Context) error {
	backend := s.Store.Backend
	standing, err := s.CheckStockLocks(ctx)
	if err != nil || standing {
		return err
	}
	if err := backend.LockOutStock(ctx, s.Name); err != nil {
		return err
	}
	// Stock Pulumi also writes its lock first and then looks for others. So if both start at once, at least one sees the
	// other.
	_, err = s.CheckStockLocks(ctx)
	return err
}

// CheckStockLocks refuses if stock Pulumi holds a lock on the stack. standing is set if plunge's own lock is in place.
func (s *Stack) CheckStockLocks(ctx context.Context) (standing bool, err error) {
	held, standing, err := s.Store.Backend.Locks(ctx, s.Name)
	if len(held) > 0 {
		return standing, refusal.New(refusal.StockCheckpoint, "stock Pulumi holds a lock on stack %s", s.Name).About(held[0]).
			WithFix("Wait for that run. If it is dead, remove its lock with stock Pulumi: %s", s.Advice().StockCommand("cancel"))
	}
	return standing, err
}

// PublishOver writes plunge's checkpoint, which has the root resource and the stack's outputs as the store has them
// now, so that a StackReference in stock Pulumi can read them. old is the checkpoint to replace, even one of stock
// Pulumi's, or nil if there is none. If the file has changed since old was read, the error is [stores.ErrConflict].
// from, if set, gives the manifest and the secrets provider.
func (s *Stack) PublishOver(ctx context.Context, old *diy.Checkpoint, from *records.Snapshot) error {
	root, err := s.Ledger.ReadRoot(ctx)
	if err != nil {
		return err
	}
	return s.publishRoot(ctx, old, root, from)
}

func (s *Stack) publishRoot(ctx context.Context, old *diy.Checkpoint, root []*records.State, from *records.Snapshot) error {
	summary := &records.Snapshot{Manifest: s.Store.Manifest(), Secrets: s.Keys.SecretsProvider, Resources: rootOnly(s.Name, root)}
	if from != nil {
		summary.Manifest, summary.Secrets = from.Manifest, from.Secrets
	}
	if extras := s.Ledger.Stored(s.Name.Key(records.KindSnapshot, "")); extras != nil {
		summary.Features = extras.Features
	}
	return s.Store.Backend.Publish(ctx, s.Name, old, summary)
}

// rootOnly returns the live state of the root resource, if states has it, and overwrites states. It leaves out a root
// that refers to another resource, since a checkpoint without that resource would fail Pulumi's integrity check.
func rootOnly(name records.Stack, states []*records.State) []*records.State {
	return slices.DeleteFunc(states, func(state *records.State) bool {
		return state.URN != name.RootURN() || state.Delete || len(state.Needs()) > 0
	})
}

// Publish writes the checkpoint again at the end of a command. It does so if the command has written any record, since
// `stack ls` shows the checkpoint's time as the last update. It also does so if the checkpoint's outputs are not those
// of the records, or it is [diy.Checkpoint.Outdated]. It refuses to write over a checkpoint of stock Pulumi's.
//
// A command that has written records then also brings the bundle up to date, if that is due.
func (s *Stack) Publish(ctx context.Context) error {
	err := s.publishCheckpoint(ctx)
	if err == nil {
		s.UpdateBundle(ctx)
	}
	return err
}

// UpdateBundle writes the stack's bundle again if this command has changed the stack, and the bundle is too far behind.
func (s *Stack) UpdateBundle(ctx context.Context) {
	if s.Ledger.Writes() > 0 {
		s.bundle.Update(ctx, len(s.Ledger.Keys(records.KindResource)))
	}
}

func (s *Stack) publishCheckpoint(ctx context.Context) error {
	// Most often the outputs are the same and nobody else has written the checkpoint, so try without reading anything.
	if known := s.Checkpoint; s.Ledger.Writes() > 0 && known != nil && known.Ours && !s.isBehind(ctx, known) {
		if err := s.publishRoot(ctx, known, known.Snapshot.Resources, nil); !errors.Is(err, stores.ErrConflict) {
			return err
		}
	}
	for {
		current, err := s.Store.Backend.CheckpointAgain(ctx, s.Name, s.Checkpoint)
		if err != nil {
			return err
		}
		if current != nil && !current.Ours {
			return s.refuseOverwrittenCheckpoint(current)
		}
		if s.Ledger.Writes() == 0 && (current == nil || !current.Outdated && !s.isBehind(ctx, current)) {
			return nil
		}
		if err := s.PublishOver(ctx, current, nil); !errors.Is(err, stores.ErrConflict) {
			return err
		}
	}
}

// isBehind reports whether a checkpoint's outputs or its key are not those of the records, as after a killed run.
func (s *Stack) isBehind(ctx context.Context, checkpoint *diy.Checkpoint) bool {
	if HasCopyOfKey(checkpoint) && !secrecy.SameKey(checkpoint.Snapshot.Secrets, s.Keys.SecretsProvider) {
		return true
	}
	var parts []*records.Record
	for _, key := range append(s.Ledger.Keys(records.KindOutput), s.ResourceKey(s.Name.RootURN())) {
		if record := s.Ledger.Stored(key); record != nil {
			parts = append(parts, record)
		}
	}
	root, _ := records.Assemble(s.Name, parts)
	return !records.Same(&records.Record{States: checkpoint.Snapshot.Resources},
		&records.Record{States: rootOnly(s.Name, root.Resources)}, s.Keys.Decrypter(ctx))
}
