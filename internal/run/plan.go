package run

import (
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// PlanStamp is what plunge adds to a saved plan: the records that its preview read.
type PlanStamp struct {
	Stack   records.Stack `json:"stack"`
	Records claims.Stamp  `json:"records"`
	// Repairs are the changes from outside that the plan undoes. Under the plan, the default refresh undoes no others.
	Repairs map[resource.URN]PlannedRepair `json:"repairs,omitempty"`
}

// PlannedRepair is the step by which a plan undoes a change from outside.
type PlannedRepair string

// The steps.
const (
	PlannedUpdate PlannedRepair = "update"
	PlannedCreate PlannedRepair = "create"
)

const planAgain = "Nothing was changed. Make the plan again with: %s"

// UnstampedPlan refuses a plan that says nothing of the state it was made from.
func UnstampedPlan(path string) error {
	return refusal.New(refusal.UnstampedPlan, "%s was not saved under plunge, so nothing shows that the state is as it was", path).
		WithFix(planAgain, "plunge preview --save-plan "+refusal.Command(path))
}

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
