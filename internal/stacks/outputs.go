package stacks

import (
	"context"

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
	return claims.ReadOutputs(ctx, s.Backend.Records(), name, claims.Options{Log: s.Log, Cache: s.Backend.Cache().Stack(name.String())})
}
