package run

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// plan is what a preview's events have said that it would do.
type plan struct {
	deletes []*records.State
	// replaced and updated give the old state for each new URN.
	replaced, updated map[resource.URN]*records.State
	created, imported map[resource.URN]bool
	// parents has the parent of each resource for which a provider would create or update an object.
	parents map[resource.URN]resource.URN
	// changed is true, by new URN, where an input whose value is known calls for the update.
	changed map[resource.URN]bool
	// forced is true, by old URN, where an input whose value is known calls for the replacement.
	forced map[resource.URN]bool
	// deletedAt and recreatedAt order the two halves of a replacement, by its old URN. An update has these too.
	deletedAt, recreatedAt map[resource.URN]int
}

func (p plan) deletesFirst(urn resource.URN) bool {
	deleted, isDeleted := p.deletedAt[urn]
	recreated, isRecreated := p.recreatedAt[urn]
	return isDeleted && (!isRecreated || deleted < recreated)
}

func newPlan() plan {
	return plan{
		replaced: map[resource.URN]*records.State{}, updated: map[resource.URN]*records.State{},
		created: map[resource.URN]bool{}, imported: map[resource.URN]bool{}, forced: map[resource.URN]bool{},
		parents: map[resource.URN]resource.URN{}, changed: map[resource.URN]bool{},
		deletedAt: map[resource.URN]int{}, recreatedAt: map[resource.URN]int{},
	}
}

// Events notes what a preview plans, and any update's count of changes.
func (u *Update) Events(events []apitype.EngineEvent) {
	u.worker.do(func() { u.noteEvents(events) })
}

func (u *Update) noteEvents(events []apitype.EngineEvent) {
	for _, event := range events {
		if event.SummaryEvent != nil {
			u.changes = event.SummaryEvent.ResourceChanges
		}
		if event.ResourcePreEvent == nil {
			continue
		}
		step := event.ResourcePreEvent.Metadata
		if step.Old != nil && step.Op == apitype.OpDeleteReplaced {
			u.plan.deletedAt[resource.URN(step.Old.URN)] = event.Sequence
		} else if step.Old != nil && step.Op == apitype.OpCreateReplacement {
			u.plan.recreatedAt[resource.URN(step.Old.URN)] = event.Sequence
		}
		if !u.dryRun() {
			continue
		}
		writes := step.Op == apitype.OpCreate || step.Op == apitype.OpCreateReplacement || step.Op == apitype.OpUpdate
		if writes && step.New != nil && step.New.Custom && step.New.Provider != "" {
			u.plan.parents[resource.URN(step.URN)] = resource.URN(step.New.Parent)
		}
		switch urn, old := resource.URN(step.URN), u.baseState(step.Old); {
		case step.Op == apitype.OpCreate:
			u.plan.created[urn] = true
		case step.Op == apitype.OpImport || step.Op == apitype.OpImportReplacement:
			u.plan.imported[urn] = true
		case old == nil:
		case step.Op == apitype.OpDelete || step.Op == apitype.OpDeleteReplaced:
			u.plan.deletes = append(u.plan.deletes, old)
		case step.Op == apitype.OpCreateReplacement:
			u.plan.replaced[urn] = old
			// The engine gives "id" as the reason for a replacement that --replace or a taint asks for.
			u.plan.forced[old.URN] = forcedByKnownInput(step) || slices.Equal(step.Keys, []string{"id"})
		case step.Op == apitype.OpUpdate:
			step.Keys = step.Diffs
			u.plan.updated[urn], u.plan.changed[urn] = old, forcedByKnownInput(step)
		}
	}
}

// baseState finds an event's state in the base, since events mask secrets.
func (u *Update) baseState(shown *apitype.StepEventStateMetadata) *records.State {
	if shown == nil {
		return nil
	}
	states := u.journal.States(resource.URN(shown.URN))
	if i := slices.IndexFunc(states, func(s *records.State) bool { return string(s.ID) == shown.ID }); i >= 0 {
		return states[i]
	}
	if len(states) == 0 {
		return nil
	}
	// The refresh has given the object another ID.
	moved := *states[0]
	moved.ID = resource.ID(shown.ID)
	return &moved
}

// vetWrites refuses now the creates, updates and imports that the update would refuse later, so that it changes nothing.
func (u *Update) vetWrites() error {
	var refusals []*refusal.Error
	for _, urn := range slices.Sorted(maps.Keys(u.plan.updated)) {
		refusals = append(refusals, u.vetPlannedUpdate(urn, u.plan.updated[urn]))
	}
	for _, urn := range u.table.where(func(r row) bool { return r.finding.isSet() }) {
		found := u.table.row(urn).finding
		// The proxy did not know that the object is the one which an aliased resource replaces, or goes first.
		old := u.plan.replaced[urn]
		switch {
		case found.imported && !u.plan.imported[urn], old != nil && old.URN != urn && sameID(urn, string(old.ID), found.id), u.plan.deletesFirst(found.holder):
		case found.unreadable && u.plansOtherWrites():
			u.note("warning: an object that %s may meet cannot be read yet. If that is still so at its create, the update will refuse it.", urn)
		case found.refused != nil:
			u.adviseImport(urn, found, u.plan.parents[urn], old != nil)
			refusals = append(refusals, found.refused)
		case found.id != "" && !found.imported:
			u.note("would bind %s to %s, which exists, in place of creating it", urn, found.id)
		case found.unmarked != "":
			u.note("warning: %s exists, with no markers, and has the name of %s. The create will fail, or will take that object over.", found.unmarked, urn)
		}
	}
	return joinRefusals(refusals)
}

// plansOtherWrites reports whether the preview creates or updates anything besides the resources whose reads have failed.
// That may be what those reads need, such as a permission or the cluster that an object would be in.
func (u *Update) plansOtherWrites() bool {
	for urn := range u.plan.parents {
		if found := u.table.row(urn).finding; !found.unreadable {
			return true
		}
	}
	return false
}

// joinRefusals returns the first refusal, with the items of all that are like it.
func joinRefusals(refusals []*refusal.Error) error {
	first := cmp.Or(refusals...)
	if first == nil {
		return nil
	}
	for _, other := range refusals {
		if other != nil && other != first && other.Headline() == first.Headline() && other.Fix == first.Fix {
			first.Items = append(first.Items, other.Items...)
		}
	}
	return first
}

// onlySuspected returns the states that a preview replaces for no other reason than an input which it cannot
// know. Marking a cluster is enough to make its kubeconfig unknown, and all that is in it look replaced.
func (u *Update) onlySuspected() map[objectKey]bool {
	successors := map[resource.URN]resource.URN{}
	for urn, old := range u.plan.replaced {
		successors[old.URN] = urn
	}
	suspected, sure := map[objectKey]bool{}, map[records.Reference]bool{}
	for _, state := range u.base.Resources {
		urn, replaced := successors[state.URN]
		if !replaced || state.Delete {
			continue
		}
		provider, _ := state.ProviderURN()
		unknown := u.table.row(urn).hasUnknownInput || u.table.row(cmp.Or(successors[provider], provider)).hasUnknownInput
		if unknown && !u.plan.forced[state.URN] && !slices.ContainsFunc(state.Needs(), func(need records.Reference) bool { return sure[need] }) {
			suspected[keyOf(state)] = true
			continue
		}
		for _, reference := range state.Provides() {
			sure[reference] = true
		}
	}
	return suspected
}
