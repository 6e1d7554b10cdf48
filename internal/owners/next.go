package owners

import (
	"cmp"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file works out the ownership that goes into a resource's record when that is written.

// MarkersOf returns the markers in a state's outputs, which are those that the provider last saw on its object. The tags
// may be a secret that has to be decrypted, so it is called only where a decision depends on it.
type MarkersOf func(*records.State) markers.Tags

// AllName reports whether the markers of every state name urn. That is true if there are no states.
func (markersOf MarkersOf) AllName(urn resource.URN, states []*records.State) bool {
	return !slices.ContainsFunc(states, func(state *records.State) bool { return !markersOf(state).NamesResource(urn) })
}

// Decision is what a running update has decided about a resource's markers and name, mostly during the provider's Check.
// The zero value decides nothing.
type Decision struct {
	// Ownership is what the record is to say. If it is nil, the record's stays as it is, and the other fields are ignored.
	Ownership *records.Ownership
	// LeavesMarkers is set if the update will not take off whatever markers the object has, and they count for nothing,
	// as on a type that is never marked. The object then becomes record-owned at once.
	LeavesMarkers bool
	// MarksLater is set if an update of the tags alone would have side effects, so that an existing object gets its
	// markers only with an update that the program asks for.
	MarksLater bool
	// EmptyTags is set if the program gives the resource an empty set of tags, and not none at all. The record keeps
	// this so that the program sees the same again once the markers are hidden from it.
	EmptyTags bool
	// Name has the object's physical name and who chose it. NamePath is the path of the input that holds that name.
	// KeptName is set if the name was carried over from the existing object, and not chosen in this update.
	Name     records.Autoname
	NamePath string
	KeptName bool
}

// Source is a URN that a resource has or had, with the record from which its ownership may be carried over.
type Source struct {
	URN resource.URN
	// Record is the last record of that URN, in this stack or in the one that the resource comes from. It may be nil.
	Record *records.Record
	// IsRecordedHere is set if this stack has a record under the URN. It matters only for a former URN of another stack.
	IsRecordedHere bool
}

// Change is a resource whose record is about to be written.
type Change struct {
	// States has the live state first, and then those of replaced objects that await deletion. It may be empty only if
	// Pending is not, as during a first create.
	States  []*records.State
	Pending []records.Operation
	// Sources has the resource's own URN first, and then those that this change moves it from, as an alias,
	// `state rename` or `state move` does.
	Sources []Source
	// OtherURNs are further URNs that the objects' markers may name. Nothing else is carried over from their records.
	OtherURNs []resource.URN
	// Stored is the record that the store now holds under the resource's own URN, if there is one.
	Stored *records.Record
	// Edited is set if the states come from a user, as in `stack import`. The user may have changed the markers in them,
	// which changes no object.
	Edited    bool
	Decision  Decision
	MarkersOf MarkersOf
}

// Next returns the ownership for a resource's next record. After a rename or a move, the object keeps its old markers
// until an update rewrites them, so the ownership lists the former URNs and stores for as long as those may be needed.
func (r Rules) Next(change Change) *records.Ownership {
	urn := change.Sources[0].URN
	var previous *records.Ownership
	var names []resource.URN
	var formerStores []string
	// The last source that has an ownership gives previous. After a rename that is the old record, as it should be: a record
	// under the new URN had only a pending operation, and says nothing about the object.
	for _, source := range change.Sources {
		// Another stack's URN is a former name only if the resource comes from that stack's own record, as in `state move`.
		// If this stack has the record, it is a copy, as from `stack import --force`, and the object is still the other's.
		if source.URN == urn || !r.IsForeign(source.URN) || !source.IsRecordedHere {
			names = lists.AppendNew(names, source.URN)
		}
		if record := source.Record; record != nil && record.Ownership != nil {
			previous, names = record.Ownership, lists.AppendNew(names, record.Ownership.Formerly...)
			formerStores = lists.AppendNew(formerStores, record.Ownership.FormerStores...)
		}
	}
	ownership, formerly := r.applyDecision(change, previous), lists.AppendNew(names, change.OtherURNs...)[1:]
	ownership.Formerly, ownership.FormerStores = nil, r.FormerStores(formerStores, change.States, change.MarkersOf)
	// Former URNs, and the marker that the object was imported with, each permit a delete. So they are kept only while
	// the object may still have such markers.
	mayBeMarked := markers.InFamily(change.mainState().Type) &&
		(ownership.By == records.ByMarker || ownership.Unchecked || ownership.AwaitsUpdate || ownership.DropsMarkers)
	if (len(formerly) > 0 || ownership.ImportedAs != "") && mayBeMarked && change.mayHaveOldMarkers(urn) {
		ownership.Formerly = formerly
	} else {
		ownership.ImportedAs = ""
	}
	return &ownership
}

// mainState returns the state that stands for the resource: its first one, or else that of its pending operation.
func (c Change) mainState() *records.State {
	if len(c.States) > 0 {
		return c.States[0]
	}
	return c.Pending[0].Resource
}

// mayHaveOldMarkers reports whether one of the resource's objects may have markers other than those of urn.
func (c Change) mayHaveOldMarkers(urn resource.URN) bool {
	if c.Edited || !c.MarkersOf.AllName(urn, c.States) {
		return true
	}
	// No update brings a state that awaits deletion up to date, so it may name urn although its object has since been given another.
	if slices.ContainsFunc(c.States, func(state *records.State) bool { return state.Delete }) {
		return true
	}
	// A resource that goes back to a URN may never have lost it in its states, while an update that failed has rewritten its markers.
	if slices.ContainsFunc(c.Sources[1:], func(from Source) bool {
		return from.Record != nil && len(from.Record.States) > 0 && c.MarkersOf.AllName(urn, from.Record.States)
	}) {
		return true
	}
	// The states name urn, but may have done so before the objects did. If the stored record lists former URNs although
	// its states name urn too, it was edited, or a run ended in the middle of its rename. The new states may be mere copies
	// of those, and so are no proof of the live markers either.
	stored := c.Stored
	return len(c.States) > 0 && stored != nil && len(stored.States) > 0 && stored.Ownership != nil && len(stored.Ownership.Formerly) > 0 &&
		c.MarkersOf.AllName(urn, stored.States)
}

// applyDecision returns the resource's ownership, apart from its former URNs and stores. That is the first there is of
// these: what [Rules.Classify] is certain of, what the update has decided, previous, and what Classify assumes.
func (r Rules) applyDecision(change Change, previous *records.Ownership) records.Ownership {
	ownership, certain := r.Classify(change.mainState())
	if certain {
		return ownership
	}
	var before records.Ownership
	if previous != nil {
		ownership, before = *previous, *previous
	}
	decision := change.Decision
	if decision.Ownership == nil {
		return ownership
	}
	isUnmarked := func(state *records.State) bool { return len(change.MarkersOf(state)) == 0 }
	isMarked := func(state *records.State) bool { return !isUnmarked(state) }
	// A decision is made before the provider has acted on it. So a record stops relying on markers only once the states
	// show them to be off the objects: until then they may be another owner's, and have to be able to stop a delete.
	if !decision.LeavesMarkers && before.By == records.ByMarker && decision.Ownership.By != records.ByMarker && slices.ContainsFunc(change.States, isMarked) {
		return ownership
	}
	ownership = *decision.Ownership
	if decision.MarksLater && ownership.By == records.ByMarker && slices.ContainsFunc(change.States, isUnmarked) {
		ownership = *AwaitingUpdate()
	}
	ownership.EmptyTags = decision.EmptyTags
	ownership.ImportedAs = cmp.Or(ownership.ImportedAs, before.ImportedAs)
	ownership.Autoname = decision.autonameOf(change.mainState(), before.Autoname)
	return ownership
}

// autonameOf returns what the record is to say about the name of a state's object, given what it said before. That stays
// if the update has decided no name, or could not read the schema. It also stays if it has the state's name, and the
// update has either kept that name, or chosen one for a replacement that does not exist yet.
func (d Decision) autonameOf(state *records.State, before *records.Autoname) *records.Autoname {
	name, stored := d.Name, recorded.Text(state.Inputs, d.NamePath)
	if name.By == "" || d.Ownership.Unchecked || before != nil && stored != "" && before.Name == stored && (d.KeptName || name.Name != stored) {
		return before
	}
	// A name that is a secret must not be copied into the ownership, which is not encrypted. Many providers are sent secrets
	// as plain text, so only the state shows that it is one, and stored is then empty.
	if name.Name != stored {
		name.Name = ""
	}
	return &name
}

// FormerStores returns the IDs of the other stores whose marker a record is to go on accepting. Those can only be the
// ones that it has listed so far, and [Rules.TakeFromStore]. Each is kept while one of the states shows its marker.
func (r Rules) FormerStores(listed []string, states []*records.State, markersOf MarkersOf) (remembered []string) {
	for _, state := range states {
		if len(listed) == 0 && r.TakeFromStore == "" || !state.Manages() || !markers.InFamily(state.Type) {
			continue
		}
		switch live := markersOf(state); {
		case len(live) == 0:
			// The state does not show which store the object names, as when its tags cannot be decrypted.
			remembered = lists.AppendNew(remembered, listed...)
		case live.Store() == "" || live.Store() == r.StoreID:
		case live.Store() == r.TakeFromStore || slices.Contains(listed, live.Store()):
			remembered = lists.AppendNew(remembered, live.Store())
		}
	}
	return remembered
}
