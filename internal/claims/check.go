package claims

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// This file has the second half of "announce, then check". Once its announcements are stored, a run reads the other end
// of each reference, to find the changes and announcements of other runs that contradict its own.

// check checks intents whose announcements have landed. It notes those that pass in [Ledger.checked], which lets their
// changes be written, and gives up on the others, unless they carry a provider's result.
func (c *commit) check(ctx context.Context, intents map[string]intent) {
	problems := c.findConflicts(ctx, intents)
	// The withdrawal of a target that can be pinned is checked twice. A listing is not atomic: if another run ends
	// during it, it may show neither that run's pin nor the new records that relied on the pin. A second listing shows
	// those records.
	shared := maps.Clone(intents)
	maps.DeleteFunc(shared, func(key string, i intent) bool {
		return problems[key] != nil || !i.withdraws || !pinnable(c.Stored(key))
	})
	maps.Copy(problems, c.findConflicts(ctx, shared))
	for _, key := range sorted(intents) {
		problem := problems[key]
		if problem == nil {
			c.pin(key, intents[key])
		}
		if problem != nil && !c.isResult(key) && !c.isResult(c.renames[key]) {
			c.giveUp(key, problem)
			continue
		}
		if problem != nil {
			c.logProblem("a check failed, but a provider's result is written regardless", problem, "record", key)
		}
		if problem != nil && intents[key].begins {
			// The result is written, but the commit must fail, so that the provider call that was staged with it does
			// not start.
			c.problems = lists.AppendNew(c.problems, problem)
		}
		c.checked[key] = *c.stored[key].raw.Claim
		// A command that has the stack to itself counts on the very bytes that it writes: see [Ledger.mayBeDropped].
		if next, staged := c.staged[key]; staged && !c.lease.Exclusive() && c.Unchanged(key, next) {
			c.unchanged++
			delete(c.staged, key)
		}
	}
}

// findConflicts reads the store, and returns the error that stands in the way of each intent, or nil for it.
func (c *commit) findConflicts(ctx context.Context, intents map[string]intent) map[string]error {
	problems := map[string]error{}
	if len(intents) == 0 || c.lease.Exclusive() {
		return problems
	}
	now, err := c.readForChecks(ctx, intents)
	c.candidates = nil
	// If the lease is still good after the announcements, no other run can have cleared them as a dead run's.
	if err == nil {
		err = c.lease.Confirm(ctx)
	}
	for _, key := range sorted(intents) {
		if problems[key] = err; err == nil {
			problems[key] = c.checkIntent(ctx, key, intents[key], now)
		}
	}
	return problems
}

// readForChecks reads from the store what the checks need. That is just the targets, unless an intent withdraws
// something or could close a cycle. Then it is every resource's record.
func (c *commit) readForChecks(ctx context.Context, intents map[string]intent) (map[string]stored, error) {
	targets := map[string]bool{}
	for key, i := range intents {
		if i.withdraws || c.couldCycle(key, i) {
			return c.list(ctx, c.stack.Prefix()+"resources/", c.stored)
		}
		for _, target := range c.targets(i) {
			targets[target] = true
		}
	}
	return c.getAll(ctx, sorted(targets))
}

// targets maps each reference of an intent to the key of its target. It leaves out the targets that this run has
// claimed or pinned, which no other run can withdraw.
func (l *Ledger) targets(i intent) map[records.Reference]string {
	targets := map[records.Reference]string{}
	for reference := range maps.Clone(i.adds).add(i.uses.list()...) {
		if l.pinned(reference) {
			continue
		}
		if key := l.keyOf(reference, func(key string) bool { return l.Stored(key) != nil }); !l.claimedByUs(l.stored[key].raw) {
			targets[reference] = key
		}
	}
	return targets
}

// couldCycle reports whether an intent could close a cycle of references. That of a new resource cannot, since nothing
// refers to it yet.
func (l *Ledger) couldCycle(key string, i intent) bool {
	return len(i.adds) > 0 && len(statesOf(l.Stored(key))) > 0
}

// checkIntent makes every check of one intent. now is what [commit.readForChecks] read.
func (c *commit) checkIntent(ctx context.Context, key string, i intent, now map[string]stored) error {
	targets := c.targets(i)
	for _, reference := range slices.Sorted(maps.Keys(targets)) {
		if err := c.checkTarget(ctx, key, reference, targets[reference], now); err != nil {
			return err
		}
	}
	if i.withdraws {
		if err := c.checkReferrers(ctx, key, now); err != nil {
			return err
		}
	}
	if !c.couldCycle(key, i) {
		return nil
	}
	isOld := func(reference records.Reference, _ bool) bool { return !i.adds[reference] }
	afterRename := c.needsAfterRename(key)
	ordering := orderingNeeds(c.Next(key)).add(i.uses.list()...).add(afterRename.list()...)
	maps.DeleteFunc(ordering, isOld)
	maps.DeleteFunc(afterRename, isOld)
	if err := c.checkCycle(ctx, key, ordering, now); err != nil || len(afterRename) == 0 {
		return err
	}
	// This run's staged records already refer to a renamed resource by its new URN, so a cycle may lead back to that.
	return c.checkCycle(ctx, cmp.Or(c.renames[key], c.plannedRenames[key]), afterRename, now)
}

