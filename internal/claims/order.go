package claims

import (
	"maps"
	"slices"

	"github.com/plunge-iac/plunge/records"
)

// nextWave picks staged changes that may land in any order, or not at all, and leave the stored
// records whole.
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

// finishedSteps is the part of the next wave that ends operations of this run's.
func (c *commit) finishedSteps() []write {
	if len(c.renames) > 0 {
		return nil
	}
	keys := slices.DeleteFunc(sorted(c.staged), func(key string) bool { return len(operationsBy(c.lease.ID(), c.Stored(key))) == 0 })
	return c.finalWrites(c.safeKeys(c.announcedKeys(keys)))
}

func (c *commit) announcedKeys(staged []string) []string {
	return slices.DeleteFunc(staged, func(key string) bool {
		return !c.canProceed(key) || c.awaitsRename(key) || !c.unannounced(key).isEmpty()
	})
}

func (c *commit) safeKeys(keys []string) []string {
	if len(keys) == 0 {
		return nil
	}
	// What a staged change is to need is not withdrawn ahead of it.
	wanted := references{}
	for _, record := range c.staged {
		maps.Copy(wanted, needs(record))
	}
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		added := needs(c.staged[key]).without(needs(c.Stored(key)))
		return !c.allTargetsStored(added) || c.mayCloseCycle(key, added) || c.withdrawsNeededTarget(key, wanted) || c.awaitsResources(key)
	})
}

func (c *commit) finalWrites(keys []string) []write {
	wave := make([]write, len(keys))
	for i, key := range keys {
		wave[i] = write{key: key, record: c.staged[key], final: true}
	}
	return wave
}

// lastResort picks a write when none is safe by the look of whole records, though it may be by states:
// during a replacement the records can form a cycle.
func (c *commit) breakDeadlock(keys []string) []string {
	keys = slices.DeleteFunc(keys, c.awaitsResources)
	for _, key := range keys {
		if !c.withdrawsNeededTarget(key, nil) && c.staysValidWith(key) {
			return []string{key}
		}
	}
	// A provider's result goes in regardless. So does all else when the stack is being put in or taken out as it stands.
	for _, key := range keys {
		if c.isResult(key) || c.lease.Exclusive() && len(c.problems) == 0 {
			return []string{key}
		}
	}
	return nil
}

// leavesWhole reports whether the stored records would assemble with one key's change.
func (l *Ledger) staysValidWith(key string) bool {
	var all []*records.Record
	for at, s := range l.stored {
		if at != key && s.visible != nil {
			all = append(all, s.visible)
		}
	}
	if l.staged[key] != nil {
		all = append(all, l.staged[key])
	}
	_, err := records.Assemble(l.stack, all)
	return err == nil
}

// awaitsResources holds an output back until the root is stored, and an extension's removal until the
// resources that may use it have gone.
func (c *commit) awaitsResources(key string) bool {
	next, old := c.staged[key], c.Stored(key)
	if next != nil {
		return next.Kind == records.KindOutput && c.targetCount[records.Reference(c.stack.RootURN())] == 0
	}
	return old != nil && old.Kind == records.KindExtension && slices.ContainsFunc(sorted(c.staged), func(other string) bool {
		return len(statesOf(c.Stored(other))) > 0
	})
}

// withdrawsNeeded reports whether a key's change takes away something that a stored record needs,
// or that is in wanted.
func (l *Ledger) withdrawsNeededTarget(key string, wanted references) bool {
	for reference := range provides(l.Stored(key)).without(provides(l.staged[key])) {
		if l.referrerCount[reference] > 0 || wanted[reference] {
			return true
		}
	}
	return false
}

// mayCloseCycle reports whether the added references lead back to key through what is stored or
// staged. Then the write that drops a link of that ring has to land first.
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
