package host

import (
	"context"

	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/internal/session"
	"github.com/plunge-iac/plunge/internal/stackops"
)

// serveInspection answers the calls that change nothing: the reports on stacks, and the checks that a job makes before it asks the
// host to recover the results that an earlier run could not store.
func (j *job) serveInspection() {
	serveStacks(j, link.Status, (*stackops.Commands).StatusWithReaders)
	serveSession(j, link.Audit, func(s *session.Session, ctx context.Context, request protocol.AuditRequest) (report.Audit, error) {
		return s.Objects.Audit(ctx, request)
	})
	serveStacks(j, link.IdentifyStore, func(s *stackops.Commands, ctx context.Context, _ link.None) (protocol.StoreStamp, error) {
		return s.IdentifyStore(ctx)
	})
	serveStacks(j, link.CanRecover, func(s *stackops.Commands, ctx context.Context, target link.RecoveryTarget) (bool, error) {
		return s.CanRecover(ctx, target.Stack)
	})
	serveStacks(j, link.Overview, func(s *stackops.Commands, ctx context.Context, _ link.None) (report.Overview, error) {
		return s.Overview(ctx)
	})
}
