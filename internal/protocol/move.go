package protocol

import (
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// MoveRequest is the request of `plunge move` and `pulumi state move`, which move resources from one stack to another.
// It only plans the move. The job has it made by a second call.
type MoveRequest struct {
	From records.Stack  `json:"from"`
	To   records.Stack  `json:"to"`
	URNs []resource.URN `json:"urns"`
	// IncludeParents also moves the resources' parents. Parent is the resource of To that takes the place of a parent which
	// stays behind.
	IncludeParents bool         `json:"includeParents,omitempty"`
	Parent         resource.URN `json:"parent,omitempty"`
	// IsStateMove is set for `pulumi state move`. As under stock Pulumi, that passes over a URN which the source lacks, and
	// moves the records even if the objects cannot be reached. Like the other `state` commands, it works during a hold.
	IsStateMove bool `json:"isStateMove,omitempty"`
}
