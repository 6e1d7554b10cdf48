package journal

import (
	"cmp"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// Resource is all that the journal holds for one URN. It is empty for one that is gone.
type Resource struct {
	States  []*records.State
	Pending []records.Operation
	// MovedFrom lists the other URNs under which these states were last reported.
	MovedFrom []resource.URN
}

// Changes is what may differ since the last call of [Journal.Changes].
type Changes struct {
	Resources map[resource.URN]Resource
	// Rest has the snippets, extensions and features, or is nil if those are as before.
	Rest *records.Snapshot
}

// Changes reports what the entries have touched. The first call reports everything.
func (j *Journal) Changes() Changes {
	j.settle()
	changes := Changes{Resources: make(map[resource.URN]Resource, len(j.dirty))}
	pending := map[resource.URN][]records.Operation{}
	for _, operation := range slices.Concat(slices.DeleteFunc(j.openOperations(), harmless), j.inherited) {
		pending[operation.Resource.URN] = append(pending[operation.Resource.URN], operation)
	}
	for urn := range j.dirty {
		changed := Resource{States: j.States(urn), Pending: pending[urn]}
		for _, s := range j.byURN[urn] {
			if s.storedAt != "" && s.storedAt != urn && !slices.Contains(changed.MovedFrom, s.storedAt) {
				changed.MovedFrom = append(changed.MovedFrom, s.storedAt)
			}
			s.storedAt = urn
		}
		changes.Resources[urn] = changed
	}
	clear(j.dirty)
	if j.restChanged || j.aliased && len(j.rest.Snippets) > 0 {
		rest := j.rest
		rest.Snippets = j.snippets()
		changes.Rest, j.restChanged = &rest, false
	}
	return changes
}

// harmless reports whether an operation changes nothing in any cloud. If it is cut short there is
// nothing to look for, so it is not worth a write.
func harmless(operation records.Operation) bool {
	return operation.Type == apitype.OperationTypeReading || !operation.Resource.Manages()
}

// States lists the states that a URN now has: the live one first, then those that await deletion.
func (j *Journal) States(urn resource.URN) []*records.State {
	j.settle()
	slots := j.byURN[urn]
	slices.SortFunc(slots, func(a, b *slot) int {
		return cmp.Or(trueFirst(!a.shown.Delete, !b.shown.Delete), trueFirst(a.made, b.made), a.rank-b.rank)
	})
	var states []*records.State
	for _, s := range slots {
		states = append(states, s.shown)
	}
	return states
}

// Listed is one state of the snapshot.
type Listed struct {
	*records.State
	// Registered is set if a step of this update produced the state, as it does for each one that it keeps.
	Registered bool
}

// All lists the snapshot's states in the engine's order.
func (j *Journal) All() []Listed {
	j.settle()
	var all []Listed
	for _, s := range j.present() {
		all = append(all, Listed{State: s.shown, Registered: s.registered})
	}
	return all
}

// Current is the URN under which the snapshot has a state that the engine calls urn.
func (j *Journal) Current(urn resource.URN) resource.URN {
	j.settle()
	return cmp.Or(j.renames[urn], urn)
}

// settle brings each slot's shown state up to date. Only an alias or a refresh's drop reaches beyond
// the slots that entries have touched.
func (j *Journal) settle() {
	if len(j.touched) == 0 {
		return
	}
	for _, s := range j.touched {
		j.show(s, s.state)
	}
	j.touched = nil
	if !j.prunes && !j.aliased {
		return
	}
	slots := j.present()
	states := make([]*records.State, len(slots))
	for i, s := range slots {
		states[i] = s.state
	}
	if j.prunes {
		pruneReferences(states)
	}
	if j.aliased {
		j.renames = applyAliases(states)
	}
	for i, s := range slots {
		if states[i] != s.shown && !sameReferences(states[i], s.shown) {
			j.show(s, states[i])
		}
	}
}

func (j *Journal) show(s *slot, state *records.State) {
	if s.shown != nil {
		urn := s.shown.URN
		j.dirty[urn] = true
		j.byURN[urn] = slices.DeleteFunc(j.byURN[urn], func(other *slot) bool { return other == s })
	}
	if s.shown = state; state != nil {
		j.dirty[state.URN] = true
		j.byURN[state.URN] = append(j.byURN[state.URN], s)
	}
}

func (j *Journal) snippets() []records.Snippet {
	var snippets []records.Snippet
	for _, snippet := range j.rest.Snippets {
		snippets = append(snippets, snippet.Renamed(j.renames))
	}
	return snippets
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}
