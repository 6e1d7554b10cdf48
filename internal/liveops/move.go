package liveops

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/internal/stackops"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/internal/transfer"
)

// This file is `plunge move`. It has package stackops move the records, and then claims the objects for their new stack.
//
// The markers come last, since an object needs no new ones to be safe: its new record accepts the old markers, and its old
// stack has no record by which to delete it. So a move that is killed among the provider calls leaves both stacks usable.

// Move is a planned `plunge move`.
type Move struct {
	// Report describes the plan or, after [Move.Apply], the outcome.
	Report report.Move

	commands *Commands
	request  protocol.MoveRequest
	records  *stackops.ResourceMove
	// objects are the destination's URNs of the resources whose objects are to be marked.
	objects map[resource.URN]bool
}

// PlanMove works out a move, and reads each object to see that it can be given its new markers. It changes nothing.
func (c *Commands) PlanMove(ctx context.Context, request protocol.MoveRequest) (*Move, error) {
	planned, err := stackops.PlanMove(ctx, c.store, request)
	if err != nil {
		return nil, err
	}
	m := &Move{Report: planned.Report, commands: c, request: request, records: planned, objects: planned.Arrivals()}
	// An earlier try may have moved records, and not reached their markers. Those records still list a URN of the source.
	if m.Report.Finishes || len(m.Report.NotInSource) > 0 {
		isOfSource := func(urn resource.URN) bool { return recorded.StackOf(urn) == request.From }
		for urn, record := range planned.Destination.Index().Records {
			if slices.ContainsFunc(record.Ownership.Formerly, isOfSource) {
				m.objects[urn] = true
			}
		}
	}
	// These providers are of no use once the plan is made.
	ctx, stopProviders := context.WithCancel(ctx)
	defer stopProviders()
	claim, err := m.planClaim(ctx, planned.Destination)
	if err != nil {
		return nil, err
	}
	m.describe(claim)
	// A move that has begun must not wait for the cloud, since its stacks may be closed until it ends.
	if len(m.Report.Unmarked) > 0 && len(m.Report.Resources) > 0 && !m.Report.Finishes && !request.IsStateMove {
		return nil, m.refuseUnmarked()
	}
	return m, nil
}

// planClaim plans the markers of the moved objects, on the destination's staged or stored records.
func (m *Move) planClaim(ctx context.Context, destination *stacks.Stack) (*Retag, error) {
	claim := m.commands.newRetag(ctx, destination, protocol.RetagRequest{Stack: m.request.To})
	if destination.Store.Settings.NoMarkers {
		return claim, nil
	}
	claim.only = m.objects
	return claim, claim.planClaim(ctx)
}

// describe puts the plan or the outcome of the claim in the report.
func (m *Move) describe(claim *Retag) {
	m.Report.Markers, m.Report.Unmarked = nil, nil
	for _, object := range claim.objects {
		if object.obstacle != nil {
			m.Report.Unmarked = append(m.Report.Unmarked, report.UnmarkedObject{URN: object.URN, Cause: m.commands.store.Report.Conceal(object.obstacle.cause)})
		} else if object.changes() {
			m.Report.Markers = append(m.Report.Markers, report.MovedMarkers{URN: object.URN, Before: object.Before, After: object.After})
		}
	}
}

func (m *Move) refuseUnmarked() error {
	refused := transfer.Refuse(m.request.From, m.request.To)
	oldURNs := map[resource.URN]resource.URN{}
	for _, moved := range m.Report.Resources {
		oldURNs[moved.NewURN] = moved.URN
	}
	for _, object := range m.Report.Unmarked {
		refused.About(string(cmp.Or(oldURNs[object.URN], object.URN)), "cause", "its object cannot be given new markers: "+object.Cause)
	}
	start := refusal.Command("plunge", "state", "move", "--source", m.request.From.QualifiedName(), "--dest", m.request.To.QualifiedName())
	return refused.WithFix("Fix the cause, and run the command again.\nTo move the records all the same, and leave those markers as they are, run: %s",
		start+stacks.MoveArguments(m.request))
}

// Apply moves the records, and then marks the objects. The failure of one object is not returned and does not stop the others. It
// appears in the report's Unmarked.
func (m *Move) Apply(ctx context.Context) error {
	if err := m.records.Apply(ctx); err != nil {
		return err
	}
	m.Report.IsDone = true
	if len(m.Report.Markers) == 0 {
		return nil
	}
	if err := m.mark(ctx); err != nil {
		return fmt.Errorf("the records have moved, and the markers may not have; run the command again: %w", err)
	}
	return nil
}

func (m *Move) mark(ctx context.Context) error {
	ctx, stopProviders := context.WithCancel(ctx)
	defer stopProviders()
	destination, err := m.commands.store.Open(ctx, m.request.To)
	if err != nil {
		return err
	}
	destination.Entry.Description.Message = "the objects that were moved from " + m.Report.From
	claim, err := m.planClaim(ctx, destination)
	if err != nil {
		return err
	}
	defer m.describe(claim)
	return claim.Apply(ctx)
}
