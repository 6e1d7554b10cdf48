package claims

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/records"
)

// A rename, which in Pulumi comes from an alias or from `state rename`, moves a resource's states to another key. No
// store can write two keys at once, so it takes three writes. The first, the redirect, points the old record at the new
// URN. The second writes the new record, which has the same ID for the rename, and from then on [records.Assemble] treats the two as one
// resource. The third removes the old record, once nothing refers to it.

// redirects returns the first write of each rename that is ready, which sets MovedTo in the old record. It also forgets
// the renames that are no longer staged.
func (c *commit) redirects() []write {
	var wave []write
	for _, from := range sorted(c.renames) {
		to := c.renames[from]
		_, staged := c.staged[from]
		if _, unwritten := c.staged[to]; !staged || !unwritten || c.staged[to] == nil {
			delete(c.renames, from)
		} else if c.needsRedirect(from) && c.canProceed(from) && c.unannounced(from).isEmpty() && c.hasWonNewKey(to) {
			pointing := *c.Stored(from)
			pointing.MovedTo, pointing.MoveID = c.staged[to].URN, moveID(&pointing)
			wave = append(wave, write{key: from, record: &pointing})
		}
	}
	return wave
}

// hasWonNewKey reports whether the new record of a rename is this run's to write. Until then the old one is not pointed at it,
// so that a rename which is refused leaves nothing for the next run to tidy.
func (c *commit) hasWonNewKey(to string) bool {
	return c.canProceed(to) && c.unannounced(to).isEmpty()
}

// moveID returns the ID for a rename away from a stored record. It is not random, so that the new record can have it even if the redirect is
// still on its way. No other resource that has had that URN has had the same revision.
func moveID(old *records.Record) string { return cmp.Or(old.MoveID, old.Revision, old.WriteID) }

// withMovesIn returns the record of a write, with the IDs of the renames that have brought its states. A write that only prepares the
// staged change has not brought any.
func (l *Ledger) withMovesIn(w write) *records.Record {
	if w.record == nil || w.record.Kind != records.KindResource {
		return w.record
	}
	next := *w.record
	if next.MovesIn = nil; len(next.States) == 0 {
		return &next
	}
	if old := l.Stored(w.key); old != nil {
		next.MovesIn = old.MovesIn
	}
	for from, to := range l.renames {
		if w.final && to == w.key && l.Stored(from) != nil {
			next.MovesIn = lists.Union(next.MovesIn, []string{moveID(l.Stored(from))})
		}
	}
	return &next
}

// checkNewKeyIsVacant refuses to rename a resource to a key that still has the old record of an earlier rename. The resource would be in two
// records until its own old one had gone, since neither would point at the other. An update first removes such records, unless another run has them.
func (c *commit) checkNewKeyIsVacant(key string) error {
	if !c.fromUpdate || !c.isOldRecord(key) || c.isResult(key) {
		return nil
	}
	for _, renames := range []map[string]string{c.renames, c.plannedRenames} {
		if slices.Contains(slices.Collect(maps.Values(renames)), key) {
			return c.conflict(key, c.stored[key].raw, "an earlier rename away from it has not been finished")
		}
	}
	return nil
}

// HasRedirects reports whether a stored record points at another, as the old record of a rename does until it is removed.
func (l *Ledger) HasRedirects() bool { return len(l.newKeys) > 0 }

// noteRedirect brings the ledger's list of redirects up to date, for a key that now has the record raw.
func (l *Ledger) noteRedirect(key string, raw *records.Record) {
	if to, wasRedirected := l.newKeys[key]; wasRedirected {
		l.redirectCount[to]--
		delete(l.newKeys, key)
	}
	if movedTo(raw) != "" && len(raw.States) > 0 {
		l.newKeys[key] = l.stack.Key(records.KindResource, string(raw.MovedTo))
		l.redirectCount[l.newKeys[key]]++
	}
}

// isOldRecord reports whether a key's record has been left behind by a rename, so that readers ignore its states.
func (l *Ledger) isOldRecord(key string) bool {
	return l.Stored(key).HasMovedTo(l.Stored(l.newKeys[key]))
}

// keysHiddenBy returns, in no order, the keys of the old records that renames to a key have left behind.
func (l *Ledger) keysHiddenBy(key string) (hidden []string) {
	if l.redirectCount[key] == 0 {
		return nil
	}
	for from, to := range l.newKeys {
		if to == key && l.isOldRecord(from) {
			hidden = append(hidden, from)
		}
	}
	return hidden
}

