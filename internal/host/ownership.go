package host

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/plunge-iac/plunge/internal/backend"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/run"
)

// plannedRemarking waits between the two calls, with its providers running, while the user is asked.
type plannedRemarking struct {
	*run.Remarking
	request protocol.RemarkRequest
}

func (j *job) serveOwnership() {
	var planned atomic.Pointer[plannedRemarking]
	serveSession(j, link.PlanRemarking, func(s *run.Session, ctx context.Context, request protocol.RemarkRequest) (protocol.RemarkReport, error) {
		remarking, err := s.PlanRemarking(ctx, request)
		if err != nil {
			return protocol.RemarkReport{}, err
		}
		planned.Store(&plannedRemarking{remarking, request})
		report := remarking.Report()
		if report.Refusal != nil {
			j.overseer.Failed(report.Refusal)
		}
		return report, nil
	})
	serveSession(j, link.ApplyRemarking, func(_ *run.Session, ctx context.Context, _ link.None) (protocol.RemarkReport, error) {
		plan := planned.Swap(nil)
		if plan == nil {
			return protocol.RemarkReport{}, errors.New("no claim or release has been planned")
		}
		err := plan.Apply(ctx)
		report := plan.Report()
		j.tellOfRemarking(plan.request, report, err)
		return report, err
	})
}

func (j *job) tellOfRemarking(request protocol.RemarkRequest, report protocol.RemarkReport, err error) {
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
