package protocol

import (
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// PlanStamp is what plunge adds to a saved plan: the records that its preview read.
type PlanStamp struct {
	Stack   records.Stack `json:"stack"`
	Records Stamp         `json:"records"`
	// Repairs are the changes from outside that the plan undoes. Under the plan, the default refresh undoes no others.
	Repairs map[resource.URN]PlannedRepair `json:"repairs,omitempty"`
}

// Stamp is the write ID of each record that holds state, by key.
type Stamp map[string]string

// PlannedRepair is the step by which a plan undoes a change from outside.
type PlannedRepair string

// The steps.
const (
	PlannedUpdate PlannedRepair = "update"
	PlannedCreate PlannedRepair = "create"
)
