// Package marking decides which markers and which name a resource gets, and edits a resource's inputs to match.
//
// Markers are tags on an object in the cloud. They name the stack and the resource that own it, and the store in which plunge keeps
// that stack's state, as one record for each resource. An object that gets no markers is "record-owned": its record is the only proof
// that it is the stack's. A stable name is one that follows from the resource's URN, where the provider would have made up a random
// one. Packages markers and autoname say how each is spelled; this one says when each is used.
//
// When the engine checks a resource, the caller gets a [Plan] from [TurnedOff], [WithoutSchema] or [Decide], and adds the markers to
// the inputs with [Plan.Write]. It settles the name with [ChooseNaming] and [Propose] before the provider's Check, and with
// [Naming.AfterCheck] after it. It keeps the plan for the resource's Diff, Create and Update, and for its next record.
//
// The package works on values alone. It must not know how the store is read or written, and calls no provider.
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

// Plan is what has been decided about one resource's markers and name. It has nothing to do with Pulumi's update plans.
// The zero value, which is that of a resource whose provider plunge does not mark, changes nothing.
type Plan struct {
	// Family is what plunge knows about the tags of the resource's provider package, such as aws.
	Family *markers.Family
	// Described is what the provider says of the resource's type. Only [Decide] sets it.
	Described markers.Type
	// Tags are the markers for the resource's inputs, and Placement is where those go. [TurnedOff] and [WithoutSchema] may
	// give Tags without setting Marked, so that an object does not lose the markers that it has.
	Tags      markers.Tags
	Placement markers.Placement
	// Marked is set if the object is to have Tags as its markers, and to be owned by them.
	Marked bool
	// LeavesMarkers is set if the object is record-owned, and an update is to leave whatever markers it has as they are.
	LeavesMarkers bool
	// Guarded is set if the object's live markers have to be checked before an update, so that it does not write over
	// another owner's. That holds even if the resource's own markers do not fit, and Marked is not set.
	Guarded bool
	// EmptyTags is set, by the caller, if the program gives the resource an empty map or list of tags, and not none at all.
	// When the markers are hidden from the program, it is then shown empty tags again.
	EmptyTags bool
	// OnlyMarkers is set, by the caller, once a Diff has asked for an update that changes nothing but the markers.
	OnlyMarkers bool
	// Ownership goes into the resource's record. It is nil if the record is to keep the ownership that it has.
	Ownership *records.Ownership
	Naming    Naming
}

// Kind returns the resource's type as package listers knows it, which finds objects in a cloud. The plan must have a Family.
func (p Plan) Kind() listers.Type {
	return listers.Type{Package: p.Family.Package, Native: p.Described.Native}
}

// WhyNotFindable says why the resource's object could not be found again if its record were lost. It returns "" if it could.
func (p Plan) WhyNotFindable(urn resource.URN) string {
	kind := listers.TypeOfToken(string(urn.Type()))
	if p.Described.Native != "" {
		kind = p.Kind()
	}
	return kind.WhyNotFindable(p.Marked, p.Naming.By == records.NamedByProvider && p.Naming.Name != "")
}

// Decision returns the part of the plan that the resource's record depends on.
func (p Plan) Decision() owners.Decision {
	return owners.Decision{
		Ownership: p.Ownership, LeavesMarkers: p.LeavesMarkers, MarksLater: p.Placement.Resubmits, EmptyTags: p.EmptyTags,
		Name: p.Naming.Autoname, NamePath: p.Described.Name.Path, KeptName: p.Naming.Kept,
	}
}

// RecordOwnedKey is the setting, in a stack's configuration, that lists types which are not to be marked.
const RecordOwnedKey = "plunge:recordOwned"

// RecordOwnedIn returns the types that a stack's configuration lists under [RecordOwnedKey].
func RecordOwnedIn(config map[string]apitype.ConfigValue) []string {
	// The types are separated by commas or spaces, or are a list in JSON. No type has any of these characters in it.
	return strings.FieldsFunc(config[RecordOwnedKey].String, func(r rune) bool { return strings.ContainsRune(`[]", `, r) })
}

