package host

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/plunge-iac/plunge/internal/backend"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/liveops"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/internal/session"
)

// plannedMove is a plan that is kept from PlanMove to ApplyMove, while the user is asked to confirm it.
type plannedMove struct {
	*liveops.Move
	request protocol.MoveRequest
}

// serveMove answers the calls of `plunge move`. A link keeps only its latest plan, which can be applied once.
func (j *job) serveMove() {
	var planned atomic.Pointer[plannedMove]
	serveSession(j, link.PlanMove, func(s *session.Session, ctx context.Context, request protocol.MoveRequest) (report.Move, error) {
		move, err := s.Objects.PlanMove(ctx, request)
		if err != nil {
			return report.Move{}, err
		}
		planned.Store(&plannedMove{move, request})
		return move.Report, nil
	})
	serveSession(j, link.ApplyMove, func(_ *session.Session, ctx context.Context, _ link.None) (report.Move, error) {
		plan := planned.Swap(nil)
		if plan == nil {
			return report.Move{}, errors.New("no move has been planned")
		}
		err := plan.Apply(ctx)
		j.overseer.Changed(backend.StackChange(plan.request.From, "move-out", err))
		j.overseer.Changed(backend.StackChange(plan.request.To, "move-in", err))
		return plan.Report, err
	})
}
