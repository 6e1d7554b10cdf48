package run

import (
	"maps"
	"slices"

	"github.com/plunge-iac/plunge/internal/refusal"
)

const planAgain = "Nothing was changed. Make the plan again with: %s"

// checkPlan refuses a saved plan unless every record is as its preview read it.
func (u *Update) checkPlan() error {
	plan := u.session.settings.Plan
	if plan == nil {
		return nil
	}
	again := u.command("preview --save-plan", refusal.Command(u.session.settings.PlanFile))
	if plan.Stack != u.name {
		return refusal.New(refusal.PlanMoved, "the plan is for stack %s, not %s", plan.Stack, u.name).WithFix(planAgain, again)
	}
	now := u.ledger.Stamp()
	keys := maps.Clone(now)
	maps.Copy(keys, plan.Records)
	refused := refusal.New(refusal.PlanMoved, "the records of stack %s have changed since the plan was made", u.name)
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
		refused.About(u.ledger.Subject(key), "change", change, "record", key)
	}
	if len(refused.Items) == 0 {
		return nil
	}
	return refused.WithFix(planAgain, again)
}
