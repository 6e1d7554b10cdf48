package recorded

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// dependentsIn returns, for each resource that others depend on, those others. Children count, and so does a resource
// that has only a pending operation, such as an interrupted create. To depend on a component is to depend on all that is
// in it, since the state does not say which child a remote component's output came from. Merely being in a component
// is not, so siblings do not depend on each other. The users of a provider are listed under its "<URN>::<ID>".
//
// The answer decides whether a replacement may delete the old object first. A resource that the running program adds is
// not in the records yet. That does no harm, since it is created only after what it depends on has been replaced.
func dependentsIn(stored map[resource.URN]*records.Record) map[resource.URN][]resource.URN {
	dependents, usersOfComponent := map[resource.URN][]resource.URN{}, map[resource.URN][]resource.URN{}
	for urn, record := range stored {
		for _, state := range StatesAndPending(record) {
			for _, need := range state.Needs() {
				needed := resource.URN(need)
				dependents[needed] = append(dependents[needed], urn)
				if needed != state.Parent && IsComponent(stored[needed]) {
					usersOfComponent[needed] = append(usersOfComponent[needed], urn)
				}
			}
		}
	}
	for urn := range stored {
		// A resource also has the users of every component above it. A damaged state can have a cycle of parents, so
		// the walk stops at one that it has seen.
		visited := map[resource.URN]bool{}
		for parent := parentIn(stored[urn]); parent != "" && !visited[parent]; parent = parentIn(stored[parent]) {
			visited[parent] = true
			dependents[urn] = append(dependents[urn], usersOfComponent[parent]...)
		}
		others := slices.DeleteFunc(dependents[urn], func(dependent resource.URN) bool { return dependent == urn })
		slices.Sort(others)
		dependents[urn] = slices.Compact(others)
	}
	return dependents
}

func parentIn(record *records.Record) resource.URN {
	if record == nil || len(record.States) == 0 {
		return ""
	}
	return record.States[0].Parent
}
