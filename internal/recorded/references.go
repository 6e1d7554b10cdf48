package recorded

import (
	"slices"

	"github.com/plunge-iac/plunge/records"
)

// References is a set of states, held as the references by which other states refer to them: their URNs, and for a
// provider also "<URN>::<ID>". A caller that goes through states in dependency order, and adds each one for which
// [References.IsNeededBy] is true, finds the indirect dependents too.
type References map[records.Reference]bool

// Add adds each reference by which another state could refer to this one.
func (r References) Add(state *records.State) {
	for _, reference := range state.Provides() {
		r[reference] = true
	}
}

// IsNeededBy reports whether a state refers directly to any member: as its parent, its provider or a dependency.
func (r References) IsNeededBy(state *records.State) bool {
	return slices.ContainsFunc(state.Needs(), func(need records.Reference) bool { return r[need] })
}
