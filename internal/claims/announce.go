package claims

import (
	"context"
	"slices"

	"github.com/plunge-iac/plunge/records"
)

// A change to references is announced in its record's claim, then checked against the records as they
// are by then, and only then made. Whoever adds a reference looks at its target, and whoever withdraws
// one looks for its referrers; each has written first, so they cannot both miss the other.

// intent is what a key's change has yet to announce and clear.
type intent struct {
	// adds are new references. uses are those of a provider call that is about to begin, new or not.
	adds, uses references
	// pins are those of uses that the record is to go on announcing.
	toPin     references
	withdraws bool
	// begins is set if a provider call is to follow.
	begins bool
}

func (i intent) isEmpty() bool { return len(i.adds)+len(i.uses) == 0 && !i.withdraws && !i.begins }

func (l *Ledger) unannounced(key string) intent {
	old, next := l.Stored(key), l.Next(key)
	if l.lease.Exclusive() {
		return intent{}
	}
	var i intent
	if i.begins = len(newOperations(l.lease.ID(), old, next)) > 0; i.begins {
		i.uses = operationNeeds(l.lease.ID(), next).without(provides(next))
	}
	i.adds = needs(next).add(i.uses.list()...)
	// Readers take a renamed record for its new one, so its referrers come to need what that needs.
	i.adds.add(l.needsAfterRename(key).list()...)
	i.adds.without(needs(old)).without(references{}.add(l.checked[key].Needs...))
	i.withdraws = !l.checked[key].Withdraws && (l.removals[key] || len(provides(old).without(provides(next))) > 0)
	return i
}

// announce writes and checks the intents that are ready, and reports whether there were any.
func (c *commit) announce(ctx context.Context) bool {
	intents, lost := map[string]intent{}, c.anyRemovalFailed()
	for _, keys := range [][]string{sorted(c.staged), c.removalsToAnnounce()} {
		for _, key := range keys {
			if lost && c.removals[key] && !c.checked[key].Withdraws {
				continue
			}
			// A target that is itself staged is written first.
			if i := c.unannounced(key); c.canProceed(key) && !i.isEmpty() && c.allTargetsStored(i.adds) && c.allTargetsStored(i.uses) {
				intents[key] = i
			}
		}
	}
	if len(intents) == 0 {
		return false
	}
	c.choosePins(intents)
	var wave []write
	for _, key := range sorted(intents) {
		wave = append(wave, c.announcement(key, intents[key]))
	}
	// Of two runs that go for one set, the first key decides. Otherwise each might win a part.
	var landed []string
	if first := slices.IndexFunc(wave, func(w write) bool { return c.removals[w.key] && intents[w.key].withdraws }); first >= 0 && len(wave) > 1 {
		landed = c.writeAll(ctx, wave[first:first+1])
		wave = slices.Delete(wave, first, first+1)
		if len(landed) == 0 {
			wave = slices.DeleteFunc(wave, func(w write) bool { return c.removals[w.key] })
		}
	}
	// The results of other steps need not wait for these checks.
	landed = append(landed, c.writeAll(ctx, append(wave, c.finishedSteps()...))...)
	announced := make(map[string]intent, len(landed))
	for _, key := range landed {
		if i, ok := intents[key]; ok {
			announced[key] = i
		}
	}
	c.check(ctx, announced)
	return true
}

// lostDoomed reports whether one of a set has been lost. There is then no use in claiming the rest.
func (c *commit) anyRemovalFailed() bool {
	for _, key := range c.removalsToAnnounce() {
		if !c.canProceed(key) && !c.checked[key].Withdraws {
			return true
		}
	}
	return false
}

// announcement keeps the stored states, and adds the claim and any operations that have begun.
func (l *Ledger) announcement(key string, i intent) write {
	old, next := l.Stored(key), l.Next(key)
	var record records.Record
	if old != nil {
		record = *old
	} else {
		record = *next
		record.States = nil
	}
	if i.begins {
		// One that has finished stays until its result is written: it may be all that tells of a new object.
		record.Pending = slices.Concat(pendingOf(old), newOperations(l.lease.ID(), old, next))
	}
	// If the run dies in the provider's call, the object may be left with the marker of its new name.
	if successor := l.Next(l.plannedRenames[key]); successor != nil && !slices.Contains(record.Ownership.Formerly, successor.URN) &&
		record.Ownership.By == records.ByMarker {
		ownership := *record.Ownership
		ownership.Formerly = append(slices.Clone(ownership.Formerly), successor.URN)
		record.Ownership = &ownership
	}
	claim := l.checked[key]
	claim.Needs = references{}.add(i.adds.list()...).add(i.toPin.list()...).add(claim.Needs...).list()
	claim.Withdraws = claim.Withdraws || i.withdraws
	return write{key: key, record: &record, announced: &claim}
}
