package journal

import (
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// pruneReferences removes each dependency, DeletedWith and ReplaceWith that does not name an earlier state in the list,
// and each parent that is not in the list at all. When a refresh finds a resource gone, no entry updates the states that
// referred to it, and Pulumi's integrity check would reject them. A state that changes is replaced in the list by a copy.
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

// applyAliases gives the states, and all references among them, the URNs that their aliases lead to, and clears the
// aliases. A state that changes is replaced in the list by a copy. It returns a map from each former URN to the present one.
// It follows Pulumi's NormalizeURNReferences, but also renames ReplaceWith, and makes the two exceptions below.
func applyAliases(states []*records.State) map[resource.URN]resource.URN {
	// live has the URNs with a state that does not await deletion.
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
		// A child's URN holds its parent's type, so it changes when an alias changes that type. Pulumi always moves the
		// child, but here it does not in two cases. One is a state that awaits deletion, if its resource has a live state
		// under that URN or an alias for it: that may have another parent by now, and would be moved too. The other is a
		// live child whose new URN belongs to another live resource.
		moved := resource.NewURN(urn.Stack(), urn.Project(), parent.QualifiedType(), urn.Type(), urn.Name())
		if state.Delete && (live[urn] || renames[urn] != "") || moved != urn && live[urn] && live[moved] {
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

// sameReferences reports whether two states agree in every field that [pruneReferences] and [applyAliases] can change.
func sameReferences(a, b *records.State) bool {
	return a.URN == b.URN && a.Parent == b.Parent && a.Provider == b.Provider &&
		a.DeletedWith == b.DeletedWith && a.ViewOf == b.ViewOf &&
		slices.Equal(a.Aliases, b.Aliases) &&
		slices.Equal(a.Dependencies, b.Dependencies) &&
		slices.Equal(a.ReplaceWith, b.ReplaceWith) &&
		maps.EqualFunc(a.PropertyDependencies, b.PropertyDependencies, slices.Equal)
}
