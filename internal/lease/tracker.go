package lease

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// pollEvery is how often a run looks at a lease that it is waiting on.
const pollEvery = 250 * time.Millisecond

// Tracker is what one run knows of the stack's other runs. It judges whether a run is alive by comparing its lease with
// what [Tracker.Survey] saw. It is not safe for concurrent use.
type Tracker struct {
	store  stores.Store
	stack  records.Stack
	notify func(text string)
	log    *slog.Logger

	// surveyed has each lease as the last survey saw it, by its run's ID.
	surveyed map[string]observation
	// endedBeforeSurvey has the runs that the survey was asked about, and that had no lease. ended has those too, and
	// the runs that have been seen to end since.
	endedBeforeSurvey, ended map[string]bool
}

// observation is the version that a lease had at some time on the local clock.
type observation struct {
	version stores.Version
	at      time.Time
}

// NewTracker returns a tracker that knows of no run yet. notify, which may be nil, tells the user why the run waits.
func NewTracker(store stores.Store, stack records.Stack, notify func(text string), log *slog.Logger) *Tracker {
	return &Tracker{
		store: store, stack: stack, notify: notify, log: log,
		endedBeforeSurvey: map[string]bool{}, ended: map[string]bool{},
	}
}

// Survey forgets what the tracker knew, and reads the leases. named are the runs that the stack's records mention, and
// those of them that have no lease have ended. Call it after reading the records: a run writes its lease before any
// record, so the opposite order could take a run that has just started for one that has ended.
func (t *Tracker) Survey(ctx context.Context, named []string) error {
	leases, err := readAll(ctx, t.store, t.stack)
	if err != nil {
		return err
	}
	t.surveyed, t.endedBeforeSurvey, t.ended = map[string]observation{}, map[string]bool{}, map[string]bool{}
	for id, s := range leases {
		t.surveyed[id] = observation{version: s.version, at: localTime(ctx)}
	}
	for _, id := range named {
		if _, leased := t.surveyed[id]; !leased {
			t.MarkEnded(id)
		}
	}
	return nil
}

// MarkEnded counts a run as having ended before the survey. A run calls it for its own released lease, since it goes
// on under a new ID, and would otherwise take the claims of its old ID for those of another run that may be alive.
func (t *Tracker) MarkEnded(id string) { t.endedBeforeSurvey[id], t.ended[id] = true, true }

// Ended reports whether a run is known to have ended. It does not ask the store, so false does not prove that the run
// is alive.
func (t *Tracker) Ended(id string) bool { return t.ended[id] }

// EndedBeforeSurvey reports whether a run had already ended when the leases were surveyed. Unlike [Tracker.Ended],
// its answer stays the same when another run is seen to end later, so a view of the records that rests on it is stable.
func (t *Tracker) EndedBeforeSurvey(id string) bool { return t.endedBeforeSurvey[id] }

// Live finds out whether a run is alive. It returns a description of the run if its lease is new or renewed since the
// survey, and nil if the lease is gone or id is empty. Otherwise it waits for the lease to change or go. If the lease
// stays unchanged until [Timeout] after the survey, the run is dead: Live deletes its lease and returns nil.
func (t *Tracker) Live(ctx context.Context, id string) (*refusal.Blocker, error) {
	if id == "" || t.ended[id] {
		return nil, nil
	}
	first, began := t.surveyed[id], time.Now()
	for waiting, told := false, false; ; waiting = true {
		now, err := read(ctx, t.store, t.stack, id)
		silence := localTime(ctx).Sub(first.at)
		switch {
		case err != nil:
			return nil, err
		case !now.exists():
			t.log.DebugContext(ctx, "the other run has ended", "other", id, "waited", time.Since(began))
			t.ended[id] = true
			return nil, nil
		case now.version != first.version:
			t.log.DebugContext(ctx, "the other run is alive", "other", id, "waited", time.Since(began))
			return Blocker(t.stack, id, now.runner), nil
		case silence >= Timeout:
			t.log.DebugContext(ctx, "removing the lease of a silent run, to take over its reservations", "other", id, "silence", silence)
			// The delete can lose to a late renewal, or to another run's delete. The next read shows what happened.
			err := t.store.Delete(ctx, t.stack.Key(records.KindRun, id), now.version)
			if err != nil && !stores.LostRace(err) {
				return nil, fmt.Errorf("remove the lease of a dead run: %w", err)
			}
			continue
		case !told && silence > 2*renewEvery && t.notify != nil:
			told = true
			t.notify(fmt.Sprintf("waiting %s for the lease of a run that seems to have died (%s)",
				(Timeout - silence).Round(time.Second), now.runner))
		}
		if !waiting {
			t.log.DebugContext(ctx, "waiting for another run to renew its lease or to end", "other", id, "limit", Timeout-silence)
		}
		if err := storeio.Sleep(ctx, min(pollEvery, Timeout-silence)); err != nil {
			return nil, err
		}
	}
}

// AwaitIfSilent is for a caller that is waiting for another run to write something, and must notice if that run has
// died. If the run's lease is gone, or has not changed since the survey though a renewal is due, it calls
// [Tracker.Live], which may wait and may delete the lease. Otherwise it returns at once, as it does for any lease that
// has changed even once since the survey. [Tracker.Ended] then tells the outcome.
func (t *Tracker) AwaitIfSilent(ctx context.Context, id string) error {
	now, err := read(ctx, t.store, t.stack, id)
	if err != nil {
		return err
	}
	if first := t.surveyed[id]; !now.exists() || now.version == first.version && localTime(ctx).Sub(first.at) > renewEvery {
		_, err = t.Live(ctx, id)
	}
	return err
}

// RemoveExpired deletes the leases of other runs that have not changed since a survey at least [Timeout] ago. It never
// waits, and ignores errors. This clears away the leases of dead runs whose claims were in nobody's way.
func (t *Tracker) RemoveExpired(ctx context.Context, own *Lease) {
	for id, first := range t.surveyed {
		if id != own.id && localTime(ctx).Sub(first.at) >= Timeout {
			_, _ = t.Live(ctx, id)
		}
	}
}

// CheckMayStart refuses if another run is alive, and either it or own needs the stack to itself. Call it after own is
// acquired, so that of two such runs at least one sees the other.
func (t *Tracker) CheckMayStart(ctx context.Context, own *Lease) error {
	ids, err := RunIDs(ctx, t.store, t.stack)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if id == own.id || !own.Exclusive() && !isExclusive(id) {
			continue
		}
		blocker, err := t.Live(ctx, id)
		if err != nil {
			return err
		}
		if blocker != nil {
			cause := "it needs the stack to itself"
			if own.Exclusive() {
				cause = "this command needs the stack to itself"
			}
			return WithBlocker(refusal.New(refusal.RecordConflict, "another run is at work on stack %s", t.stack).
				About("stack "+t.stack.String(), "cause", cause), blocker)
		}
	}
	return nil
}

// AwaitEnd returns when a run has ended. If the run has died, that takes [Timeout], and AwaitEnd deletes its lease.
func AwaitEnd(ctx context.Context, store stores.Store, blocker refusal.Blocker) error {
	t := NewTracker(store, records.Stack{Project: blocker.Project, Name: blocker.Stack}, nil, slog.New(slog.DiscardHandler))
	if err := t.stack.Check(); err != nil {
		return err
	}
	for {
		if err := t.Survey(ctx, nil); err != nil {
			return err
		}
		if alive, err := t.Live(ctx, blocker.Run); alive == nil {
			return err
		}
	}
}
