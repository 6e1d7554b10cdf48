package stacks

import (
	"context"
	"fmt"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/records"
)

// ReadOutputs returns a stack's root resource and secrets provider, in a number of requests that does not depend on how many
// resources the stack has. [Store.Describe] must have been called. It returns nil if the stack has to be opened after all, as
// when stock Pulumi keeps it or it is in the middle of a move.
//
// The checkpoint has a copy of the outputs, but that is behind the records after a run was killed.
func (s *Store) ReadOutputs(ctx context.Context, name records.Stack) (*records.Snapshot, error) {
	if cached, _ := s.cachedHeaders.Get(name); cached.checkpoint == nil {
		return nil, nil
	}
	return s.ahead.outputs.takeOr(name, func() (*records.Snapshot, error) { return s.readOutputs(ctx, name) })
}

func (s *Store) readOutputs(ctx context.Context, name records.Stack) (*records.Snapshot, error) {
	return claims.ReadOutputs(ctx, s.Backend.Records(), name, claims.Options{Log: s.Log, Cache: s.Backend.Cache().Stack(name.String())})
}

// ReadOnlyOutputs is for a command that may read nothing else of a stack. It needs no [Store.Describe], and where [Store.ReadOutputs]
// would return nil, it returns what the checkpoint has. It fails with [ErrNotFound] if there is no such stack.
func (s *Store) ReadOnlyOutputs(ctx context.Context, name records.Stack) (*records.Snapshot, error) {
	header, err := s.ReadHeader(ctx, name)
	if err != nil {
		return nil, err
	}
	if !header.StockWroteLast() {
		snapshot, err := s.readOutputs(ctx, name)
		if snapshot != nil || err != nil {
			return snapshot, err
		}
	}
	if header.Checkpoint == nil {
		return nil, fmt.Errorf("the outputs of stack %s cannot be read alone until its next update, since its checkpoint is missing", name)
	}
	return header.Checkpoint.Snapshot, nil
}
