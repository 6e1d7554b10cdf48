package journal

import (
	"cmp"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// Resource is all that the journal holds for one URN. It is empty if the resource has been removed, or has another URN now.
type Resource struct {
	// States has the live state first, if there is one, and then the replaced ones that await deletion.
	States []*records.State
	// Pending has the operations that have begun and have no result, including the creates of earlier updates.
	Pending []records.Operation
	// MovedFrom lists the other URNs that these states had when they were last reported, so that the caller can carry over
	// what it knows of a renamed resource. Each move is reported only once.
	MovedFrom []resource.URN
}

// Changes is what may differ since the last call of [Journal.Changes].
type Changes struct {
	// Resources has each URN that an entry has touched, even if its states are the same as before.
	Resources map[resource.URN]Resource
	// Extras is the snapshot without its resources and pending operations, for the sake of its snippets, extensions and
	// features. It is nil if those cannot have changed.
	Extras *records.Snapshot
}

// Changes reports what has been touched since the last call. The first call reports the whole snapshot.
func (j *Journal) Changes() Changes {
	j.normalize()
	changes := Changes{Resources: make(map[resource.URN]Resource, len(j.dirty))}
	pending := map[resource.URN][]records.Operation{}
	for _, operation := range slices.Concat(slices.DeleteFunc(j.openOperations(), harmless), j.inherited) {
		pending[operation.Resource.URN] = append(pending[operation.Resource.URN], operation)
	}
	for urn := range j.dirty {
		changed := Resource{States: j.States(urn), Pending: pending[urn]}
		for _, s := range j.byURN[urn] {
			if s.reportedAs != "" && s.reportedAs != urn && !slices.Contains(changed.MovedFrom, s.reportedAs) {
				changed.MovedFrom = append(changed.MovedFrom, s.reportedAs)
			}
			s.reportedAs = urn
		}
		changes.Resources[urn] = changed
	}
	clear(j.dirty)
	// Snippets refer to resources by URN, so an alias may change them too.
	if j.restChanged || j.aliased && len(j.rest.Snippets) > 0 {
		rest := j.rest
		rest.Snippets = j.snippets()
		changes.Extras, j.restChanged = &rest, false
	}
	return changes
}

// harmless reports whether an operation changes nothing in any cloud: it is a read, or is on something like a component or
// a provider. If it is cut short there is nothing to look for, so unlike Pulumi this journal does not report it as pending.
func harmless(operation records.Operation) bool {
	return operation.Type == apitype.OperationTypeReading || !operation.Resource.Manages()
}

// States lists the states that a URN now has: the live one first, then those that await deletion. For a URN that the engine
// gives, call [Journal.CurrentURN] first, since an alias may have renamed the resource.
func (j *Journal) States(urn resource.URN) []*records.State {
	j.normalize()
	slots := j.byURN[urn]
	slices.SortFunc(slots, func(a, b *slot) int {
		return cmp.Or(trueFirst(!a.normalized.Delete, !b.normalized.Delete), trueFirst(a.isResult, b.isResult), a.rank-b.rank)
	})
	var states []*records.State
	for _, s := range slots {
		states = append(states, s.normalized)
	}
	return states
}

// Listed is one state of the snapshot, and whether this update has reached it.
type Listed struct {
	*records.State
	// Registered is set if a step of this update, other than a refresh, produced the state. Even an unchanged resource has
	// such a step, so a state without it has either not been reached yet, or is no longer in the program.
	Registered bool
}

// All lists the snapshot's states in the engine's order.
func (j *Journal) All() []Listed {
	j.normalize()
	var all []Listed
	for _, s := range j.present() {
		all = append(all, Listed{State: s.normalized, Registered: s.registered})
	}
	return all
}

// CurrentURN returns the URN that a resource has after this update's aliases, which is urn itself if it has not been renamed.
// The engine goes on using the former URN in old states, such as the one that it deletes after a replacement.
func (j *Journal) CurrentURN(urn resource.URN) resource.URN {
	j.normalize()
	return cmp.Or(j.renames[urn], urn)
}

// normalize brings each slot's normalized state up to date, and must be called before any is read. It looks only at the
// touched slots, unless an alias or a refresh may have changed the references of others.
func (j *Journal) normalize() {
	if len(j.touched) == 0 {
		return
	}
	for _, s := range j.touched {
		j.setNormalized(s, s.state)
	}
	j.touched = nil
	if !j.mustPrune && !j.aliased {
		return
	}
	slots := j.present()
	states := make([]*records.State, len(slots))
	for i, s := range slots {
		states[i] = s.state
	}
	if j.mustPrune {
		pruneReferences(states)
	}
	if j.aliased {
		j.renames = applyAliases(states)
	}
	for i, s := range slots {
		if states[i] != s.normalized && !sameReferences(states[i], s.normalized) {
			j.setNormalized(s, states[i])
		}
	}
}

// setNormalized sets a slot's normalized state, files the slot under that state's URN, and marks the old and new URNs dirty.
func (j *Journal) setNormalized(s *slot, state *records.State) {
	if s.normalized != nil {
		urn := s.normalized.URN
		j.dirty[urn] = true
		j.byURN[urn] = slices.DeleteFunc(j.byURN[urn], func(other *slot) bool { return other == s })
	}
	if s.normalized = state; state != nil {
		j.dirty[state.URN] = true
		j.byURN[state.URN] = append(j.byURN[state.URN], s)
	}
}

// snippets returns the snapshot's snippets, with aliases applied to the URNs that they refer to.
func (j *Journal) snippets() []records.Snippet {
	var snippets []records.Snippet
	for _, snippet := range j.rest.Snippets {
		snippets = append(snippets, snippet.Renamed(j.renames))
	}
	return snippets
}

// trueFirst is a comparison that sorts true before false.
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
