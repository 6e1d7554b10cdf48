package run

import (
	"context"
	"crypto/rand"
	"strings"

	"github.com/plunge-iac/plunge/internal/protocol"
)

// stampPlan gives the job what it is to add to the plan that this preview saves.
func (r *Run) stampPlan(ctx context.Context) error {
	u := r.update
	lastRun, err := u.Stack.Store.RunLog(u.Stack.Name).LastNumber(ctx)
	if err != nil {
		return err
	}
	stamp := &protocol.PlanStamp{
		Stack: u.Stack.Name, Records: u.Stack.Ledger.Stamp(), Repairs: r.hooks.Refresh.PlannedRepairs(),
		ID: strings.ToLower(rand.Text()), LastRun: lastRun, Editions: u.Stack.Ledger.State().Editions(),
	}
	u.Report.Change(func(outcome *protocol.Outcome) { outcome.Plan = stamp })
	return nil
}
