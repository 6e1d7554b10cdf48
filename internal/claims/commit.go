package claims

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
)

// commit is the state of one call of [Ledger.Commit].
type commit struct {
	*Ledger
	// failed has the keys for which a request to the store failed. The next commit tries them again.
	failed   map[string]bool
	problems []error
	// retries counts, for each key, how often its record was read again because another run had written or claimed it.
	retries map[string]int
	// alive has the other runs that have proved to be alive, so that a refresh of many records reads each one's lease only once.
	alive map[string]bool
	// leaseErr is why the run could not take a lease.
	leaseErr error
	// candidates caches the result of [commit.possibleReferrers].
	candidates []string
	// postponed has the staged records whose place [commit.stageWayIntoRing] has given to an interim one.
	postponed map[string]*records.Record
	// progress is nil for an update, since Pulumi shows that one's progress.
	progress *progress
	// claimed, written and removed count the writes that have landed, for the log.
	claimed, written, removed int
}

// Commit writes the staged changes, and claims the planned removals. It takes the run's lease first if there is none
// yet.
//
// A commit is not a transaction: one key's failure does not hold back the others. What was not written stays staged,
// and the next commit tries it again, unless it was refused.
func (l *Ledger) Commit(ctx context.Context) error {
	c := &commit{Ledger: l, failed: map[string]bool{}, retries: map[string]int{}, alive: map[string]bool{}, postponed: map[string]*records.Record{}}
	if !l.fromUpdate {
		c.progress = l.newProgress("writing", len(l.staged))
		defer c.progress.end()
	}
	defer c.logSummary(ctx, time.Now())
	if !l.staleClaimsCleared {
		_ = l.clearStaleClaims(ctx)
	}
	l.stageOldRecords()
	// Note the resources that a refresh removes, so that dropping the references to them counts as part of that
	// refresh.
	for key := range l.staged {
		if l.staged[key] == nil && l.isRefreshOnly(key) {
			l.goneTargets.add(provides(l.Stored(key)).list()...)
		}
	}
	for {
		// Announce and check all that is ready, write one wave, and repeat: each wave can make more changes ready.
		c.stagePostponed(false)
		c.keepReferencesToKeptRecords()
		c.refuseCreatesBesideKeptRecords()
		if c.announce(ctx) {
			continue
		}
		if wave := c.nextWave(); len(wave) > 0 {
			c.writeAll(ctx, wave)
		} else if !c.stageWayIntoRing() {
			break
		}
	}
	c.stagePostponed(true)
	c.giveUpOnUnwritten()
	// Put refusals first, since a conflict explains more than the failures that came with it.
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

// canProceed reports whether this commit has not given up on a key.
func (c *commit) canProceed(key string) bool { return !c.failed[key] && !c.blocked[key] }

// giveUpOnUnwritten deals with the changes that are left when no more can be written safely. It reports them as
// conflicts, unless an earlier problem already explains why they are left.
func (c *commit) giveUpOnUnwritten() {
	others := len(c.problems) > 0
	for _, key := range sorted(c.staged) {
		switch {
		case !c.canProceed(key):
		case c.isRefreshOnly(key):
			c.giveWay(key)
		case !others:
			c.giveUp(key, c.conflict(key, nil, "it waits for a record that this run could not write"))
		}
	}
	for _, key := range c.removalsToAnnounce() {
		if len(c.problems) == 0 && !c.unannounced(key).isEmpty() {
			c.giveUp(key, c.conflict(key, nil, "this run could not reserve it"))
		}
	}
}

// giveUp stops this commit's work on a key, and notes the problem. If the change is only a refresh's and was refused,
// it is dropped with no error, unless the stack is on hold.
func (c *commit) giveUp(key string, problem error) {
	if _, refused := errors.AsType[*refusal.Error](problem); !refused {
		c.failed[key] = true
	} else if c.isRefreshOnly(key) && !refusal.Is(problem, refusal.StackHeld) {
		c.giveWay(key)
		return
	} else {
		c.blocked[key] = true
	}
	c.logProblem("gave up on a record", problem, "record", key)
	c.problems = lists.AppendNew(c.problems, problem)
}
