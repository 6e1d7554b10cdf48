package owners

import (
	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file decides whether an object's markers have to be read, and have to be right, before it is deleted.

// Describe asks a provider about the type of the state in question. Most decisions need no description, so it is called
// only where one does. It is nil if there is no provider to ask.
type Describe func() (markers.Type, error)

// IsRecordOwned reports whether a state's record is proof enough that the stack owns its object.
func (r Rules) IsRecordOwned(state *records.State, ownership records.Ownership, describe Describe) bool {
	switch {
	case !markers.InFamily(state.Type) && ownership.By != records.ByMarker, r.IsListed(state.Type):
		return true
	case ownership.By == records.ByMarker, ownership.AwaitsUpdate, ownership.DropsMarkers:
		return false
	case !ownership.Unchecked, ReasonOf(ownership) == ProviderNotMarked:
		return true
	case describe == nil:
		return false
	}
	// No update has checked the resource, as after an adoption. If its type takes tags, it needs its markers.
	described, err := describe()
	if err != nil {
		return ReasonOf(ownership) == SchemaUnreadable
	}
	_, tooLong := described.Placement.For(state.URN)
	return described.WhyNot != "" || tooLong != nil
}

// IsExcused reports whether an object that its markers would not let the stack delete is the stack's all the same,
// because it is of a kind that plunge could not be expected to have marked.
func IsExcused(state *records.State, ownership records.Ownership, object deletevet.Object, describe Describe) bool {
	if describe == nil || !markers.InFamily(state.Type) || deletevet.Judge(object).Action != deletevet.Refuse {
		return false
	}
	hasNoOtherOwner := object.Unreadable == nil && deletevet.OtherOwner(object) == ""
	if ownership.DropsMarkers {
		return hasNoOtherOwner
	}
	described, err := describe()
	if err != nil {
		return false
	}
	awaitsUpdate := described.Placement.Resubmits && ownership.By == records.ByRecord
	return DescribeObject(described, state).IgnoresMarkers || awaitsUpdate && hasNoOtherOwner
}
