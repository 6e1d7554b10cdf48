package claims

import (
	"context"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// This file has the first half of "announce, then check": it works out what each change must announce, and writes that
// into the record's claim. The record's states stay as they are until check.go has found nothing in the way.

// intent is what the change to one key has yet to announce and check.
type intent struct {
	// adds are the references that the record does not have yet. uses are all the references of a provider call that is
	// about to begin, whether new or not.
	adds, uses references
	// toPin are those of uses that the record is to keep announcing until the run ends.
	toPin references
	// withdraws is set if the resource is to be deleted, replaced or renamed, or to be changed by a command that has the stack to itself.
	withdraws bool
	// begins is set if the change adds a pending operation, so that a provider call will follow.
	begins bool
	// nextURN is set if a provider call may put that URN in the marker of the record's object, and the record does not list it yet.
	nextURN resource.URN
}

func (i intent) isEmpty() bool {
	return len(i.adds)+len(i.uses) == 0 && !i.withdraws && !i.begins && i.nextURN == ""
}

// unannounced returns what the change to a key has yet to announce and check. It is empty if the change is ready to be
// written.
func (l *Ledger) unannounced(key string) intent {
	old, next := l.Stored(key), l.Next(key)
	if l.lease.Exclusive() {
		return l.unannouncedAlone(key)
	}
	var i intent
	if i.begins = len(newOperations(l.lease.ID(), old, next)) > 0; i.begins {
		i.uses = operationNeeds(l.lease.ID(), next).without(provides(next))
	}
	i.adds = needs(next).add(i.uses.list()...)
	// A snapshot treats the old and the new record of a rename as one resource, so the old record announces what the
	// new one needs.
	i.adds.add(l.needsAfterRename(key).list()...)
	i.adds.without(needs(old)).without(references{}.add(l.checked[key].Needs...))
	i.withdraws = !l.checked[key].Withdraws && (l.removals[key] || len(provides(old).without(provides(next))) > 0)
	i.nextURN = l.unlistedNextURN(key)
	return i
}

// unannouncedAlone is [Ledger.unannounced] for a command that has the stack to itself. That has nothing to check, but it may be paused and taken
// over with a write on its way. So it announces each change of a resource as a withdrawal, which the next run clears.
func (l *Ledger) unannouncedAlone(key string) intent {
	old, next := l.Stored(key), l.Next(key)
	if old == next || l.kindOf(key) != records.KindResource || l.checked[key].Withdraws {
		return intent{}
	}
	return intent{withdraws: true, adds: needs(next).without(needs(old))}
}

// skipAnnouncement lets a command that has the stack to itself write a key's change with no announcement.
func (l *Ledger) skipAnnouncement(key string) { l.checked[key] = records.Claim{Withdraws: true} }

// isReady reports whether an intent can be announced. It waits until the targets of its references are stored, which an earlier wave sees to
// if they are staged. A command that has the stack to itself does not wait, since it checks none of them.
func (l *Ledger) isReady(i intent) bool {
	return !i.isEmpty() && (l.lease.Exclusive() || l.allTargetsStored(i.adds) && l.allTargetsStored(i.uses))
}

// announce writes and checks the announcements that are ready, and reports whether there were any.
func (c *commit) announce(ctx context.Context) bool {
	intents, lost := map[string]intent{}, c.anyRemovalFailed()
	for _, keys := range [][]string{sorted(c.staged), c.removalsToAnnounce()} {
		for _, key := range keys {
			if lost && c.removals[key] && !c.checked[key].Withdraws {
				continue
			}
			if i := c.unannounced(key); c.canProceed(key) && c.isReady(i) {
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
	// Claim the first planned removal alone, and the rest only if that succeeds. If two runs claimed the same set in
	// parallel, each might win a part, and both would fail.
	var landed []string
	if first := slices.IndexFunc(wave, func(w write) bool { return c.removals[w.key] && intents[w.key].withdraws }); first >= 0 && len(wave) > 1 {
		landed = c.writeAll(ctx, wave[first:first+1])
		wave = slices.Delete(wave, first, first+1)
		if len(landed) == 0 {
			wave = slices.DeleteFunc(wave, func(w write) bool { return c.removals[w.key] })
		}
	}
	// The results of finished steps go in the same wave, so that they need not wait for these checks.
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

// anyRemovalFailed reports whether a planned removal could not be claimed. The run needs all of them, so there is then
// no use in claiming the rest.
func (c *commit) anyRemovalFailed() bool {
	for _, key := range c.removalsToAnnounce() {
		if !c.canProceed(key) && !c.checked[key].Withdraws {
			return true
		}
	}
	return false
}

// announcement returns the write that announces an intent. It keeps the record's stored states, and adds the claim and
// any new pending operations.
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
		// A finished operation stays until its result is written, since it may be the only trace of a new object.
		record.Pending = slices.Concat(pendingOf(old), newOperations(l.lease.ID(), old, next))
	}
	// Formerly lists the other URNs that the object's marker may name, so add the new URN of a planned rename. If the
	// run dies during the provider call, the marker may already have that URN, and a later run must still recognise
	// the object as this resource's.
	if i.nextURN != "" {
		ownership := *record.Ownership
		ownership.Formerly = append(slices.Clone(ownership.Formerly), i.nextURN)
		record.Ownership = &ownership
	}
	claim := l.checked[key]
	claim.Needs = references{}.add(i.adds.list()...).add(i.toPin.list()...).add(claim.Needs...).list()
	claim.Withdraws = claim.Withdraws || i.withdraws
	return write{key: key, record: &record, announced: &claim}
}
