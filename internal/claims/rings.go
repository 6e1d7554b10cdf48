package claims

import (
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// A replaced object that awaits deletion can depend on a resource which now depends on its replacement. The two records then refer to each other in
// a ring, although their states form no cycle. This file is about renaming both at once, as an alias does to a parent and its children. Neither new
// record could be written first, and neither old one removed first.

// stageWayIntoRing is for a commit that can write nothing more. It stages the record that [commit.wayIntoRing] finds, and reports whether there is one.
func (c *commit) stageWayIntoRing() bool {
	key, interim := c.wayIntoRing()
	if interim != nil {
		c.postponed[key], c.staged[key] = c.staged[key], interim
	}
	return interim != nil
}

// wayIntoRing looks for the new record of a rename that waits for another such record. It returns a copy with that one's old URN in the states
// that await deletion, since readers take the two URNs for one. It returns nil if there is none.
func (c *commit) wayIntoRing() (key string, interim *records.Record) {
	oldURNs := map[resource.URN]resource.URN{}
	for from, to := range c.renames {
		if len(statesOf(c.Stored(from))) > 0 && len(statesOf(c.Stored(to))) == 0 && c.staged[to] != nil {
			oldURNs[c.staged[to].URN] = c.Stored(from).URN
		}
	}
	for _, urn := range slices.Sorted(maps.Keys(oldURNs)) {
		key := c.stack.Key(records.KindResource, string(urn))
		if !c.canProceed(key) || c.postponed[key] != nil {
			continue
		}
		others := maps.Clone(oldURNs)
		delete(others, urn)
		if interim := withOldStatesRenamed(c.staged[key], others); interim != c.staged[key] {
			return key, interim
		}
	}
	return "", nil
}

// withOldStatesRenamed maps the references of a record's states that await deletion. It returns the record itself if none changes.
func withOldStatesRenamed(record *records.Record, names map[resource.URN]resource.URN) *records.Record {
	renamed := *record
	renamed.States = slices.Clone(record.States)
	for i, state := range record.States {
		if state.Delete {
			renamed.States[i] = state.Renamed(names)
		}
	}
	if slices.Equal(renamed.States, record.States) {
		return record
	}
	return &renamed
}

// stagePostponed stages each record that [commit.stageWayIntoRing] has put aside, once its interim one is stored or the commit is over.
func (c *commit) stagePostponed(isOver bool) {
	for key, record := range c.postponed {
		if _, isUnwritten := c.staged[key]; isOver || !isUnwritten {
			c.staged[key] = c.withFormerNames(key, record)
			delete(c.postponed, key)
		}
	}
}

// isInRingOfOldRecords reports whether a key has the old record of a rename, and only such records refer to it, which are among those ready to
// be removed. Readers ignore their states, so any of them can go first.
func (l *Ledger) isInRingOfOldRecords(key string, ready []string) bool {
	isGoing := func(at string) bool {
		return l.isOldRecord(at) && l.losesAllStates(at) && slices.Contains(ready, at)
	}
	if !isGoing(key) || l.hidesOldRecord(key) {
		return false
	}
	provided := provides(l.Stored(key))
	for at := range l.stored {
		if needs(l.Stored(at)).overlaps(provided) && !isGoing(at) {
			return false
		}
	}
	return true
}