// checkTarget refuses if another run has deleted or replaced the target of one of key's references. It also refuses if
// a live run has announced that it will, or has a provider call pending on the target.
func (c *commit) checkTarget(ctx context.Context, key string, reference records.Reference, target string, now map[string]stored) error {
	raw := now[target].raw
	was, is := liveState(c.Stored(target)), liveState(raw)
	if !provides(raw)[reference] || was != nil && (is == nil || is.ID != was.ID && !is.External) {
		return c.conflict(key, raw, "it depends on "+c.Subject(target)+", which another run has deleted or replaced")
	}
	if c.claimedByUs(raw) || !inFlight(raw) && (raw.Claim == nil || !raw.Claim.Withdraws) {
		return nil
	}
	blocker, err := c.clearClaimIfDead(ctx, target, now)
	if blocker != nil {
		return lease.WithBlocker(refusal.New(refusal.InFlightDependency, "another run is changing a resource of stack %s that this run's change depends on", c.stack).
			About(c.Subject(key), "needs", string(raw.URN)), blocker)
	}
	return err
}

// checkReferrers refuses to withdraw what key provides if another run has made a record need it since this run read
// that record, or if a live run has announced such a need.
func (c *commit) checkReferrers(ctx context.Context, key string, now map[string]stored) error {
	withdrawn := provides(c.Stored(key))
	if !c.removals[key] {
		withdrawn.without(provides(c.Next(key)))
	}
	for _, at := range c.possibleReferrers(now) {
		raw := now[at].raw
		cause := "another run has made " + string(raw.URN) + " depend on it"
		if at == key || c.claimedByUs(raw) {
			continue
		}
		if needs(raw).without(needs(c.Stored(at))).overlaps(withdrawn) {
			return c.conflict(key, raw, cause)
		}
		if raw.Claim == nil || !withdrawn.overlaps(references{}.add(raw.Claim.Needs...)) {
			continue
		}
		if blocker, err := c.clearClaimIfDead(ctx, at, now); err != nil {
			return err
		} else if blocker != nil {
			return c.conflict(key, raw, cause)
		}
	}
	return nil
}

// possibleReferrers lists the records in now that another run has changed since this run read them, or that have
// another run's announcement. The list is worked out once for each read of the store, since a destroy checks every
// resource against it.
func (c *commit) possibleReferrers(now map[string]stored) []string {
	if c.candidates == nil {
		c.candidates = []string{}
		for _, at := range sorted(now) {
			if s := now[at]; !c.claimedByUs(s.raw) && (s.version != c.stored[at].version || hasAnnouncement(s.raw)) {
				c.candidates = append(c.candidates, at)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(c.candidates), func(at string) bool { return now[at].raw == nil })
}

// checkCycle refuses if key's new references would close a cycle together with what other runs have written or
// announced.
func (c *commit) checkCycle(ctx context.Context, key string, adds references, now map[string]stored) error {
	const cause = "with another run's changes, its new dependencies would form a cycle"
	var announcers []string
	edges := func(at string) references {
		raw := now[at].raw
		record := raw
		// Go by our staged change of a record if nobody else has written that record. The order of writes then keeps
		// our own changes from forming a cycle on the way.
		if next, staged := c.staged[at]; staged && now[at].version == c.stored[at].version {
			record = next
		}
		needed := orderingNeeds(record)
		if raw != nil && raw.MovedTo != "" {
			needed.add(records.Reference(raw.MovedTo))
		}
		if raw != nil && raw.Claim != nil && len(raw.Claim.Needs) > 0 && !c.claimedByUs(raw) {
			announcers = append(announcers, at)
			needed.add(raw.Claim.Needs...)
		}
		return needed
	}
	if !c.leadsTo(key, adds, edges) {
		return nil
	}
	// The cycle may rest on the announcements of dead runs. Clear those, and look again.
	for _, at := range slices.Sorted(slices.Values(announcers)) {
		if blocker, err := c.clearClaimIfDead(ctx, at, now); err != nil {
			return err
		} else if blocker != nil {
			return c.conflict(key, now[at].raw, cause)
		}
	}
	if c.leadsTo(key, adds, edges) {
		return c.conflict(key, nil, cause)
	}
	return nil
}
