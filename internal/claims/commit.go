package claims

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/storeio"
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
	// claimed, written and removed count the writes that have landed, for the log.
	claimed, written, removed int
}

// Commit writes the staged changes. One key's failure does not hold back the others. What was not
// written stays staged; the next call tries again, except where another run stands in the way.
func (l *Ledger) Commit(ctx context.Context) error {
	c := &commit{Ledger: l, failed: map[string]bool{}, retries: map[string]int{}}
	if !l.fromUpdate {
		c.progress = l.newProgress("writing", len(l.staged))
		defer c.progress.end()
	}
	defer c.logSummary(ctx, time.Now())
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
			c.giveWay(key)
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
		c.giveWay(key)
		return
	} else {
		c.blocked[key] = true
	}
	c.logProblem("gave up on a record", problem, "record", key)
	c.problems = lists.AppendNew(c.problems, problem)
}
