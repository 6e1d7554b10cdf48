package journal

import (
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// pruneReferences replaces each state by one that refers only to states before it. When a refresh
// drops a resource, no entry says so to those that referred to it.
func pruneReferences(states []*records.State) {
	present := map[resource.URN]bool{}
	for _, state := range states {
		present[state.URN] = true
	}
	earlier := map[resource.URN]bool{}
	keep := func(urns []resource.URN) []resource.URN {
		return slices.DeleteFunc(slices.Clone(urns), func(urn resource.URN) bool { return !earlier[urn] })
	}
	for i, state := range states {
		pruned := *state
		pruned.Dependencies, pruned.ReplaceWith = keep(state.Dependencies), keep(state.ReplaceWith)
		pruned.PropertyDependencies = maps.Clone(state.PropertyDependencies)
		for key, urns := range pruned.PropertyDependencies {
			pruned.PropertyDependencies[key] = keep(urns)
		}
		if !earlier[state.DeletedWith] {
			pruned.DeletedWith = ""
		}
		if !present[state.Parent] {
			pruned.Parent = ""
		}
		if !sameReferences(state, &pruned) {
			states[i] = &pruned
		}
		earlier[state.URN] = true
	}
}

// applyAliases replaces each state by one that uses the URNs which aliases have given, and returns those.
func applyAliases(states []*records.State) map[resource.URN]resource.URN {
	live := map[resource.URN]bool{}
	for _, state := range states {
		live[state.URN] = live[state.URN] || !state.Delete
	}
	renames := map[resource.URN]resource.URN{}
	for _, state := range states {
		for _, alias := range state.Aliases {
			renames[alias] = state.URN
		}
		parent, urn := renames[state.Parent], state.URN
		if parent == "" || parent.QualifiedType() == resource.RootStackType {
			continue
		}
		// A child's URN holds its parent's type, so it moves with the parent. Pulumi's own replay also lets
		// a replaced state's former parent move the live one, and lets a child land on another resource.
		moved := resource.NewURN(urn.Stack(), urn.Project(), parent.QualifiedType(), urn.Type(), urn.Name())
		if state.Delete && live[urn] || moved != urn && live[urn] && live[moved] {
			continue
		}
		renames[urn], live[moved] = moved, live[moved] || live[urn]
	}
	for i, state := range states {
		states[i] = state.Renamed(renames)
		if len(state.Aliases) > 0 {
			plain := *states[i]
			plain.Aliases = nil
			states[i] = &plain
		}
	}
	return renames
}

// sameReferences compares all that pruning and aliases can change.
func sameReferences(a, b *records.State) bool {
	return a.URN == b.URN && a.Parent == b.Parent && a.Provider == b.Provider &&
		a.DeletedWith == b.DeletedWith && a.ViewOf == b.ViewOf &&
		slices.Equal(a.Aliases, b.Aliases) &&
		slices.Equal(a.Dependencies, b.Dependencies) &&
		slices.Equal(a.ReplaceWith, b.ReplaceWith) &&
		maps.EqualFunc(a.PropertyDependencies, b.PropertyDependencies, slices.Equal)
}
