package recorded

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// dependentsIn returns, for each resource that others depend on in any way, those others. Children count, and so does a
// resource whose create was interrupted. To depend on a component is to depend on all that is in it, since the state
// does not say which child a remote component's output came from.
//
// A resource that the running program adds is not known yet. It needs no care: it is created after what it depends on.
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
		// A damaged state can have a cycle of parents.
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
