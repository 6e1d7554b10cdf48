package host

import (
	"context"

	"github.com/plunge-iac/plunge/internal/backend"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/run"
	"github.com/plunge-iac/plunge/records"
)

func (j *job) serveHolds() {
	serveSession(j, link.Hold, func(s *run.Session, ctx context.Context, request protocol.HoldRequest) (protocol.HoldResult, error) {
		result, err := s.Hold(ctx, request)
		if !result.Already {
			j.overseer.Changed(backend.StackChange(request.Stack, "hold", err))
		}
		return result, err
	})
	serveSession(j, link.ConfirmHold, (*run.Session).ConfirmHold)
	serveSession(j, link.Unhold, func(s *run.Session, ctx context.Context, stack records.Stack) (protocol.UnholdResult, error) {
		result, err := s.Unhold(ctx, stack)
		if result.Lifted || err != nil {
			j.overseer.Changed(backend.StackChange(stack, "unhold", err))
		}
		return result, err
	})
}
