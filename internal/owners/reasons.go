package owners

import (
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// Record format 1 stores the reason for an ownership only as a sentence, so these sentences must never change.
// [ReasonOf] is the one place that reads them back.
const (
	// WhyNoFamily is the reason for a resource whose provider is not one of those that plunge marks, which package
	// markers calls families.
	WhyNoFamily   = "plunge does not mark this provider's objects"
	whyUnreadable = "the provider's schema could not be read"
	whyListed     = "PLUNGE_RECORD_OWNED lists the type"
	whyCreateOnly = "the type takes tags, at its creation only"
)

// Reason is a reason for an ownership that a later decision depends on.
type Reason int

// The reasons.
const (
	// OtherReason is any reason that is only shown to the user.
	OtherReason Reason = iota
	// ProviderNotMarked says that plunge did not mark the provider's objects when the record was written. That holds
	// for the object even if a later release does mark them.
	ProviderNotMarked
	// SchemaUnreadable says that it could not be told whether the type takes tags.
	SchemaUnreadable
	// ListedByUser says that the type was in PLUNGE_RECORD_OWNED.
	ListedByUser
	// TagsFixedAtCreation says that the object is marked, and that any change to its markers would replace it.
	TagsFixedAtCreation
)

// ReasonOf returns the reason that a record gives for its ownership.
func ReasonOf(ownership records.Ownership) Reason {
	switch ownership.Why {
	case WhyNoFamily:
		return ProviderNotMarked
	case whyUnreadable:
		return SchemaUnreadable
	case whyListed:
		return ListedByUser
	case whyCreateOnly:
		return TagsFixedAtCreation
	}
	return OtherReason
}

// Marked returns the ownership of an object that has markers. If placement says that its tags are set only at its
// creation, the reason is [TagsFixedAtCreation].
func Marked(placement markers.Placement) *records.Ownership {
	if placement.CreateOnly {
		return &records.Ownership{By: records.ByMarker, Why: whyCreateOnly}
	}
	return &records.Ownership{By: records.ByMarker, Why: "the type takes tags"}
}

// ByRecord returns the ownership of an object that gets no markers, for the reason given.
func ByRecord(why string) *records.Ownership {
	return &records.Ownership{By: records.ByRecord, Why: why}
}

// WithoutSchema returns the ownership of a new object whose provider could not say whether its type takes tags.
func WithoutSchema() *records.Ownership {
	return &records.Ownership{By: records.ByRecord, Why: whyUnreadable, Unchecked: true}
}

// AwaitingUpdate returns the ownership of an existing object on which a change of tags has side effects, such as
// running a job again. It stays unmarked until the program asks for an update anyway.
func AwaitingUpdate() *records.Ownership {
	return &records.Ownership{
		By: records.ByRecord, AwaitsUpdate: true,
		Why: "an update of its tags would do more than that, so it gets its markers with the next update that the program asks for",
	}
}

// MarkersNotKept returns the ownership of an object that was sent markers, and came back without them.
func MarkersNotKept() *records.Ownership {
	return &records.Ownership{By: records.ByRecord, DropsMarkers: true, Why: "the cloud did not keep its markers"}
}
