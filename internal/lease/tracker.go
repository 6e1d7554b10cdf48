package lease

import (
	"context"
	"errors"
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

// Tracker is what one run knows of the stack's other runs.
type Tracker struct {
	store  stores.Store
	stack  records.Stack
	notify func(text string)
	log    *slog.Logger

	// sighted holds each lease as it was when the records were read.
	surveyed map[string]observation
	// endedBefore holds the runs that records name, and that had no lease by then. ended also has those
	// that have ended since.
	endedBeforeSurvey, ended map[string]bool
}

type observation struct {
	version stores.Version
	at      time.Time
}

// NewTracker returns a tracker that knows of no run yet.
func NewTracker(store stores.Store, stack records.Stack, notify func(text string), log *slog.Logger) *Tracker {
	return &Tracker{
		store: store, stack: stack, notify: notify, log: log,
		endedBeforeSurvey: map[string]bool{}, ended: map[string]bool{},
	}
}

// Survey reads the leases. named are the runs that the stack's records name.
func (t *Tracker) Survey(ctx context.Context, named []string) error {
	leases, err := readAll(ctx, t.store, t.stack)
	if err != nil {
		return err
	}
	t.surveyed, t.endedBeforeSurvey, t.ended = map[string]observation{}, map[string]bool{}, map[string]bool{}
	for id, s := range leases {
		t.surveyed[id] = observation{version: s.version, at: time.Now()}
	}
	for _, id := range named {
		if _, leased := t.surveyed[id]; !leased {
			t.MarkEnded(id)
		}
	}
	return nil
}

// MarkEnded counts a run as having ended before the survey.
func (t *Tracker) MarkEnded(id string) { t.endedBeforeSurvey[id], t.ended[id] = true, true }

// Ended reports whether a run is known to have ended.
func (t *Tracker) Ended(id string) bool { return t.ended[id] }

// EndedBeforeSurvey reports whether a run had ended when the leases were read.
func (t *Tracker) EndedBeforeSurvey(id string) bool { return t.endedBeforeSurvey[id] }

// Live returns a run if it has shown life since we read, and nil if it has ended. A run that has done
// neither is watched until it does, or until its lease may be removed.
func (t *Tracker) Live(ctx context.Context, id string) (*refusal.Blocker, error) {
	if id == "" || t.ended[id] {
		return nil, nil
	}
	first, began := t.surveyed[id], time.Now()
	for waiting, told := false, false; ; waiting = true {
		now, err := read(ctx, t.store, t.stack, id)
		silence := time.Since(first.at)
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
			t.log.DebugContext(ctx, "removing the lease of a silent run, to take over its claims", "other", id, "silence", silence)
			// The next look shows whether it was we, another taker, or the run itself that came first.
			err := t.store.Delete(ctx, t.stack.Key(records.KindRun, id), now.version)
			if err != nil && !errors.Is(err, stores.ErrConflict) && !errors.Is(err, stores.ErrOvertaken) {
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

// AwaitIfSilent calls [Tracker.Live] for a run whose lease is gone or has missed a renewal.
func (t *Tracker) AwaitIfSilent(ctx context.Context, id string) error {
	now, err := read(ctx, t.store, t.stack, id)
	if err != nil {
		return err
	}
	if first := t.surveyed[id]; !now.exists() || now.version == first.version && time.Since(first.at) > renewEvery {
		_, err = t.Live(ctx, id)
	}
	return err
}

// RemoveExpired removes the leases of other runs that have stood still since the survey, if that is long enough.
func (t *Tracker) RemoveExpired(ctx context.Context, own *Lease) {
	for id, first := range t.surveyed {
		if id != own.id && time.Since(first.at) >= Timeout {
			_, _ = t.Live(ctx, id)
		}
	}
}

// CheckRoom comes after the lease is written, so of a run and an exclusive one, one sees the other.
func (t *Tracker) CheckMayStart(ctx context.Context, own *Lease) error {
	ids, err := Leased(ctx, t.store, t.stack)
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

// AwaitEnd returns when a run has ended, or has died and lost its lease.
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
