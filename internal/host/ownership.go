package host

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/plunge-iac/plunge/internal/backend"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/liveops"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/session"
)

// plannedRetag is a plan that is kept from PlanRetag to ApplyRetag, with its providers running, while the user is asked to confirm
// it.
type plannedRetag struct {
	*liveops.Retag
	request protocol.RetagRequest
}

// serveOwnership answers the calls of `plunge claim` and `plunge release`. Both retag: they change the markers, the tags on a cloud
// object that say which stack owns it. A link keeps only its latest plan, which can be applied once.
func (j *job) serveOwnership() {
	var planned atomic.Pointer[plannedRetag]
	serveSession(j, link.PlanRetag, func(s *session.Session, ctx context.Context, request protocol.RetagRequest) (protocol.RetagReport, error) {
		retag, err := s.Objects.PlanRetag(ctx, request)
		if err != nil {
			return protocol.RetagReport{}, err
		}
		planned.Store(&plannedRetag{retag, request})
		report := retag.Report()
		if report.Refusal != nil {
			j.overseer.Failed(report.Refusal)
		}
		return report, nil
	})
	serveSession(j, link.ApplyRetag, func(_ *session.Session, ctx context.Context, _ link.None) (protocol.RetagReport, error) {
		plan := planned.Swap(nil)
		if plan == nil {
			return protocol.RetagReport{}, errors.New("no claim or release has been planned")
		}
		err := plan.Apply(ctx)
		report := plan.Report()
		j.reportRetag(plan.request, report, err)
		return report, err
	})
}

// reportRetag tells the overseer of each resource that a claim or a release was to change. If err is set, it reports them all as
// failed.
func (j *job) reportRetag(request protocol.RetagRequest, report protocol.RetagReport, err error) {
	change := backend.Change{Stack: request.Stack, Operation: "claim", Result: backend.Succeeded}
	if request.Release {
		change.Operation = "release"
	}
	if err != nil {
		change.Result = backend.Failed
	}
	for _, changed := range report.Changes {
		change.URN = changed.URN
		j.overseer.Changed(change)
	}
	for _, urn := range report.Failed {
		change.URN, change.Result = urn, backend.Failed
		j.overseer.Changed(change)
	}
}
