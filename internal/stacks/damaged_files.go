package stacks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// This file lets a stack be used although its checkpoint or its tags file is damaged. Neither holds the state of a
// stack that is in records.

// ReadCheckpoint returns a stack's checkpoint, or nil if it has none. If the checkpoint cannot be parsed and the stack
// has records, it warns, and returns the damaged files and no checkpoint. If the stack has no records, the checkpoint
// was its only state, so the damage is an error. The caller must have checked that the stack is served.
func (s *Store) ReadCheckpoint(ctx context.Context, name records.Stack) (*diy.Checkpoint, []diy.DamagedCheckpoint, error) {
	checkpoint, unreadable := s.Backend.Checkpoint(ctx, name)
	if unreadable == nil {
		return checkpoint, nil, nil
	}
	damaged, err := s.Backend.DamagedCheckpoints(ctx, name)
	if err != nil || len(damaged) == 0 {
		return nil, nil, unreadable
	}
	if found, err := s.hasRecords(ctx, name); err != nil || !found {
		return nil, nil, cmp.Or(err, unreadable)
	}
	s.Report.Warn("the checkpoint %s cannot be read, so stack %s was opened from its records alone: %v\n"+
		"The next update moves that file to the backups, or stops and says what to do if stock Pulumi may have written it.", damaged[0].Key(), name, damaged[0].Cause)
	return nil, damaged, nil
}

// hasRecords reports whether the store has the stack's secrets record or the state of any of its resources.
func (s *Store) hasRecords(ctx context.Context, name records.Stack) (bool, error) {
	secrets, err := s.ReadRecord(ctx, name, records.KindSecrets, "")
	if err != nil || secrets != nil {
		return secrets != nil, err
	}
	return claims.HasStates(ctx, s.Backend.Records(), name)
}

// ClearDamagedCheckpoint moves a damaged checkpoint to the backups, so that a new one can be written. Call it before
// changing the stack. It refuses if the file may hold a state that stock Pulumi wrote, and does nothing if no damage
// was found when the stack was opened.
func (s *Stack) ClearDamagedCheckpoint(ctx context.Context) error {
	if len(s.damagedCheckpoints) == 0 {
		return nil
	}
	// Stock Pulumi cannot have written the file while plunge's lock stood, and an empty file has no state to lose. But
	// during an adopt or an eject the checkpoint may be the stack's only whole state, even with the lock in place.
	standing, err := s.CheckStockLocks(ctx)
	if err != nil {
		return err
	}
	for _, damaged := range s.damagedCheckpoints {
		if s.UnfinishedMove() != nil || !standing && !damaged.IsEmpty() {
			return refusal.New(refusal.StockCheckpoint, "the checkpoint of stack %s is damaged, and stock Pulumi may have written it", s.Name).
				About(damaged.Key(), "cause", damaged.Cause.Error()).
				WithFix("Nothing was changed. If stock Pulumi has been run on this stack, restore that file from a backup or an earlier version.\n" +
					"If not, move the file out of the store. plunge then writes a new one from the records.")
		}
	}
	for _, damaged := range s.damagedCheckpoints {
		backup, err := s.Store.Backend.MoveToBackups(ctx, s.Name, damaged)
		if err != nil {
			return err
		}
		s.Store.Report.Warn("the damaged checkpoint %s was moved to %s", damaged.Key(), backup)
	}
	s.damagedCheckpoints = nil
	// A stack can have more than one checkpoint file, such as .json and .json.gz, and another of them may be readable.
	s.Checkpoint, err = s.Store.Backend.Checkpoint(ctx, s.Name)
	return err
}

// ReadTags returns a stack's tags, or none if their file is damaged.
func (s *Store) ReadTags(ctx context.Context, name records.Stack) (Tags, error) {
	tags, err := s.Backend.Tags(ctx, name)
	_, notJSON := errors.AsType[*json.SyntaxError](err)
	_, notTags := errors.AsType[*json.UnmarshalTypeError](err)
	if notJSON || notTags {
		s.Report.Warn("stack %s is shown with no tags, since their file is damaged (%v). Setting a tag writes a new one.", name, err)
		return nil, nil
	}
	return tags, err
}
