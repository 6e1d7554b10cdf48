package inspect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/runlog"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// PlanProgress says how far earlier runs have got with a saved plan, so that `up --plan` can apply the rest. It refuses if one of
// those runs has finished the plan, or if anything else has changed the records since the plan was made. It writes nothing.
//
// If no run has begun to apply the plan, it does not read the records, which the run itself compares with the plan's.
func (c *Inspector) PlanProgress(ctx context.Context, plan protocol.PlanStamp) (progress protocol.PlanProgress, _ error) {
	if err := plan.Stack.Check(); err != nil || plan.ID == "" {
		return progress, err
	}
	runs, err := c.store.RunLog(plan.Stack).SincePlan(ctx, plan.ID, plan.LastRun)
	if err != nil || len(runs.Own) == 0 {
		return progress, err
	}
	stack, err := c.store.OpenWithoutKey(ctx, plan.Stack)
	if err != nil {
		return progress, err
	}
	again := stack.Advice().Command("preview --save-plan", refusal.Command(c.store.Settings.PlanFile))
	if i := slices.IndexFunc(runs.Own, func(run *runlog.Entry) bool { return run.Plan != "" && run.Result == runlog.Succeeded }); i >= 0 {
		return progress, refusal.New(refusal.PlanMoved, "run %d of stack %s has applied this plan to its end already", runs.Own[i].Number, plan.Stack).
			WithFix("Make the plan again with: %s", again)
	}
	refused := refusal.New(refusal.PlanMoved, "the plan was cut short, and its own runs are not all that has changed stack %s since it was made", plan.Stack)
	for _, run := range runs.Others {
		refused.About(fmt.Sprint("run ", run.Number), "kind", cmp.Or(run.Kind, string(run.Result)), "by", run.Runner.Who())
	}
	resources, moved := compareWithPlan(stack, plan, runs)
	for _, key := range moved {
		refused.About(stack.Ledger.Subject(key), "record", key)
	}
	if len(refused.Items) > 0 {
		return progress, refused.WithFix("Make the plan again with: %s", again)
	}
	return protocol.PlanProgress{Records: stack.Ledger.Stamp(), Resources: resources}, nil
}

// compareWithPlan describes the resources that a plan's own runs have changed, and lists the keys of the records that something
// else has. It goes by the records themselves, since a run whose log could not be written has no entry there.
func compareWithPlan(stack *stacks.Stack, plan protocol.PlanStamp, runs runlog.PlanRuns) (resources map[resource.URN]protocol.ResourceProgress, moved []string) {
	resources = map[resource.URN]protocol.ResourceProgress{}
	now := stack.Ledger.State()
	editions := now.Editions()
	keys := maps.Clone(editions)
	maps.Copy(keys, plan.Editions)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if plan.Editions[key] == editions[key] {
			continue
		}
		if change, isOwn := runs.Explain(key, plan.Editions[key], now[key].Record); !isOwn {
			moved = append(moved, key)
		} else if either := cmp.Or(change.New, change.Old); either.Kind == records.KindResource {
			resources[either.URN] = progressOf(change)
		}
	}
	// The secrets record has no edition. A plan's run writes it only if the stack has none.
	if key := stack.Name.Key(records.KindSecrets, ""); plan.Records[key] != "" && plan.Records[key] != stack.Ledger.Stamp()[key] {
		moved = append(moved, key)
	}
	return resources, moved
}

func progressOf(change runlog.Pair) (progress protocol.ResourceProgress) {
	if change.New == nil {
		return progress
	}
	for _, state := range change.New.States {
		if state.Delete {
			progress.PendingDeletes++
			continue
		}
		was := runlog.MainState(change.Old)
		progress.Exists, progress.AwaitsReplacement, progress.FailedToInitialize = true, state.PendingReplacement, len(state.InitErrors) > 0
		progress.IsNew = !state.PendingReplacement && (change.Change().Operation != runlog.Modify || was.External != state.External || was.PendingReplacement)
	}
	return progress
}
