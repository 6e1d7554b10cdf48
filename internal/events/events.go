// Package events works out, from the events that Pulumi's engine sends to its backend, which resources a preview would create, update,
// replace, delete or import. An update reports each step in its journal before taking it. A preview has no journal, so its events are
// the only way to learn its steps, and to refuse them before the update starts.
//
// The package works on values alone, and does not judge whether a step is allowed. It must not know the store that holds the stack's
// state, any provider, or markers, which are the tags by which plunge shows who owns a cloud object.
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

// Plan holds the steps that a preview's events have announced. It has nothing to do with the file that Pulumi's --save-plan writes. For
// an update, only Counts and [Plan.DeletesFirst] have anything to tell. A Plan is not safe for concurrent use.
//
// A resource that is renamed with an alias has two URNs. Its old URN is the one in the stack's state, and its new URN is the one that the
// program now gives it. The exported maps are keyed by new URN. The states are the stack's own, and must not be changed.
type Plan struct {
	// Deletes are the states that the update would delete, including the old state of each resource that it would replace.
	Deletes []*records.State
	// Replaced and Updated give the old state of each resource that would be replaced by a create, or updated in place.
	Replaced, Updated map[resource.URN]*records.State
	// Created holds the resources that would be created for the first time, components and providers included. Imported holds those that
	// would be imported. If an import replaces an object, the old state is in Deletes but not in Replaced.
	Created, Imported map[resource.URN]bool
	// Parents has a key for each resource whose cloud object would be created, updated or replaced by a create, and so none for a
	// component or a provider. The value is the URN of the resource's parent.
	Parents map[resource.URN]resource.URN
	// SurelyUpdated is true for a resource in Updated if the preview knows the new value of at least one changed input. Otherwise the
	// preview may show the update only because an input is unknown.
	SurelyUpdated map[resource.URN]bool
	// Outputs are the stack's outputs as the preview has last shown them, with secrets masked. It is nil if it has shown none.
	Outputs map[string]any
	// Counts is the number of steps of each kind, from the engine's summary event. It is nil until that arrives.
	Counts map[apitype.OpType]int

	// surelyReplaced is true, by old URN, if the user has asked for the replacement, or the preview knows the new value of an input that
	// forces it.
	surelyReplaced map[resource.URN]bool
	// deletedAt and recreatedAt have, by old URN, the sequence numbers of the events for a replacement's delete and its create. The
	// engine sends several batches of events at once, so the order in which they arrive says nothing.
	deletedAt, recreatedAt map[resource.URN]int
	// outputsAt is the sequence number of the event that Outputs are from.
	outputsAt int
	isPreview bool
}

// NewPlan returns an empty plan for the events of one preview or, if isPreview is false, of one update.
func NewPlan(isPreview bool) *Plan {
	return &Plan{
		Replaced: map[resource.URN]*records.State{}, Updated: map[resource.URN]*records.State{},
		Created: map[resource.URN]bool{}, Imported: map[resource.URN]bool{}, Parents: map[resource.URN]resource.URN{},
		SurelyUpdated: map[resource.URN]bool{}, surelyReplaced: map[resource.URN]bool{},
		deletedAt: map[resource.URN]int{}, recreatedAt: map[resource.URN]int{}, isPreview: isPreview,
	}
}

// Add notes the step or the summary that an event announces, and ignores any other event.
//
// An event's copy of a state has its secrets masked and lacks fields such as its dependencies, so the plan keeps the stack's own state
// instead. statesOf returns the states that the stack has for a URN: the live one first, then any that are pending deletion. An update,
// replacement or delete of a resource that has none is left out of Updated, Replaced and Deletes.
func (p *Plan) Add(event apitype.EngineEvent, statesOf func(resource.URN) []*records.State) {
	if event.SummaryEvent != nil {
		p.Counts = event.SummaryEvent.ResourceChanges
	}
	p.addOutputs(event)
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
	// A provider resource is custom too, but has no provider of its own and no cloud object.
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

// recordedState returns the stack's own state for the one that an event shows. It is nil if the event shows none, or the stack has no
// state with that URN. A URN has several states while old objects are pending deletion, so the ID chooses among them.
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
	// Under --refresh a provider may report a new ID for the live object. A preview stores nothing, so only the event has that ID.
	moved := *states[0]
	moved.ID = resource.ID(shown.ID)
	return &moved
}

// hasKnownValue reports whether any of the named top-level inputs is a string, number or boolean whose value the event shows. An unknown
// of any type appears in an event as the string [plugin.UnknownStringValue].
func hasKnownValue(state *apitype.StepEventStateMetadata, names []string) bool {
	return state != nil && slices.ContainsFunc(names, func(name string) bool {
		switch value := state.Inputs[name].(type) {
		case bool, float64:
			return true
		case string:
			return value != plugin.UnknownStringValue && value != "[secret]"
		default:
			// The input is absent, or is a list, a map or a masked secret, any of which may have an unknown inside.
			return false
		}
	})
}

// DeletesFirst reports whether the resource with that old URN is deleted before its replacement is created. It is also true if the events
// have a replacement's delete and no create, as when the update fails between the two.
func (p *Plan) DeletesFirst(urn resource.URN) bool {
	deleted, isDeleted := p.deletedAt[urn]
	recreated, isRecreated := p.recreatedAt[urn]
	return isDeleted && (!isRecreated || deleted < recreated)
}

// DoubtfulReplacements returns the old objects of the replacements that the preview may show only because an input is unknown. The update
// will know the value, and may well leave them alone. For example, adding plunge's tags to a Kubernetes cluster is an update, which makes
// the cluster's kubeconfig unknown, and so every resource in the cluster looks replaced.
//
// A replacement is doubtful if the resource or its provider has an unknown input, unless one of these makes it sure:
//   - An input whose value is known forces it too.
//   - The user has asked for it, with --replace or a taint.
//   - The resource's parent, its provider or one of its direct dependencies is surely replaced, so the unknown is taken to be a real change.
//
// base is the stack's states from before the preview, in Pulumi's order, where each comes after all that it depends on. hasUnknownInput
// is called with the new URN of a replaced resource or provider, and with the old URN of any other provider.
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
