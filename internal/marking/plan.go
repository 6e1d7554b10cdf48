// Package marking decides which markers and which name a resource gets, and edits a resource's inputs to match.
//
// Markers are tags that name an object's stack and resource. A stable name is one that follows from the resource's URN, where the
// provider would have made up a random one. Packages markers and autoname say how each is spelled; this one says when each is used.
//
// It works on values alone. It must not know the store, and calls no provider.
package marking

import (
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// Plan is what has been decided for one resource. The zero value, which is that of a resource whose provider plunge
// does not mark, changes nothing.
type Plan struct {
	Family *markers.Family
	// Described is what the provider says of the resource's type.
	Described markers.Type
	// Tags are the markers for the resource's inputs, and Placement is where those go. Unless Marked is set, they are the
	// markers that the inputs had before, if any.
	Tags      markers.Tags
	Placement markers.Placement
	Marked    bool
	// LeavesMarkers is set where the record owns the object, and whatever markers the object has are left as they are.
	LeavesMarkers bool
	// Guarded is set where an update must not write over another owner's markers.
	Guarded bool
	// EmptyTags is set if the program gives the resource an empty map or list of tags, and not none at all.
	EmptyTags bool
	// OnlyMarkers is set once a Diff has asked for an update that changes nothing but the markers.
	OnlyMarkers bool
	// Ownership goes into the resource's record. It is nil where the record's is to stay as it is.
	Ownership *records.Ownership
	Naming    Naming
}

// Kind is the resource's type, as the listers know it.
func (c Plan) Kind() listers.Type {
	return listers.Type{Package: c.Family.Package, Native: c.Described.Native}
}

// Decision is the part of the plan that the resource's record depends on.
func (c Plan) Decision() owners.Decision {
	return owners.Decision{
		Ownership: c.Ownership, LeavesMarkers: c.LeavesMarkers, MarksLater: c.Placement.Resubmits, EmptyTags: c.EmptyTags,
		Name: c.Naming.Autoname, NamePath: c.Described.Name.Path, KeptName: c.Naming.Kept,
	}
}

// RecordOwnedKey is the setting, in a stack's configuration, that lists types which are not to be marked.
const RecordOwnedKey = "plunge:recordOwned"

// RecordOwnedIn returns the types that a stack's configuration lists under [RecordOwnedKey].
func RecordOwnedIn(config map[string]apitype.ConfigValue) []string {
	// The value is a text with commas, or a list in JSON.
	return strings.FieldsFunc(config[RecordOwnedKey].String, func(r rune) bool { return strings.ContainsRune(`[]", `, r) })
}

// Resource is all that the choice of a resource's markers depends on, apart from its type's description.
// Its type has to be of a family that plunge marks.
type Resource struct {
	URN resource.URN
	// Olds and News are its inputs in the last run and in this one. Olds is empty for a new object.
	Olds, News     *structpb.Struct
	ProviderConfig *structpb.Struct
	// Record is nil if it has none. Current is the live state in that, or nil.
	Record  *records.Record
	Current *records.State

	Rules      owners.Rules
	RawMarkers bool
	// ListedInConfig is set if the stack's configuration lists the type under [RecordOwnedKey].
	ListedInConfig bool
}

func (r Resource) ownership() records.Ownership {
	if r.Record == nil {
		return records.Ownership{}
	}
	return *r.Record.Ownership
}

// keepingOld returns the plan that gives the inputs whatever markers they had.
func (r Resource) keepingOld() Plan {
	plan := Plan{Family: markers.FamilyOf(r.URN.Type())}
	plan.Placement, plan.Tags = plan.Family.Find(r.Olds)
	return plan
}

// IsTurnedOff reports whether the user's settings turn markers off for the resource. Its plan is then [TurnedOff].
func (r Resource) IsTurnedOff() bool { return r.Rules.NoMarkers || r.Rules.IsListed(r.URN.Type()) }

// TurnedOff returns the plan for a resource that is not to be marked. Its inputs keep the markers that they had, so that
// turning markers off changes no object.
func TurnedOff(r Resource, markersOf owners.MarkersOf) Plan {
	plan := r.keepingOld()
	// Markers that never reached the object, as when the cloud denied them, are not sent again.
	if r.Rules.IsListed(r.URN.Type()) && len(plan.Tags) > 0 && r.Current != nil && len(markersOf(r.Current)) == 0 {
		plan.Tags, plan.LeavesMarkers = nil, true
	}
	return plan
}

// WithoutSchema returns the plan for a resource whose provider cannot say whether its type takes tags. One that is
// marked stays so, and a new one is record-owned.
func WithoutSchema(r Resource) Plan {
	plan := r.keepingOld()
	if plan.Guarded = r.ownership().By == records.ByMarker; plan.Guarded && !plan.Tags.Name(r.URN) {
		plan.Tags, _ = plan.Placement.For(r.URN)
	} else if r.Record == nil {
		plan.Ownership = owners.WithoutSchema()
	}
	return plan
}

// StoreMarker says which store marker a resource's markers are to have.
type StoreMarker struct {
	// IsWanted is set if they are to name the store.
	IsWanted bool
	// Old is the ID that its inputs had, if any.
	Old string
}

// StoreMarkerOf tells the caller of [Decide] whether it has to fetch the store's ID first. An object that is marked already,
// and names no store, gets no store marker, since an upgrade of plunge alone must not change it.
func StoreMarkerOf(r Resource, described markers.Type) StoreMarker {
	had := r.keepingOld().Tags
	takesMarkers := r.ownershipIfLeftAlone(described) == nil && described.ForInputs(r.Olds, r.News).WhyNot == ""
	return StoreMarker{IsWanted: takesMarkers && (!had.Name(r.URN) || had.Store() != ""), Old: had.Store()}
}

// Decide returns the plan for a resource whose type its provider has described. storeID is empty unless [StoreMarkerOf] wants it.
func Decide(r Resource, described markers.Type, storeID string) Plan {
	had := r.keepingOld().Tags
	plan := Plan{Family: markers.FamilyOf(r.URN.Type()), Described: described, Placement: described.Placement}
	if plan.Ownership = r.ownershipIfLeftAlone(described); plan.Ownership != nil {
		plan.LeavesMarkers = true
		return plan
	}
	plan.Placement.Raw = plan.Placement.Raw || r.RawMarkers
	whyNot := described.ForInputs(r.Olds, r.News).WhyNot
	switch plan.Guarded = whyNot == ""; {
	case !plan.Guarded:
	case had.Name(r.URN) && !r.RawMarkers:
		// Markers that name the resource keep their spelling, so that an upgrade of plunge changes no object.
		plan.Tags, whyNot = plan.Family.Fit(had, storeID, plan.Placement, r.News, r.ProviderConfig)
	default:
		plan.Tags, whyNot = plan.Family.For(r.URN, storeID, plan.Placement, r.News, r.ProviderConfig)
	}
	plan.Ownership = owners.ByRecord(whyNot)
	if plan.Marked = whyNot == ""; plan.Marked {
		plan.Ownership = owners.Marked(plan.Placement)
	}
	return plan
}

// ownershipIfLeftAlone returns the ownership of a resource whose object's markers are to be left as they are, and nil for any other.
func (r Resource) ownershipIfLeftAlone(described markers.Type) *records.Ownership {
	if r.Current != nil {
		described = owners.DescribeObject(described, r.Current)
	}
	switch {
	case described.IgnoresMarkers:
		return owners.ByRecord(described.WhyNot)
	case described.WhyNot != "":
		return nil
	case r.ListedInConfig:
		return owners.ByRecord("the stack's " + RecordOwnedKey + " lists the type")
	case r.Current != nil && r.ownership().DropsMarkers:
		return owners.MarkersNotKept()
	}
	return nil
}
