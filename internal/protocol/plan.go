package protocol

import (
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// PlanStamp is what plunge adds to the file of `preview --save-plan`. It says which version of each record the preview
// read, so that `up --plan` can refuse the plan if the state has changed since.
type PlanStamp struct {
	Stack   records.Stack `json:"stack"`
	Records Stamp         `json:"records"`
	// Repairs lists the resources whose drift the preview found and planned to undo. In `up --plan`, the default
	// refresh (see [RefreshMode]) undoes the drift of these alone, since the plan has no steps for any other.
	Repairs map[resource.URN]PlannedRepair `json:"repairs,omitempty"`
	// ID is random. Each run that applies the plan has it in its entry in the stack's log, where LastRun was the newest entry
	// when the plan was made. Editions has, by key, the edition of each record that the preview read. The three show whether
	// a plan that was cut short may be applied again, and an earlier release saves none of them.
	ID       string            `json:"id,omitempty"`
	LastRun  int               `json:"lastRun,omitempty"`
	Editions map[string]string `json:"editions,omitempty"`
}

// Stamp maps the key of each record that is part of a stack's state to that record's write ID, which is new with every
// write. Equal stamps therefore show that none of those records was written, added or removed.
type Stamp map[string]string

// PlannedRepair is the step by which a plan undoes drift, which is a change that was made to an object outside Pulumi.
type PlannedRepair string

// The steps that undo drift.
const (
	// PlannedUpdate puts back the properties of an object that was changed.
	PlannedUpdate PlannedRepair = "update"
	// PlannedCreate creates again an object that was deleted.
	PlannedCreate PlannedRepair = "create"
)
