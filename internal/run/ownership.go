package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// The reasons that more than one place needs.
const (
	whyUnreadable  = "the provider's schema could not be read"
	whyRecordOwned = "PLUNGE_RECORD_OWNED lists the type"
	whyCreateOnly  = "the type takes tags, at its creation only"
	// An earlier release says this of all but the aws package, and its records keep their meaning.
	whyNoFamily = "plunge does not mark this provider's objects"
)

// ownership is what a URN's next record says of its ownership.
func (o *openStack) ownership(
	urn resource.URN, now journal.Resource, inherited func(resource.URN) *records.Record,
) *records.Ownership {
	var previous *records.Ownership
	var formerly []resource.URN
	var formerStores []string
	// A moved record's word comes last, and so stands: until the move, the new key held only a pending operation.
	for _, source := range append([]resource.URN{urn}, now.MovedFrom...) {
		// Another stack's URN is a former name only if that stack's own record has handed the object over.
		if source == urn || !o.isForeign(source) || o.recorded(source) == nil {
			formerly = lists.AppendNew(formerly, source)
		}
		if recorded := inherited(source); recorded != nil && recorded.Ownership != nil {
			previous, formerly = recorded.Ownership, lists.AppendNew(formerly, recorded.Ownership.Formerly...)
			formerStores = lists.AppendNew(formerStores, recorded.Ownership.FormerStores...)
		}
	}
	var subject *records.State
	if len(now.States) > 0 {
		subject = now.States[0]
	} else {
		subject = now.Pending[0].Resource
	}
	ownership := o.decideOwnership(subject, now.States, previous)
	ownership.Formerly, ownership.FormerStores = nil, o.formerStores(formerStores, now.States)
	mayBeMarked := markers.InFamily(subject.Type) && (ownership.By == records.ByMarker || ownership.Unchecked || ownership.AwaitsUpdate || ownership.DropsMarkers)
	if formerly = formerly[1:]; (len(formerly) > 0 || ownership.ImportedAs != "") && mayBeMarked &&
		(o.edited || !o.allNamed(urn, now.States) || o.markerInDoubt(urn)) {
		ownership.Formerly = formerly
	} else {
		ownership.ImportedAs = ""
	}
	return &ownership
}

// decideOwnership joins what this update has settled for a resource, if anything, to what its record said.
func (o *openStack) decideOwnership(subject *records.State, states []*records.State, previous *records.Ownership) records.Ownership {
	ownership, certain := o.session.classify(subject)
	if certain {
		return ownership
	}
	var before records.Ownership
	if previous != nil {
		ownership, before = *previous, *previous
	}
	u := o.session.running()
	if u == nil {
		return ownership
	}
	c := u.table.row(subject.URN).checked
	// A marker is given up only once it is off the object: it may be another owner's by now.
	stillMarked := c.ownership != nil && !c.passive && before.By == records.ByMarker && c.ownership.By != records.ByMarker &&
		slices.ContainsFunc(states, func(state *records.State) bool { return len(o.markersOf(state)) > 0 })
	if c.ownership == nil || stillMarked {
		return ownership
	}
	ownership = *c.ownership
	isUnmarked := func(state *records.State) bool { return len(o.markersOf(state)) == 0 }
	if c.placement.Resubmits && ownership.By == records.ByMarker && slices.ContainsFunc(states, isUnmarked) {
		ownership = ownershipAwaitingUpdate
	}
	ownership.EmptyTags = c.emptyTags
	ownership.ImportedAs = cmp.Or(ownership.ImportedAs, before.ImportedAs)
	ownership.Autoname = nameOf(c, subject, before.Autoname)
	return ownership
}

func markedOwnership(placement markers.Placement) *records.Ownership {
	if placement.CreateOnly {
		return &records.Ownership{By: records.ByMarker, Why: whyCreateOnly}
	}
	return &records.Ownership{By: records.ByMarker, Why: "the type takes tags"}
}

// nameOf describes the name of a state's object. Until a replacement exists, that is still the old one.
func nameOf(c checked, state *records.State, before *records.Autoname) *records.Autoname {
	n, stored := c.naming, storedText(state.Inputs, c.described.Name.Path)
	if n.By == "" || c.ownership.Unchecked || before != nil && stored != "" && before.Name == stored && (n.kept || n.Name != stored) {
		return before
	}
	// Only the state shows whether it is a secret: many providers are sent those as plain text.
	if n.Name != stored {
		n.Name = ""
	}
	return &n.Autoname
}

// markerInDoubt reports whether a record lists other names though its states have its own. They were
// edited, then, or a rename's call had begun, and they may not show the live marker.
func (o *openStack) markerInDoubt(urn resource.URN) bool {
	stored := o.ledger.Stored(o.resourceKey(urn))
	return stored != nil && len(stored.States) > 0 && stored.Ownership != nil && len(stored.Ownership.Formerly) > 0 && o.allNamed(urn, stored.States)
}

// allNamed reports whether the provider last saw each state's object with the markers of urn.
func (o *openStack) allNamed(urn resource.URN, states []*records.State) bool {
	return !slices.ContainsFunc(states, func(state *records.State) bool { return !o.markersOf(state).Name(urn) })
}

// markersOf returns those that the provider last saw on a state's object.
func (o *openStack) markersOf(state *records.State) markers.Tags {
	return o.markersAmong(state.Type, state.Outputs)
}

// markersAmong finds the markers in a state's inputs or outputs. It decrypts no other property.
func (o *openStack) markersAmong(resourceType tokens.Type, stored map[string]any) markers.Tags {
	family := markers.FamilyOf(resourceType)
	// Properties that cannot be decrypted show none.
	properties, _ := o.forProvider(tagProperties(family, stored))
	markers.Reveal(properties)
	_, tags := family.Find(properties)
	return tags
}

// classify says who owns a state's object, as far as its type and the job's settings tell.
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
		return unchecked(whyNoFamily), true
	case s.recordOwned(state.Type):
		return unchecked(whyRecordOwned), true
	case s.settings.NoMarkers:
		return unchecked("PLUNGE_MARKERS is false"), false
	default:
		return unchecked("no update under plunge has checked the resource yet"), false
	}
}

func (s *Session) recordOwned(resourceType tokens.Type) bool {
	return slices.Contains(s.settings.RecordOwned, string(resourceType))
}

// warnOfUnmarking names the objects that stock Pulumi would replace, to take their markers off.
func (o *openStack) warnOfUnmarking(ctx context.Context, states []*records.State) {
	for _, state := range states {
		record := o.recorded(state.URN)
		if record == nil || record.Ownership.By != records.ByMarker || state.Delete {
			continue
		}
		holder := markers.FamilyOf(state.Type).Usual.Property
		if record.Ownership.Why == whyCreateOnly ||
			slices.ContainsFunc(state.ReplaceOnChanges, func(rule string) bool { return coversMarkers(rule, strings.Split(holder, ".")) }) {
			o.session.agent.Notify(ctx, fmt.Sprintf("warning: stock Pulumi would replace %s to take its markers off. First add %q to its ignoreChanges.", state.URN, holder))
		}
	}
}
