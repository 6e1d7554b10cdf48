package claims

import (
	"maps"
	"slices"

	"github.com/plunge-iac/plunge/records"
)

// This file decides the order of writes, so that the stored records are whole after each one. Nothing here makes a
// request to the store.

// nextWave picks the next writes: a set that leaves the stored records whole, whichever of them land and in whatever
// order. It returns none when nothing more can be written. It makes no request.
func (c *commit) nextWave() []write {
	if redirects := c.redirects(); len(redirects) > 0 {
		return redirects
	}
	keys := c.announcedKeys(sorted(c.staged))
	safe := c.safeKeys(keys)
	if len(safe) == 0 {
		safe = c.breakDeadlock(keys)
	}
	return c.finalWrites(safe)
}

// finishedSteps returns the safe writes to records that have a pending operation of this run's, which are the results
// of its steps. It returns none during a rename, whose redirects must come first.
func (c *commit) finishedSteps() []write {
	if len(c.renames) > 0 {
		return nil
	}
	keys := slices.DeleteFunc(sorted(c.staged), func(key string) bool { return len(operationsBy(c.lease.ID(), c.Stored(key))) == 0 })
	return c.finalWrites(c.safeKeys(c.announcedKeys(keys)))
}

// announcedKeys filters staged keys, in place, down to those that have passed their checks, have not been given up on,
// and do not wait for the other half of a rename.
func (c *commit) announcedKeys(staged []string) []string {
	return slices.DeleteFunc(staged, func(key string) bool {
		return !c.canProceed(key) || c.awaitsRename(key) || !c.unannounced(key).isEmpty()
	})
}

// safeKeys returns the keys whose changes keep the records whole: the targets of their new references are stored, they
// close no cycle, and they withdraw nothing that is still needed.
func (c *commit) safeKeys(keys []string) []string {
	if len(keys) == 0 {
		return nil
	}
	// A target must also stay if a staged record needs it.
	wanted := references{}
	for _, record := range c.staged {
		maps.Copy(wanted, needs(record))
	}
	outOfOrder := c.keysThatWouldStrandAState()
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		added := needs(c.staged[key]).without(needs(c.Stored(key)))
		return outOfOrder[key] || !c.allTargetsStored(added) || c.mayCloseCycle(key, added) || c.withdrawsNeededTarget(key, wanted) || c.awaitsResources(key)
	})
}

// keysThatWouldStrandAState returns the staged keys whose write, if it came now, would leave a state that awaits its replacement without its
// provider until another staged key is written. Such records are whole, but Pulumi cannot delete that state. The engine orders an update's own steps.
func (l *Ledger) keysThatWouldStrandAState() map[string]bool {
	keys := map[string]bool{}
	if l.fromUpdate {
		return keys
	}
	exists := func(key string) bool { return l.Stored(key) != nil || l.staged[key] != nil }
	for key, next := range l.staged {
		for reference := range providersOfDeletedFirst(next) {
			keys[key] = keys[key] || l.targetCount[reference] == 0 && provides(l.staged[l.keyOf(reference, exists)])[reference]
		}
		for reference := range providersOfDeletedFirst(l.Stored(key)).without(providersOfDeletedFirst(next)) {
			provider := l.keyOf(reference, exists)
			keys[provider] = keys[provider] || l.targetCount[reference] > 0 && !provides(l.Next(provider))[reference]
		}
	}
	return keys
}

// finalWrites returns the writes of those keys' staged changes.
func (c *commit) finalWrites(keys []string) []write {
	wave := make([]write, len(keys))
	for i, key := range keys {
		wave[i] = write{key: key, record: c.staged[key], final: true}
	}
	return wave
}

// breakDeadlock picks at most one key to write when [commit.safeKeys] finds none. That looks at whole records, and
// during a replacement two records can refer to each other although their states form no cycle. So this tries each
// change on the states themselves, which is slower.
func (c *commit) breakDeadlock(keys []string) []string {
	keys = slices.DeleteFunc(keys, c.awaitsResources)
	// After a failure, a key may be waiting only because another could not be written.
	if len(c.problems) > 0 {
		outOfOrder := c.keysThatWouldStrandAState()
		keys = slices.DeleteFunc(keys, func(key string) bool { return outOfOrder[key] })
	}
	for _, key := range keys {
		if (!c.withdrawsNeededTarget(key, nil) || c.isInRingOfOldRecords(key, keys)) && c.staysValidWith(key) {
			return []string{key}
		}
	}
	if _, interim := c.wayIntoRing(); interim != nil {
		return nil
	}
	// A provider's result is written even if that leaves the records broken. So is any change of a command that has the
	// stack to itself, such as an import, which must store a state just as it is given.
	for _, key := range keys {
		if c.isResult(key) || c.lease.Exclusive() && len(c.problems) == 0 {
			return []string{key}
		}
	}
	return nil
}

// staysValidWith reports whether the stored records would be whole with one key's staged change.
func (l *Ledger) staysValidWith(key string) bool {
	var all []*records.Record
	for at, s := range l.stored {
		if at != key && s.visible != nil {
			all = append(all, s.visible)
		}
	}
	if l.staged[key] != nil {
		all = append(all, l.withMovesIn(write{key: key, record: l.staged[key], final: true}))
	}
	_, err := records.Assemble(l.stack, all)
	return err == nil
}

// awaitsResources reports whether a record that is not a resource's must wait for those that are. A new stack output waits
// until the root is stored. The removal of one of the Pulumi deployment's extensions waits for the staged changes to
// stored resources, which may use it.
func (c *commit) awaitsResources(key string) bool {
	next, old := c.staged[key], c.Stored(key)
	if next != nil {
		return old == nil && next.Kind == records.KindOutput && c.targetCount[records.Reference(c.stack.RootURN())] == 0
	}
	return old != nil && old.Kind == records.KindExtension && slices.ContainsFunc(sorted(c.staged), func(other string) bool {
		return len(statesOf(c.Stored(other))) > 0
	})
}

// withdrawsNeededTarget reports whether a key's change withdraws a reference that a stored record needs, or that is in
// wanted. A redirect counts as such a reference.
func (l *Ledger) withdrawsNeededTarget(key string, wanted references) bool {
	for reference := range provides(l.Stored(key)).without(provides(l.staged[key])) {
		if l.referrerCount[reference] > 0 || wanted[reference] {
			return true
		}
	}
	return l.losesAllStates(key) && l.hidesOldRecord(key) || !l.fromUpdate && l.hidesStagedStates(key)
}

// mayCloseCycle reports whether the added references lead back to key through stored or staged records. If so, the
// write that removes a link of that cycle has to land first.
func (l *Ledger) mayCloseCycle(key string, added references) bool {
	edges := func(at string) references { return needs(l.Stored(at)).add(needs(l.staged[at]).list()...) }
	names := []string{key}
	for from, to := range l.renames {
		if to == key {
			names = append(names, from)
		}
	}
	return len(added) > 0 && slices.ContainsFunc(names, func(name string) bool {
		old := l.Stored(name)
		return old != nil && l.referrerCount[records.Reference(old.URN)] > 0 && l.leadsTo(name, added, edges)
	})
}
