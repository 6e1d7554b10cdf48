package host

import (
	"context"

	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/internal/run"
)

func (j *job) serveInspection() {
	serveSession(j, link.Status, (*run.Session).Status)
	serveSession(j, link.Audit, (*run.Session).Audit)
	serveSession(j, link.IdentifyStore, func(s *run.Session, ctx context.Context, _ link.None) (protocol.StoreStamp, error) {
		return s.IdentifyStore(ctx)
	})
	serveSession(j, link.CanRecover, func(s *run.Session, ctx context.Context, target link.RecoveryTarget) (bool, error) {
		return s.CanRecover(ctx, target.Stack)
	})
	serveSession(j, link.Overview, func(s *run.Session, ctx context.Context, _ link.None) (report.Overview, error) {
		return s.Overview(ctx)
	})
}
