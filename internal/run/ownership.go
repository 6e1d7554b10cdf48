package run

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// The reasons that more than one place needs.
const (
	whyUnreadable  = "the provider's schema could not be read"
	whyRecordOwned = "PLUNGE_RECORD_OWNED lists the type"
)

// ownership is what a URN's next record says of its ownership.
func (o *openStack) ownership(
	urn resource.URN, now journal.Resource, inherited func(resource.URN) *records.Record,
) *records.Ownership {
	var previous *records.Ownership
	var formerly []resource.URN
	// A moved record's word comes last, and so stands: until the move, the new key held only a pending operation.
	for _, source := range append([]resource.URN{urn}, now.MovedFrom...) {
		// Another stack's URN is a former name only if that stack's own record has handed the object over.
		if source == urn || !o.isForeign(source) || o.recorded(source) == nil {
			formerly = appendNew(formerly, source)
		}
		if recorded := inherited(source); recorded != nil && recorded.Ownership != nil {
			previous, formerly = recorded.Ownership, appendNew(formerly, recorded.Ownership.Formerly...)
		}
	}
	var subject *records.State
	if len(now.States) > 0 {
		subject = now.States[0]
	} else {
		subject = now.Pending[0].Resource
	}
	ownership, certain := o.session.classify(subject)
	if !certain && previous != nil {
		ownership = *previous
	}
	ownership.Formerly = nil
	mayBeMarked := markers.InFamily(subject.Type) && (ownership.By == records.ByMarker || ownership.Unchecked)
	if formerly = formerly[1:]; len(formerly) > 0 && mayBeMarked && (o.edited || !o.allNamed(urn, now.States) || o.markerInDoubt(urn)) {
		ownership.Formerly = formerly
	}
	return &ownership
}

// markerInDoubt reports whether a record lists other names though its states have its own. They were
// edited, then, or a rename's call had begun, and they may not show the live marker.
func (o *openStack) markerInDoubt(urn resource.URN) bool {
	stored := o.ledger.Stored(o.resourceKey(urn))
	return stored != nil && len(stored.States) > 0 && stored.Ownership != nil && len(stored.Ownership.Formerly) > 0 && o.allNamed(urn, stored.States)
}

// allNamed reports whether the provider last saw each state's object with the markers of urn.
func (o *openStack) allNamed(urn resource.URN, states []*records.State) bool {
	return !slices.ContainsFunc(states, func(state *records.State) bool {
		property := markers.Usual.Property
		outputs, err := o.forProvider(map[string]any{property: state.Outputs[property]})
		return err != nil || !markers.Usual.Read(outputs).Name(urn)
	})
}

// classify says who owns a state's object. Where it is not certain, what was recorded before stands.
func (s *Session) classify(state *records.State) (ownership records.Ownership, certain bool) {
	byRecord := func(why string) records.Ownership { return records.Ownership{By: records.ByRecord, Why: why} }
	unchecked := func(why string) records.Ownership {
		return records.Ownership{By: records.ByRecord, Why: why, Unchecked: true}
	}
	switch {
	case !state.Custom:
		return byRecord("a component has no object of its own"), true
	case state.IsProvider():
		return byRecord("a provider has no object of its own"), true
	case !state.Manages():
		return unchecked("the stack reads the object, and does not manage it"), true
	case !markers.InFamily(state.Type):
		return unchecked("plunge does not mark this provider's objects"), true
	case s.recordOwned(state.Type):
		return unchecked(whyRecordOwned), true
	case s.settings.NoMarkers:
		return unchecked("PLUNGE_MARKERS is false"), false
	}
	load := s.loadedCatalog(state)
	if load == nil {
		return unchecked("no update under plunge has checked the resource yet"), false
	}
	if load.err != nil {
		return unchecked(whyUnreadable), false
	}
	if _, _, whyNot := s.markersFor(load.catalog, state.URN); whyNot != "" {
		return byRecord(whyNot), true
	}
	return records.Ownership{By: records.ByMarker, Why: "the type takes tags"}, true
}

func (s *Session) recordOwned(resourceType tokens.Type) bool {
	return slices.Contains(s.settings.RecordOwned, string(resourceType))
}

// markersFor returns a resource's markers and their place, or else why it takes none.
func (s *Session) markersFor(catalog *markers.Catalog, urn resource.URN) (markers.Placement, markers.Tags, string) {
	placement, whyNot := catalog.Lookup(urn.Type())
	if whyNot != "" {
		return placement, nil, whyNot
	}
	placement.Raw = s.settings.RawMarkers
	tags, err := placement.For(urn)
	if err != nil {
		return placement, nil, err.Error()
	}
	return placement, tags, ""
}