// hidesOldRecord reports whether a key's record is the new one of a rename whose old record is still stored. It must keep a state until that
// has gone, or the old record's states would count again.
func (l *Ledger) hidesOldRecord(key string) bool { return len(l.keysHiddenBy(key)) > 0 }

// hidesStagedStates reports whether a key's record hides an old one that is to have states again. The old one has to be written first, since this
// key may be about to get a different resource.
func (l *Ledger) hidesStagedStates(key string) bool {
	return slices.ContainsFunc(l.keysHiddenBy(key), func(from string) bool { return !l.losesAllStates(from) && l.staged[from].MovedTo == "" })
}

// stageOldRecords stages the removal of each old record that has been left behind by a rename, if the new one is about to go.
func (l *Ledger) stageOldRecords() {
	// Each pass gets one step further back in a chain of renames.
	for before := -1; before != len(l.staged); {
		before = len(l.staged)
		for from, to := range l.newKeys {
			if _, isStaged := l.staged[from]; !isStaged && l.isOldRecord(from) && len(statesOf(l.Next(to))) == 0 {
				l.staged[from] = nil
			}
		}
	}
}

// IsInRename reports whether a key is the old or the new one of a staged rename. The new one can have the same states already, if an earlier
// rename away from it was cut short. Its write still counts, since the old record is removed on the strength of it.
func (l *Ledger) IsInRename(key string) bool {
	_, isOld := l.renames[key]
	for _, to := range l.renames {
		if to == key {
			return true
		}
	}
	return isOld
}

// needsRedirect reports whether the old record of a rename has yet to be pointed at the new one. It need not be if the
// old key keeps a state, or the new key has one already.
func (l *Ledger) needsRedirect(from string) bool {
	to := l.renames[from]
	return l.losesAllStates(from) && len(statesOf(l.Stored(from))) > 0 && l.staged[to] != nil && l.Stored(from).MovedTo != l.staged[to].URN &&
		len(statesOf(l.Stored(to))) == 0
}

// losesAllStates reports whether a key's staged record has no state. It may still have a pending operation.
func (l *Ledger) losesAllStates(key string) bool { return len(statesOf(l.staged[key])) == 0 }

// awaitsRename reports whether a key must wait for the other half of a rename. The new key waits until the old record
// has its redirect. If the old record cannot be written, only a provider's result goes ahead. The old key waits until
// the new one is written.
func (c *commit) awaitsRename(key string) bool {
	for from, to := range c.renames {
		stranded := !c.canProceed(from) && !c.hasOwnRedirect(from, to) && !c.isResult(to)
		if to == key && (c.needsRedirect(from) || stranded) {
			return true
		}
	}
	seen := map[string]bool{}
	for at := c.renames[key]; at != "" && !seen[at]; at = c.renames[at] {
		seen[at] = true
	}
	// Keys that swap their states do not wait, or each would wait for the other for ever.
	return len(seen) > 0 && !seen[key]
}

// hasOwnRedirect reports whether a record that this run has claimed points at the key to. An earlier run's redirect does not count until then,
// since a third run may have changed it.
func (l *Ledger) hasOwnRedirect(from, to string) bool {
	return l.newKeys[from] == to && l.claimedByUs(l.stored[from].raw)
}

// stopOthersRename comes before a write over the old record of a rename that another run has left unfinished. That run may only have been
// paused, and its write of the new record would then give the resource two. So the new record is rewritten first, and that write cannot land.
func (c *commit) stopOthersRename(ctx context.Context, key string) error {
	raw := c.stored[key].raw
	if movedTo(raw) == "" || c.claimedByUs(raw) || c.isOldRecord(key) {
		return nil
	}
	to := c.stack.Key(records.KindResource, string(raw.MovedTo))
	now, err := c.getAll(ctx, []string{to})
	if err != nil || c.claimedByUs(now[to].raw) {
		return err
	}
	if len(statesOf(now[to].raw)) == 0 {
		if blocker, err := c.clearClaimIfDead(ctx, to, now); blocker == nil {
			return err
		}
	} else if !raw.HasMovedTo(now[to].raw) {
		// A different resource has got the new URN.
		return nil
	}
	return c.conflict(key, now[to].raw, "the other run is changing it")
}