// Resource is all that the choice of a resource's markers depends on, apart from its type's description.
// Its type has to be from a provider package that plunge marks: see [markers.InFamily].
type Resource struct {
	URN resource.URN
	// Olds and News are its inputs in the last run and in this one. Olds is empty for a new object, also if that is a replacement.
	Olds, News *structpb.Struct
	// ProviderConfig is its provider's configuration, whose default tags take up room that the markers may need.
	ProviderConfig *structpb.Struct
	// Record is its record when the run began, or nil. Current is the state in that record which is not waiting to be
	// deleted, or nil.
	Record  *records.Record
	Current *records.State

	// Rules have the settings PLUNGE_MARKERS and PLUNGE_RECORD_OWNED.
	Rules owners.Rules
	// RawMarkers is PLUNGE_RAW_MARKERS, which has the URN written in its marker with no escapes.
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

// planWithOldMarkers returns a plan that gives the new inputs whatever markers the old ones had.
func (r Resource) planWithOldMarkers() Plan {
	plan := Plan{Family: markers.FamilyOf(r.URN.Type())}
	plan.Placement, plan.Tags = plan.Family.Find(r.Olds)
	return plan
}

// IsTurnedOff reports whether PLUNGE_MARKERS or PLUNGE_RECORD_OWNED turns markers off for the resource. Its plan then comes from
// [TurnedOff]. A type that the stack's configuration lists is left to [Decide].
func (r Resource) IsTurnedOff() bool {
	return r.Rules.NoMarkers || r.Rules.IsExemptedByUser(r.URN.Type())
}

// TurnedOff returns the plan for a resource that is not to be marked. Its inputs keep the markers that they had, so that
// turning markers off changes no object.
func TurnedOff(r Resource, markersOf owners.MarkersOf) Plan {
	plan := r.planWithOldMarkers()
	// The old inputs may have markers that never reached the object, as when the cloud denied the right to tag. Listing the
	// type is the user's way out of that, so they are not sent again.
	if r.Rules.IsExemptedByUser(r.URN.Type()) && len(plan.Tags) > 0 && r.Current != nil && len(markersOf(r.Current)) == 0 {
		plan.Tags, plan.LeavesMarkers = nil, true
	}
	return plan
}

// WithoutSchema returns the plan for a resource whose provider's schema could not be read, so that it is not known whether its type
// takes tags. A new resource is record-owned. Any other keeps its ownership and its old markers. If it is owned by marker, and its
// old inputs have none that name it, as for a replacement, it gets new ones, which name no store.
func WithoutSchema(r Resource) Plan {
	plan := r.planWithOldMarkers()
	if plan.Guarded = r.ownership().By == records.ByMarker; plan.Guarded && !plan.Tags.NamesResource(r.URN) {
		plan.Tags, _ = plan.Placement.For(r.URN)
	} else if r.Record == nil {
		plan.Ownership = owners.WithoutSchema()
	}
	return plan
}

// StoreMarker says whether a resource is to have the optional third marker, which holds the ID of the stack's store.
type StoreMarker struct {
	// IsWanted is set if [Decide] is to be given the store's ID.
	IsWanted bool
	// Old is the store ID in the resource's old inputs, if any. If it is this store's, the store has saved its ID already.
	Old string
}

// StoreMarkerOf tells the caller of [Decide] whether it has to fetch the store's ID first. An object that is marked already,
// and names no store, gets no store marker, since an upgrade of plunge alone must not change it.
func StoreMarkerOf(r Resource, described markers.Type) StoreMarker {
	had := r.planWithOldMarkers().Tags
	takesMarkers := r.ownershipIfLeftAlone(described) == nil && described.ForInputs(r.Olds, r.News).WhyNot == ""
	return StoreMarker{IsWanted: takesMarkers && (!had.NamesResource(r.URN) || had.Store() != ""), Old: had.Store()}
}

// Decide returns the plan for a resource whose type its provider has described. The resource is marked if its type takes markers
// and they fit among its tags. Otherwise it is record-owned, and its ownership says why. storeID is empty unless [StoreMarkerOf] wants it.
func Decide(r Resource, described markers.Type, storeID string) Plan {
	had := r.planWithOldMarkers().Tags
	plan := Plan{Family: markers.FamilyOf(r.URN.Type()), Described: described, Placement: described.Placement}
	if plan.Ownership = r.ownershipIfLeftAlone(described); plan.Ownership != nil {
		plan.LeavesMarkers = true
		return plan
	}
	plan.Placement.Raw = plan.Placement.Raw || r.RawMarkers
	whyNot := described.ForInputs(r.Olds, r.News).WhyNot
	switch plan.Guarded = whyNot == ""; {
	case !plan.Guarded:
		// The resource takes no markers.
	case had.NamesResource(r.URN) && !r.RawMarkers:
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
		// The type has no tags that could hold markers, so there are none to leave alone.
		return nil
	case r.ListedInConfig:
		return owners.ByRecord("the stack's " + RecordOwnedKey + " lists the type")
	case r.Current != nil && r.ownership().DropsMarkers:
		return owners.MarkersNotKept()
	}
	return nil
}
