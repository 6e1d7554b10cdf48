package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/console"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
)

// This file lets a saved plan be applied again after a failure or a kill. Pulumi's engine fails a run that does not take every
// step of a planned replacement or import, so it is given a copy of the plan without the steps that are finished.

// withRestOfPlan returns the job that applies what earlier runs have left of its plan. That is j itself if no run has begun it.
func (j Job) withRestOfPlan(ctx context.Context) (Job, error) {
	stamp := *j.HostSettings.Plan
	if stamp.ID == "" {
		return j, nil
	}
	var progress protocol.PlanProgress
	err := j.Ask(ctx, func(l *link.Link) (err error) {
		progress, err = link.PlanProgress.Call(ctx, l, stamp)
		return err
	})
	if err != nil || progress.Records == nil {
		return j, err
	}
	members, err := readPlan(j.Project.Resolve(j.HostSettings.PlanFile))
	if err != nil {
		return j, err
	}
	if members["resourcePlans"], err = withoutFinishedSteps(members["resourcePlans"], progress); err != nil {
		return j, fmt.Errorf("%s is not a saved plan: %w", j.HostSettings.PlanFile, err)
	}
	rest := filepath.Join(j.Scratch.dir, "rest-of-plan.json")
	// The run is refused unless the records are still those that the rest was worked out for.
	stamp.Records = progress.Records
	j.HostSettings.Plan, j.Invocation = &stamp, newInvocation(j.Invocation.With("plan", rest))
	_ = console.Notify("an earlier run of this plan was cut short, and nothing else has changed the stack; applying the steps that are left")
	return j, writeJSON(rest, members)
}

// withoutFinishedSteps rewrites the steps in a plan's resourcePlans. All else stays as it is, the approved inputs above all.
func withoutFinishedSteps(resourcePlans json.RawMessage, progress protocol.PlanProgress) (_ json.RawMessage, err error) {
	var plans map[resource.URN]map[string]json.RawMessage
	if err := json.Unmarshal(resourcePlans, &plans); err != nil {
		return nil, err
	}
	for urn, now := range progress.Resources {
		var steps []apitype.OpType
		if plans[urn]["steps"] == nil {
			continue
		}
		if err := json.Unmarshal(plans[urn]["steps"], &steps); err != nil {
			return nil, err
		}
		if plans[urn]["steps"], err = json.Marshal(stepsLeft(steps, now)); err != nil {
			return nil, err
		}
	}
	return json.Marshal(plans)
}

// stepsLeft returns what is left of one resource's planned steps. It adds no create, replacement or delete. The one step that it may
// add is the update by which Pulumi finishes a planned create whose object did not come up.
func stepsLeft(planned []apitype.OpType, now protocol.ResourceProgress) (left []apitype.OpType) {
	oldObjects := now.PendingDeletes
	if now.Exists && !now.IsNew && !now.AwaitsReplacement && slices.Contains(planned, apitype.OpReplace) {
		oldObjects++
	}
	// This goes backwards, since of several deletes it is the earliest that have been made.
	for _, step := range slices.Backward(planned) {
		isLeft := true
		switch step {
		case apitype.OpDeleteReplaced, apitype.OpDiscardReplaced:
			isLeft = oldObjects > 0
			oldObjects--
		case apitype.OpDelete, apitype.OpReadDiscard, apitype.OpRemovePendingReplace:
			isLeft = now.Exists && !now.IsNew
		case apitype.OpCreate, apitype.OpCreateReplacement, apitype.OpReplace, apitype.OpImport, apitype.OpImportReplacement, apitype.OpReadReplacement:
			isLeft = !now.IsNew
		}
		if isLeft {
			left = slices.Insert(left, 0, step)
		}
	}
	// The engine takes one step for each resource that the program registers, before it deletes any old object.
	isRegistration := func(step apitype.OpType) bool {
		return step == apitype.OpSame || step == apitype.OpUpdate || step == apitype.OpRead
	}
	switch {
	case !now.IsNew || slices.ContainsFunc(left, isRegistration):
		return left
	case slices.Contains(planned, apitype.OpReadReplacement):
		return slices.Insert(left, 0, apitype.OpRead)
	case now.FailedToInitialize:
		return slices.Insert(left, 0, apitype.OpUpdate)
	}
	return slices.Insert(left, 0, apitype.OpSame)
}
