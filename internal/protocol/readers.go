package protocol

import (
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// ReaderAtRisk says that a run takes away or changes something that a resource of another stack uses.
type ReaderAtRisk struct {
	Reader records.Stack `json:"reader"`
	// Resource is the reader's.
	Resource resource.URN `json:"resource"`
	// Uses is the URN of a resource of the run's own stack, or the name of one of its outputs.
	Uses string `json:"uses"`
	// Change is [ObjectDeleted], [ObjectReplaced], [OutputRemoved] or [OutputChanged].
	Change string `json:"change"`
	// IsUseUnsure is set if the resource takes something from the stack that could not be traced, and so may or may not use this.
	IsUseUnsure bool `json:"isUseUnsure,omitempty"`
	// IsChangeUnsure is set if a preview shows the change only because a value is not known yet.
	IsChangeUnsure bool `json:"isChangeUnsure,omitempty"`
}

// The values of [ReaderAtRisk.Change].
const (
	ObjectDeleted  = "delete"
	ObjectReplaced = "replace"
	OutputRemoved  = "remove"
	OutputChanged  = "change"
)

// IsOutput reports whether Uses names an output, and not a resource.
func (r ReaderAtRisk) IsOutput() bool { return r.Change == OutputRemoved || r.Change == OutputChanged }
