package host

import (
	"context"

	"github.com/plunge-iac/plunge/internal/backend"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/stackops"
	"github.com/plunge-iac/plunge/records"
)

// serveHolds answers the calls of `plunge hold` and `plunge unhold`. A hold keeps the runs that would change a stack off it.
func (j *job) serveHolds() {
	serveStacks(j, link.Hold, func(s *stackops.Commands, ctx context.Context, request protocol.HoldRequest) (protocol.HoldResult, error) {
		result, err := s.Hold(ctx, request)
		if !result.Already {
			j.overseer.Changed(backend.StackChange(request.Stack, "hold", err))
		}
		return result, err
	})
	serveStacks(j, link.ConfirmHold, (*stackops.Commands).ConfirmHold)
	serveStacks(j, link.Unhold, func(s *stackops.Commands, ctx context.Context, stack records.Stack) (protocol.UnholdResult, error) {
		result, err := s.Unhold(ctx, stack)
		if result.Lifted || err != nil {
			j.overseer.Changed(backend.StackChange(stack, "unhold", err))
		}
		return result, err
	})
}
