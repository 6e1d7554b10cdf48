package transfer

import (
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/records"
)

// cut returns a state without its dependencies on the resources that end up in the other stack, and notes each for the user.
// It returns the state itself if it has none.
func (p *planner) cut(state *records.State, isLost func(resource.URN) bool) *records.State {
	var lost []resource.URN
	properties := map[resource.URN][]string{}
	without := func(urns ...resource.URN) (kept []resource.URN) {
		for _, urn := range urns {
			if isLost(urn) {
				lost = lists.AppendNew(lost, urn)
			} else {
				kept = append(kept, urn)
			}
		}
		return kept
	}
	next := *state
	next.Dependencies, next.ReplaceWith = without(state.Dependencies...), without(state.ReplaceWith...)
	if state.DeletedWith != "" && len(without(state.DeletedWith)) == 0 {
		next.DeletedWith = ""
	}
	next.PropertyDependencies = maps.Clone(state.PropertyDependencies)
	for _, key := range slices.Sorted(maps.Keys(state.PropertyDependencies)) {
		next.PropertyDependencies[key] = without(state.PropertyDependencies[key]...)
		for _, urn := range state.PropertyDependencies[key] {
			properties[urn] = lists.AppendNew(properties[urn], string(key))
		}
	}
	if len(lost) == 0 {
		return state
	}
	for _, urn := range lost {
		dependency := report.CutDependency{URN: state.URN, DependsOn: urn, Properties: properties[urn], DependencyMoves: p.Moving[urn]}
		if state.DeletedWith == urn {
			dependency.Options = append(dependency.Options, "deletedWith")
		}
		if slices.Contains(state.ReplaceWith, urn) {
			dependency.Options = append(dependency.Options, "replaceWith")
		}
		p.Cut = append(p.Cut, dependency)
	}
	return &next
}
