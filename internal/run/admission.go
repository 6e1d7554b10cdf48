package run

import (
	"context"
	"maps"
	"slices"

	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/steps"
)

// This file has the checks that can refuse a run before its program starts.

// checkHold refuses a run on a stack that someone has put on hold with `plunge hold`, to repair it. Two kinds of run
// get only a warning: one whose PLUNGE_DURING_HOLD gives the hold's reason, and a preview that no update will follow.
//
// An update need not look again after its preview, since the ledger looks for a hold before its first write.
func checkHold(ctx context.Context, u *steps.Update) error {
	name, repair := u.Stack.Name, u.Settings.DuringHold
	u.Stack.Ledger.RespectHoldExcept(repair)
	if u.HasPreview {
		return nil
	}
	hold, err := lease.ReadHold(ctx, u.Stack.Store.Backend.Records(), name)
	if hold == nil {
		return err
	}
	if hold.IsFor(repair) {
		u.Report.Warn("stack %s is on hold, %s\nThis run goes ahead as part of that repair, and the hold stands.", name, hold)
		return nil
	}
	if !u.Command.IsPreview || u.Settings.Applies {
		refused := lease.RefuseForHold(name, hold)
		return refused.WithFix("%s\nIf you hold the stack and this command is part of the repair, put this before it: %s=%s",
			refused.Fix, protocol.DuringHoldVariable, refusal.Quoted(hold.Reason))
	}
	u.Report.Warn("stack %s is on hold, %s\nNo run can change it until: %s", name, hold, name.UnholdCommand())
	return nil
}

const planAgain = "Nothing was changed. Make the plan again with: %s"

// checkSavedPlan refuses a run that applies a saved plan, unless every record is as the plan's preview read it. It
// compares the ID of each record's last write with the one in the plan.
func checkSavedPlan(u *steps.Update) error {
	plan := u.Settings.Plan
	if plan == nil {
		return nil
	}
	again := u.Advice().Command("preview --save-plan", refusal.Command(u.Settings.PlanFile))
	if plan.Stack != u.Stack.Name {
		return refusal.New(refusal.PlanMoved, "the plan is for stack %s, not %s", plan.Stack, u.Stack.Name).WithFix(planAgain, again)
	}
	now := u.Stack.Ledger.Stamp()
	keys := maps.Clone(now)
	maps.Copy(keys, plan.Records)
	refused := refusal.New(refusal.PlanMoved, "the records of stack %s have changed since the plan was made", u.Stack.Name)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		change := "moved"
		switch was, is := plan.Records[key], now[key]; {
		case was == is:
			continue
		case was == "":
			change = "appeared"
		case is == "":
			change = "went"
		}
		refused.About(u.Stack.Ledger.Subject(key), "change", change, "record", key)
	}
	if len(refused.Items) == 0 {
		return nil
	}
	return refused.WithFix(planAgain, again)
}