// needsAfterRename returns the references that key's resource will need under its new URN. There are none unless it is
// being renamed.
func (l *Ledger) needsAfterRename(key string) references {
	needed := operationNeeds(l.lease.ID(), l.Next(l.plannedRenames[key]))
	if to, moving := l.renames[key]; moving && l.losesAllStates(key) {
		needed.add(orderingNeeds(l.staged[to]).list()...)
	}
	return needed.without(provides(l.Stored(key)))
}

// unlistedNextURN returns the URN under which this run is about to call a provider for a key's marked resource, unless the key's record lists
// it already. That goes for a create too, since the new object may get the ID of an old one that is gone.
func (l *Ledger) unlistedNextURN(key string) resource.URN {
	old, successor := l.Stored(key), l.Next(l.plannedRenames[key])
	if len(operationsBy(l.lease.ID(), successor)) == 0 || len(statesOf(old)) == 0 || slices.Contains(old.Ownership.Formerly, successor.URN) {
		return ""
	}
	// The old record may not know of any markers yet, as after an import or an adoption.
	if old.Ownership.By != records.ByMarker && successor.Ownership.By != records.ByMarker {
		return ""
	}
	return successor.URN
}

// withPendingRenames returns a copy of next that also lists each URN of old.Formerly under which this run has a pending
// operation. That provider call may be putting the URN in the object's marker, so the old record must keep listing it
// when it is rewritten for another reason.
func (l *Ledger) withPendingRenames(next, old *records.Ownership) *records.Ownership {
	kept := *next
	for _, urn := range old.Formerly {
		if len(operationsBy(l.lease.ID(), l.stored[l.stack.Key(records.KindResource, string(urn))].raw)) > 0 {
			kept.Formerly = lists.AppendNew(slices.Clip(kept.Formerly), urn)
		}
	}
	return &kept
}

// noteFormerNames remembers the URNs that other runs have added to a record's Ownership.Formerly between old and now. The object's marker may have
// one of them, which this run's states cannot show. If another run has changed the states, that goes for all the URNs that it has left in the list.
func (l *Ledger) noteFormerNames(key string, old, now *records.Record) {
	if now == nil || now.Ownership == nil || old == nil || old.Ownership == nil {
		return
	}
	for _, urn := range now.Ownership.Formerly {
		if !slices.Contains(old.Ownership.Formerly, urn) {
			l.addedFormerNames[key] = append(l.addedFormerNames[key], urn)
			l.saveAgainInRunLog(now)
		}
	}
	if len(now.Ownership.Formerly) > 0 && l.haveStatesChanged(old, now) {
		l.addedFormerNames[key] = lists.AppendNew(l.addedFormerNames[key], now.Ownership.Formerly...)
	}
	l.keepFormerNames(key)
}

// haveStatesChanged reports whether two versions of a record differ in their states, if only in what a refresh has seen.
func (l *Ledger) haveStatesChanged(old, now *records.Record) bool {
	return !slices.EqualFunc(old.States, now.States, func(was, is *records.State) bool { return l.sameState(was, is, func(*records.State) {}) })
}

// keepFormerNames adds the URNs that [Ledger.noteFormerNames] has found at a key to its staged record, and to the one that it is renamed to.
func (l *Ledger) keepFormerNames(key string) {
	keys := []string{key}
	if to, isRenamed := l.renames[key]; isRenamed {
		keys, l.addedFormerNames[to] = append(keys, to), lists.AppendNew(l.addedFormerNames[to], l.addedFormerNames[key]...)
	}
	for _, key := range keys {
		if next := l.staged[key]; next != nil {
			l.staged[key] = l.withFormerNames(key, next)
		}
	}
}

// withFormerNames returns a record that also lists the URNs which [Ledger.noteFormerNames] has found at its key.
func (l *Ledger) withFormerNames(key string, record *records.Record) *records.Record {
	if len(l.addedFormerNames[key]) == 0 || len(statesOf(record)) == 0 {
		return record
	}
	kept, ownership := *record, *record.Ownership
	ownership.Formerly = lists.AppendNew(slices.Clone(ownership.Formerly), l.addedFormerNames[key]...)
	ownership.Formerly = slices.DeleteFunc(ownership.Formerly, func(urn resource.URN) bool { return urn == record.URN })
	kept.Ownership = &ownership
	return &kept
}
