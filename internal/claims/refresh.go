package claims

import (
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// isRefreshOnly reports whether a key's staged change has only what a refresh has seen: new values, an object that is
// gone, or the removal of references to such an object. Such a change can be dropped if another run is in the way,
// since any later refresh sees the same again.
func (l *Ledger) isRefreshOnly(key string) bool {
	old := l.Stored(key)
	next, staged := l.staged[key]
	if !l.fromUpdate || !staged || old == nil || old.Kind != records.KindResource || l.removals[key] ||
		len(operationsBy(l.lease.ID(), old)) > 0 || l.hasBegunOperation(next) || l.IsInRename(key) {
		return false
	}
	// A refresh never drops a state that awaits its replacement. A delete step does, with no operation to show for it.
	awaitsReplacement := func(state *records.State) bool { return state.PendingReplacement }
	if slices.ContainsFunc(old.States, awaitsReplacement) && !slices.ContainsFunc(statesOf(next), awaitsReplacement) {
		return false
	}
	if next == nil {
		return true
	}
	for _, state := range next.States {
		if !slices.ContainsFunc(old.States, func(was *records.State) bool { return l.onlyRefreshed(was, state) }) {
			return false
		}
	}
	return true
}

// hasBegunOperation reports whether a staged record has an operation that this ledger's caller has begun. A run that is
// refused a lease gets a new ID in the middle of a commit, so the operation may have an earlier one.
func (l *Ledger) hasBegunOperation(next *records.Record) bool {
	return slices.ContainsFunc(pendingOf(next), func(operation records.Operation) bool {
		return operation.Run == l.lease.ID() || slices.Contains(l.formerIDs, operation.Run)
	})
}

// onlyRefreshed reports whether a refresh alone could have turned the state was into is. It may change a custom
// resource's ID, inputs, outputs and errors, and may drop references to objects that are gone.
func (l *Ledger) onlyRefreshed(was, is *records.State) bool {
	if !is.Custom || is.IsProvider() {
		// In a component or a provider, a refresh changes nothing but references.
		if !l.sameState(was, is, func(*records.State) {}) {
			return false
		}
	} else if !l.sameState(was, is, func(s *records.State) { s.ID, s.Inputs, s.Outputs, s.InitErrors = "", nil, nil, nil }) {
		return false
	}
	needsOf := func(state *records.State) references { return references{}.add(state.Needs()...) }
	added, dropped := needsOf(is).without(needsOf(was)), needsOf(was).without(needsOf(is))
	if len(added) > 0 || len(dropped.without(l.goneTargets)) > 0 {
		return false
	}
	// A program can change an option and need the same resources as before, as when it adds the parent to dependsOn.
	return maps.Equal(l.optionsWithoutGone(was), l.optionsWithoutGone(is))
}

// stepsBuildOn reports whether the run's steps depend on a refresh that has turned the record old into next. They do if it has found an object gone,
// or has found other inputs, which may be just those that the program asks for. Such a refresh waits to learn whether a run that has reserved the
// record is alive. One that has only seen new outputs does not.
func (l *Ledger) stepsBuildOn(old, next *records.Record) bool {
	if next == nil || len(needs(next)) != len(needs(old)) {
		return true
	}
	return !slices.EqualFunc(statesOf(old), next.States, func(was, is *records.State) bool {
		return l.sameState(was, is, func(s *records.State) { s.Outputs, s.InitErrors = nil, nil })
	})
}

// use is a reference, and the option or the property that has it.
type use struct {
	by     string
	target records.Reference
}

// optionsWithoutGone returns what a state's options and properties refer to, apart from the resources that a refresh has found gone.
func (l *Ledger) optionsWithoutGone(state *records.State) map[use]bool {
	options := map[use]bool{}
	add := func(option string, urns ...resource.URN) {
		for _, urn := range urns {
			if target := records.Reference(urn); urn != "" && !l.goneTargets[target] {
				options[use{option, target}] = true
			}
		}
	}
	add("dependsOn", state.Dependencies...)
	add("deletedWith", state.DeletedWith)
	add("replaceWith", state.ReplaceWith...)
	for property, urns := range state.PropertyDependencies {
		add("."+string(property), urns...)
	}
	return options
}

// keepReferencesToKeptRecords drops the changes of a refresh that remove references to a gone object, if that object's
// record is to stay after all because its removal gave way to another run.
func (c *commit) keepReferencesToKeptRecords() {
	if len(c.goneTargets) == 0 {
		return
	}
	for _, key := range sorted(c.staged) {
		if c.staged[key] == nil {
			continue
		}
		for reference := range needs(c.Stored(key)).without(needs(c.staged[key])) {
			target := c.keyOf(reference, func(key string) bool { return c.Stored(key) != nil })
			if c.goneTargets[reference] && provides(c.Next(target))[reference] && c.isRefreshOnly(key) {
				c.giveWay(key)
			}
		}
	}
}

// noteReturn is for a key at which the run has just written raw. A resource that had gone may be back, and a change that drops a reference
// to it is then the program's, and not a refresh's.
func (l *Ledger) noteReturn(key string, raw *records.Record) {
	if len(l.goneTargets) > 0 && len(statesOf(l.Stored(key))) == 0 {
		for reference := range provides(raw) {
			delete(l.goneTargets, reference)
		}
	}
}

// giveWay drops a staged change that only a refresh made.
func (l *Ledger) giveWay(key string) {
	l.log.Debug("gave way: what a refresh saw is not written", "record", key)
	if record := l.Stored(key); record != nil && l.staged[key] == nil {
		l.keptGone[record.URN.Type()] = key
	}
	delete(l.staged, key)
}

// refuseCreatesBesideKeptRecords refuses the create of a new resource if the removal of a gone one of its type has given way. The engine
// has forgotten that resource, so the new one may be the same under an alias, which the journal does not show.
func (c *commit) refuseCreatesBesideKeptRecords() {
	if len(c.keptGone) == 0 {
		return
	}
	for _, key := range sorted(c.staged) {
		next := c.staged[key]
		if !c.canProceed(key) || len(statesOf(next)) > 0 || len(newOperations(c.lease.ID(), c.Stored(key), next)) == 0 {
			continue
		}
		if kept := c.keptGone[next.URN.Type()]; kept != "" && kept != key {
			c.giveUp(key, c.conflict(key, nil, "the refresh found "+c.Subject(kept)+" gone while another run was changing it"))
		}
	}
}
