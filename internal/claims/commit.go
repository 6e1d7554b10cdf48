package claims

import (
	"context"
	"errors"
	"slices"

	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
)

// commit is one call of [Ledger.Commit].
type commit struct {
	*Ledger
	// failed holds the keys that the store has failed for. They are tried again by the next commit.
	failed   map[string]bool
	problems []error
	// clashes counts, for each key, how often it has been read again after a lost write.
	retries map[string]int
	// entry is why the run could not take a lease.
	leaseErr error
	// news caches [commit.newsIn].
	candidates []string
	// progress is nil for an update, whose engine shows its own.
	progress *progress
}

// Commit writes the staged changes. One key's failure does not hold back the others. What was not
// written stays staged; the next call tries again, except where another run stands in the way.
func (l *Ledger) Commit(ctx context.Context) error {
	c := &commit{Ledger: l, failed: map[string]bool{}, retries: map[string]int{}}
	if !l.fromUpdate {
		c.progress = l.newProgress("writing", len(l.staged))
		defer c.progress.end()
	}
	l.clearStaleClaims(ctx)
	for key := range l.staged {
		if l.staged[key] == nil && l.isRefreshOnly(key) {
			l.goneTargets.add(provides(l.Stored(key)).list()...)
		}
	}
	for {
		c.keepReferencesToKeptRecords()
		if c.announce(ctx) {
			continue
		}
		wave := c.nextWave()
		if len(wave) == 0 {
			break
		}
		c.writeAll(ctx, wave)
	}
	c.giveUpOnUnwritten()
	// A conflict says more than the failures that came with it.
	slices.SortStableFunc(c.problems, func(a, b error) int {
		rank := func(err error) int {
			if _, refused := errors.AsType[*refusal.Error](err); refused {
				return 0
			}
			return 1
		}
		return rank(a) - rank(b)
	})
	return storeio.FirstError(c.problems)
}

func (c *commit) canProceed(key string) bool { return !c.failed[key] && !c.blocked[key] }

// giveUpOnTheRest deals with the changes that are left when no more can be written.
func (c *commit) giveUpOnUnwritten() {
	others := len(c.problems) > 0
	for _, key := range sorted(c.staged) {
		switch {
		case !c.canProceed(key):
		case c.isRefreshOnly(key):
			delete(c.staged, key)
		case !others:
			c.giveUp(key, c.conflict(key, nil, "it waits for a record that this run could not write"))
		}
	}
	for _, key := range c.removalsToAnnounce() {
		if len(c.problems) == 0 && !c.unannounced(key).isEmpty() {
			c.giveUp(key, c.conflict(key, nil, "this run could not claim it"))
		}
	}
}

// giveUp stops work on a key. A change that is only a refresh's just gives way to the other run.
func (c *commit) giveUp(key string, problem error) {
	if _, refused := errors.AsType[*refusal.Error](problem); !refused {
		c.failed[key] = true
	} else if c.isRefreshOnly(key) && !refusal.Is(problem, refusal.StackHeld) {
		delete(c.staged, key)
		return
	} else {
		c.blocked[key] = true
	}
	c.problems = lists.AppendNew(c.problems, problem)
}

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

// sameState compares two states apart from their references, and from what blank clears.
func (l *Ledger) sameState(a, b *records.State, blank func(*records.State)) bool {
	rest := func(s records.State) *records.Record {
		s.Parent, s.DeletedWith, s.Dependencies, s.ReplaceWith, s.PropertyDependencies = "", "", nil, nil, nil
		blank(&s)
		return &records.Record{States: []*records.State{&s}}
	}
	return records.Same(rest(*a), rest(*b), l.options.Decrypt)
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
				delete(c.staged, key)
			}
		}
	}
}

// conflict describes why key cannot be written. theirs is the record that shows the other run, or nil.
func (c *commit) conflict(key string, theirs *records.Record, cause string) error {
	refused := refusal.New(refusal.RecordConflict, "another run has got to a record of stack %s first", c.stack).
		About(c.Subject(key), "cause", cause, "record", key)
	if theirs == nil || theirs.Claim == nil || c.claimedByUs(theirs) {
		return lease.WithBlocker(refused, nil)
	}
	return lease.WithBlocker(refused, lease.Blocker(c.stack, theirs.Claim.Run, theirs.Claim.Runner))
}
