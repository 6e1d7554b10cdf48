package protocol

import "github.com/pulumi/pulumi/sdk/v3/go/common/resource"

// PlanProgress says how far a saved plan had got when its runs were cut short. The zero value is for a plan that no run
// has begun to apply.
type PlanProgress struct {
	// Records is the stamp of the state that this describes. The rest of the plan may be applied only to that.
	Records Stamp `json:"records,omitempty"`
	// Resources has each resource whose record those runs have changed.
	Resources map[resource.URN]ResourceProgress `json:"resources,omitempty"`
}

// ResourceProgress is what a resource's record has now. The zero value is for a resource that has been deleted.
type ResourceProgress struct {
	// Exists is set if the resource is in the state, other than as an old object that awaits its delete.
	Exists bool `json:"exists,omitempty"`
	// IsNew is set if its object has been created, imported or replaced since the plan was made.
	IsNew bool `json:"isNew,omitempty"`
	// FailedToInitialize is set if the provider made the object, but could not bring it up.
	FailedToInitialize bool `json:"failedToInitialize,omitempty"`
	// AwaitsReplacement is set if its object has been deleted, and the replacement has not been created yet.
	AwaitsReplacement bool `json:"awaitsReplacement,omitempty"`
	// PendingDeletes counts the objects that have been replaced, and not yet deleted.
	PendingDeletes int `json:"pendingDeletes,omitempty"`
}
