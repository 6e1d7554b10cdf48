package claims

import (
	"context"
	"maps"
	"slices"

	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// check clears each announced intent, or finds the run that stands in its way.
func (c *commit) check(ctx context.Context, intents map[string]intent) {
	problems := c.findConflicts(ctx, intents)
	// A listing is not atomic. One that a run has ended in may have neither its pin nor the records that
	// counted on that, but the next has those.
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
			// The result goes in, but the call that came with it must not start.
			c.problems = lists.AppendNew(c.problems, problem)
		}
		c.checked[key] = *c.stored[key].raw.Claim
		if next, staged := c.staged[key]; staged && c.Unchanged(key, next) {
			c.unchanged++
			delete(c.staged, key)
		}
	}
}

// examine returns what stands in the way of each intent.
func (c *commit) findConflicts(ctx context.Context, intents map[string]intent) map[string]error {
	problems := map[string]error{}
	if len(intents) == 0 {
		return problems
	}
	now, err := c.readForChecks(ctx, intents)
	c.candidates = nil
	// Nobody can have taken over what we hold if the lease has lasted until after the announcement.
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

// lookAround reads afresh what the checks need: the targets, or for a withdrawal or a possible cycle, everything.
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

// targets maps each reference of an intent to its record's key, but for those that this run holds or has pinned.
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

// couldCycle is false for a new resource, which nothing refers to.
func (l *Ledger) couldCycle(key string, i intent) bool {
	return len(i.adds) > 0 && len(statesOf(l.Stored(key))) > 0
}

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
	if c.couldCycle(key, i) {
		ordering := orderingNeeds(c.Next(key)).add(i.uses.list()...).add(c.needsAfterRename(key).list()...)
		maps.DeleteFunc(ordering, func(reference records.Reference, _ bool) bool { return !i.adds[reference] })
		return c.checkCycle(ctx, key, ordering, now)
	}
	return nil
}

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

// checkReferrers looks for records that have come to need what key provides since this run read them.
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

// newsIn lists the records that differ from our view, or that announce something. It is worked out once for a view.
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

// checkCycle looks for a ring that key's new references would close with other runs' changes.
func (c *commit) checkCycle(ctx context.Context, key string, adds references, now map[string]stored) error {
	const cause = "with another run's changes, its new dependencies would form a cycle"
	var announcers []string
	edges := func(at string) references {
		raw := now[at].raw
		record := raw
		// Our own staged change counts if it can land; the order of writes then sees to the rest.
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
