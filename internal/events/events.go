// Package events reads the steps of an update out of the engine's events. A preview has no journal, so its events are the only way to
// learn what it would do.
//
// It works on values alone. It must not know the store, any provider or markers.
package events

import (
	"cmp"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/records"
)

// Plan is what a preview's events have said that it would do. Of an update's events it keeps only the order of each replacement.
type Plan struct {
	// Deletes are the states that it would delete, those that it replaces included.
	Deletes []*records.State
	// Replaced and Updated give the old state for each resource, by the URN that the program now gives it.
	Replaced, Updated map[resource.URN]*records.State
	Created, Imported map[resource.URN]bool
	// Parents has the parent of each resource for which a provider would create or update an object.
	Parents map[resource.URN]resource.URN
	// SurelyUpdated is true, by new URN, where an input whose value is known calls for the update.
	SurelyUpdated map[resource.URN]bool
	// Counts is the engine's own summary, of a preview or an update.
	Counts map[apitype.OpType]int

	// surelyReplaced is true, by old URN, where an input whose value is known calls for the replacement.
	surelyReplaced map[resource.URN]bool
	// deletedAt and recreatedAt are the sequence numbers of the two halves of a replacement, by its old URN.
	deletedAt, recreatedAt map[resource.URN]int
	isPreview              bool
}

// NewPlan returns a plan with no steps.
func NewPlan(isPreview bool) *Plan {
	return &Plan{
		Replaced: map[resource.URN]*records.State{}, Updated: map[resource.URN]*records.State{},
		Created: map[resource.URN]bool{}, Imported: map[resource.URN]bool{}, Parents: map[resource.URN]resource.URN{},
		SurelyUpdated: map[resource.URN]bool{}, surelyReplaced: map[resource.URN]bool{},
		deletedAt: map[resource.URN]int{}, recreatedAt: map[resource.URN]int{}, isPreview: isPreview,
	}
}

// Add takes in one event. statesOf returns a resource's recorded states, which are needed because events mask secrets.
func (p *Plan) Add(event apitype.EngineEvent, statesOf func(resource.URN) []*records.State) {
	if event.SummaryEvent != nil {
		p.Counts = event.SummaryEvent.ResourceChanges
	}
	if event.ResourcePreEvent == nil {
		return
	}
	step := event.ResourcePreEvent.Metadata
	if step.Old != nil && step.Op == apitype.OpDeleteReplaced {
		p.deletedAt[resource.URN(step.Old.URN)] = event.Sequence
	} else if step.Old != nil && step.Op == apitype.OpCreateReplacement {
		p.recreatedAt[resource.URN(step.Old.URN)] = event.Sequence
	}
	if !p.isPreview {
		return
	}
	urn := resource.URN(step.URN)
	writes := step.Op == apitype.OpCreate || step.Op == apitype.OpCreateReplacement || step.Op == apitype.OpUpdate
	if writes && step.New != nil && step.New.Custom && step.New.Provider != "" {
		p.Parents[urn] = resource.URN(step.New.Parent)
	}
	switch old := recordedState(step.Old, statesOf); {
	case step.Op == apitype.OpCreate:
		p.Created[urn] = true
	case step.Op == apitype.OpImport || step.Op == apitype.OpImportReplacement:
		p.Imported[urn] = true
	case old == nil:
	case step.Op == apitype.OpDelete || step.Op == apitype.OpDeleteReplaced:
		p.Deletes = append(p.Deletes, old)
	case step.Op == apitype.OpCreateReplacement:
		p.Replaced[urn] = old
		// The engine gives "id" as the reason for a replacement that --replace or a taint asks for.
		p.surelyReplaced[old.URN] = hasKnownValue(step.New, step.Keys) || slices.Equal(step.Keys, []string{"id"})
	case step.Op == apitype.OpUpdate:
		p.Updated[urn], p.SurelyUpdated[urn] = old, hasKnownValue(step.New, step.Diffs)
	}
}

func recordedState(shown *apitype.StepEventStateMetadata, statesOf func(resource.URN) []*records.State) *records.State {
	if shown == nil {
		return nil
	}
	states := statesOf(resource.URN(shown.URN))
	if i := slices.IndexFunc(states, func(s *records.State) bool { return string(s.ID) == shown.ID }); i >= 0 {
		return states[i]
	}
	if len(states) == 0 {
		return nil
	}
	// Pulumi's own refresh has given the object another ID.
	moved := *states[0]
	moved.ID = resource.ID(shown.ID)
	return &moved
}

// hasKnownValue reports whether the preview is sure of the value of any of the named inputs.
func hasKnownValue(state *apitype.StepEventStateMetadata, names []string) bool {
	return state != nil && slices.ContainsFunc(names, func(name string) bool {
		switch value := state.Inputs[name].(type) {
		case bool, float64:
			return true
		case string:
			return value != plugin.UnknownStringValue && value != "[secret]"
		default:
			// An unknown may lie deeper, or under a secret's mask.
			return false
		}
	})
}

// DeletesFirst reports whether the resource with that old URN is deleted before its replacement is created.
func (p *Plan) DeletesFirst(urn resource.URN) bool {
	deleted, isDeleted := p.deletedAt[urn]
	recreated, isRecreated := p.recreatedAt[urn]
	return isDeleted && (!isRecreated || deleted < recreated)
}

// DoubtfulReplacements returns the objects that the preview replaces for no other reason than an input which it cannot know. The
// update may well leave them alone: marking a cluster is enough to make its kubeconfig unknown, and all that is in it look replaced.
func (p *Plan) DoubtfulReplacements(base []*records.State, hasUnknownInput func(resource.URN) bool) map[recorded.Key]bool {
	newURNs := map[resource.URN]resource.URN{}
	for urn, old := range p.Replaced {
		newURNs[old.URN] = urn
	}
	doubtful, sure := map[recorded.Key]bool{}, recorded.References{}
	for _, state := range base {
		urn, isReplaced := newURNs[state.URN]
		if !isReplaced || state.Delete {
			continue
		}
		providerURN, _ := state.ProviderURN()
		isUnknown := hasUnknownInput(urn) || hasUnknownInput(cmp.Or(newURNs[providerURN], providerURN))
		if isUnknown && !p.surelyReplaced[state.URN] && !sure.IsNeededBy(state) {
			doubtful[recorded.KeyOf(state)] = true
		} else {
			sure.Add(state)
		}
	}
	return doubtful
}
