package claims

import (
	"slices"

	"github.com/plunge-iac/plunge/records"
)

// yields reports whether a key's staged change says only what a refresh has seen: other values, an
// object that is gone, or the references to one. Any later refresh sees the same again.
func (l *Ledger) isRefreshOnly(key string) bool {
	old := l.Stored(key)
	next, staged := l.staged[key]
	_, moving := l.renames[key]
	if !l.fromUpdate || !staged || old == nil || old.Kind != records.KindResource || moving || l.removals[key] ||
		len(operationsBy(l.lease.ID(), old))+len(operationsBy(l.lease.ID(), next)) > 0 {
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

func (l *Ledger) onlyRefreshed(was, is *records.State) bool {
	if !is.Custom || is.IsProvider() {
		// A refresh changes nothing of these but their references.
		if !l.sameState(was, is, func(*records.State) {}) {
			return false
		}
	} else if !l.sameState(was, is, func(s *records.State) { s.ID, s.Inputs, s.Outputs, s.InitErrors = "", nil, nil, nil }) {
		return false
	}
	before, after := references{}.add(was.Needs()...), references{}.add(is.Needs()...)
	return len(references{}.add(is.Needs()...).without(before)) == 0 && len(before.without(after).without(l.goneTargets)) == 0
}

// unstageOrphanedPrunes keeps the references to a resource whose record a refresh has had to leave.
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

// giveWay drops a staged change that only a refresh made.
func (l *Ledger) giveWay(key string) {
	l.log.Debug("gave way: what a refresh saw is not written", "record", key)
	delete(l.staged, key)
}
