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

// MarkersOf returns the markers that the provider last saw on a state's object. That may take a decryption, so it is
// called only where a decision depends on it.
type MarkersOf func(*records.State) markers.Tags

// AllName reports whether the objects of all the states have the markers of urn.
func (markersOf MarkersOf) AllName(urn resource.URN, states []*records.State) bool {
	return !slices.ContainsFunc(states, func(state *records.State) bool { return !markersOf(state).Name(urn) })
}

// Decision is what an update has decided for a resource when the engine checked it. The zero value decides nothing.
type Decision struct {
	// Ownership is nil where the record's is to stay as it is.
	Ownership *records.Ownership
	// LeavesMarkers is set if whatever markers the object has are left on it, and count for nothing.
	LeavesMarkers bool
	// MarksLater is set if an existing object gets its markers only with an update that the program asks for.
	MarksLater bool
	// EmptyTags is set if the program gives the resource an empty set of tags, and not none at all.
	EmptyTags bool
	// Name is how the resource came by its name, which is the input at NamePath. KeptName is set if its object had that name already.
	Name     records.Autoname
	NamePath string
	KeptName bool
}

// Source is a URN that a resource has or had.
type Source struct {
	URN resource.URN
	// Record is the last record of that URN, in this stack or in the one that the resource comes from. It may be nil.
	Record *records.Record
	// IsRecordedHere is set if this stack has a record under the URN.
	IsRecordedHere bool
}

// Change is a resource whose record is about to be written.
type Change struct {
	States  []*records.State
	Pending []records.Operation
	// Sources has the resource's own URN first, and then those that this change moves it from.
	Sources []Source
	// Stored is the record that is being replaced, if there is one.
	Stored *records.Record
	// Edited is set if the states come from a user, who may have renamed the markers in them without changing the objects.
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
	// After a rename, the old record comes last, and so its ownership is the one taken. The new record had only a pending
	// operation, and says nothing about the object.
	for _, source := range change.Sources {
		// Another stack's URN is a former name only if that stack's own record has handed the object over.
		if source.URN == urn || !r.IsForeign(source.URN) || !source.IsRecordedHere {
			names = lists.AppendNew(names, source.URN)
		}
		if record := source.Record; record != nil && record.Ownership != nil {
			previous, names = record.Ownership, lists.AppendNew(names, record.Ownership.Formerly...)
			formerStores = lists.AppendNew(formerStores, record.Ownership.FormerStores...)
		}
	}
	ownership, formerly := r.decide(change, previous), names[1:]
	ownership.Formerly, ownership.FormerStores = nil, r.FormerStores(formerStores, change.States, change.MarkersOf)
	mayBeMarked := markers.InFamily(change.subject().Type) &&
		(ownership.By == records.ByMarker || ownership.Unchecked || ownership.AwaitsUpdate || ownership.DropsMarkers)
	if (len(formerly) > 0 || ownership.ImportedAs != "") && mayBeMarked && change.mayHaveOldMarkers(urn) {
		ownership.Formerly = formerly
	} else {
		ownership.ImportedAs = ""
	}
	return &ownership
}

func (c Change) subject() *records.State {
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
	// A record that lists former names although its states show the present one has been edited, or a run ended in the
	// middle of its rename. Its states are then no proof of the live markers.
	stored := c.Stored
	return stored != nil && len(stored.States) > 0 && stored.Ownership != nil && len(stored.Ownership.Formerly) > 0 && c.MarkersOf.AllName(urn, stored.States)
}

// decide joins what the update has decided for a resource, if anything, to what its record said.
func (r Rules) decide(change Change, previous *records.Ownership) records.Ownership {
	ownership, certain := r.Classify(change.subject())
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
	// The record stops relying on markers only once they are off the object, since they may be another owner's by now.
	if !decision.LeavesMarkers && before.By == records.ByMarker && decision.Ownership.By != records.ByMarker && slices.ContainsFunc(change.States, isMarked) {
		return ownership
	}
	ownership = *decision.Ownership
	if decision.MarksLater && ownership.By == records.ByMarker && slices.ContainsFunc(change.States, isUnmarked) {
		ownership = *AwaitingUpdate()
	}
	ownership.EmptyTags = decision.EmptyTags
	ownership.ImportedAs = cmp.Or(ownership.ImportedAs, before.ImportedAs)
	ownership.Autoname = decision.nameOf(change.subject(), before.Autoname)
	return ownership
}

// nameOf describes the name of a state's object. Until a replacement exists, that is still the old object's.
func (d Decision) nameOf(state *records.State, before *records.Autoname) *records.Autoname {
	name, stored := d.Name, recorded.Text(state.Inputs, d.NamePath)
	if name.By == "" || d.Ownership.Unchecked || before != nil && stored != "" && before.Name == stored && (d.KeptName || name.Name != stored) {
		return before
	}
	// A name that is a secret must not be copied into the ownership. Only the state shows that, since many providers are
	// sent secrets as plain text.
	if name.Name != stored {
		name.Name = ""
	}
	return &name
}

// FormerStores returns the IDs of other stores that a record has to remember: those that it lists already, and the one
// that this command takes over from, for as long as one of its objects may still have that store's marker.
func (r Rules) FormerStores(listed []string, states []*records.State, markersOf MarkersOf) (remembered []string) {
	for _, state := range states {
		if len(listed) == 0 && r.TakeFromStore == "" || !state.Manages() || !markers.InFamily(state.Type) {
			continue
		}
		switch live := markersOf(state); {
		case len(live) == 0:
			remembered = lists.AppendNew(remembered, listed...)
		case live.Store() == "" || live.Store() == r.StoreID:
		case live.Store() == r.TakeFromStore || slices.Contains(listed, live.Store()):
			remembered = lists.AppendNew(remembered, live.Store())
		}
	}
	return remembered
}
