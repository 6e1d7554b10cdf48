package owners

import (
	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file decides whether an object's markers have to be read, and have to be right, before it is deleted.

// Describe asks a resource's provider whether its type takes markers, and where. Most decisions need no description, so
// it is called only where one does. It is nil if there is no provider to ask.
type Describe func() (markers.Type, error)

// IsRecordOwned reports whether a state's object may be deleted without a look at its markers. That is false for an object
// that awaits its markers or has dropped them, although its ownership is by record: it may have another owner's by now.
// [IsExcused] decides on those once they have been read.
func (r Rules) IsRecordOwned(state *records.State, ownership records.Ownership, describe Describe) bool {
	switch {
	case !markers.InFamily(state.Type) && ownership.By != records.ByMarker, r.IsExemptedByUser(state.Type):
		return true
	case ownership.By == records.ByMarker, ownership.AwaitsUpdate, ownership.DropsMarkers:
		return false
	case !ownership.Unchecked, ReasonOf(ownership) == ProviderNotMarked:
		return true
	case describe == nil:
		return false
	}
	// Nothing has yet checked whether the type takes tags, as after `plunge stack adopt`. If it does, the object needs its markers.
	described, err := describe()
	if err != nil {
		// An object that was created while the schema was unreadable got no markers. Any other may have them.
		return ReasonOf(ownership) == SchemaUnreadable
	}
	// A resource whose URN does not fit in the tags is never marked.
	_, tooLong := described.Placement.For(state.URN)
	return described.WhyNot != "" || tooLong != nil
}

// IsExcused reports whether the stack may delete an object although [deletevet.Judge] refuses it, because plunge could not
// be expected to have marked it. object is the result of [Rules.Expect], with what has been read of the live object.
//
// An object that plunge never marks, since markers would do harm or mean nothing on it, is excused whatever it shows.
// One that has dropped its markers, or gets them only with its next real update, is excused if it could be read and has
// no other owner's.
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
