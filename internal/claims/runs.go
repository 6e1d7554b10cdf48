package claims

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// pollEvery is how often a run looks at a record that it is waiting on.
const pollEvery = 250 * time.Millisecond

// others is what a ledger knows of the stack's other runs.
type others struct {
	// sighted holds each lease as it was when the records were read.
	sighted map[string]sighting
	// endedBefore holds the runs that records name, and that had no lease by then. ended also has those
	// that have ended since.
	endedBefore, ended map[string]bool
}

type sighting struct {
	version stores.Version
	at      time.Time
}

func (l *Ledger) surveyRuns(ctx context.Context, read map[string]stored) error {
	leases, err := l.list(ctx, l.stack.RunsPrefix(), nil)
	if err != nil {
		return err
	}
	o := others{sighted: map[string]sighting{}, endedBefore: map[string]bool{}, ended: map[string]bool{}}
	for _, s := range leases {
		o.sighted[s.raw.Name] = sighting{version: s.version, at: time.Now()}
	}
	note := func(id string) {
		if _, leased := o.sighted[id]; !leased {
			o.endedBefore[id], o.ended[id] = true, true
		}
	}
	for _, s := range read {
		if s.raw.Claim != nil {
			note(s.raw.Claim.Run)
		}
		for _, operation := range s.raw.Pending {
			note(operation.Run)
		}
	}
	l.others = o
	return nil
}

// claimant is the other run that may hold a record, or "".
func (l *Ledger) claimant(raw *records.Record) string {
	if raw == nil || raw.Claim == nil || raw.Claim.Run == l.lease.id || l.others.ended[raw.Claim.Run] {
		return ""
	}
	return raw.Claim.Run
}

// live returns a run if it has shown life since we read, and nil if it has ended. A run that has done
// neither is watched until it does, or until its lease may be removed.
func (l *Ledger) live(ctx context.Context, id string) (*refusal.Blocker, error) {
	if id == "" || l.others.ended[id] {
		return nil, nil
	}
	first := l.others.sighted[id]
	for told := false; ; {
		now, err := l.get(ctx, l.stack.Key(records.KindRun, id))
		silence := time.Since(first.at)
		switch {
		case err != nil:
			return nil, err
		case now.raw == nil:
			l.others.ended[id] = true
			return nil, nil
		case now.version != first.version:
			return l.blocker(id, *now.raw.Runner), nil
		case silence >= LeaseTime:
			// The next look shows whether it was we, another taker, or the run itself that came first.
			err := l.store.Delete(ctx, l.stack.Key(records.KindRun, id), now.version)
			if err != nil && !errors.Is(err, stores.ErrConflict) && !errors.Is(err, stores.ErrOvertaken) {
				return nil, fmt.Errorf("remove the lease of a dead run: %w", err)
			}
			continue
		case !told && silence > 2*renewEvery && l.options.Notify != nil:
			told = true
			l.options.Notify(fmt.Sprintf("waiting %s for the lease of a run that seems to have died (%s)",
				(LeaseTime - silence).Round(time.Second), now.raw.Runner))
		}
		if err := storeio.Sleep(ctx, min(pollEvery, LeaseTime-silence)); err != nil {
			return nil, err
		}
	}
}

func (l *Ledger) blocker(id string, runner records.Runner) *refusal.Blocker {
	return &refusal.Blocker{Project: l.stack.Project, Stack: l.stack.Name, Run: id, Runner: runner.String()}
}

// AwaitEnd returns when a run has ended, or has died and lost its lease.
func AwaitEnd(ctx context.Context, store stores.Store, blocker refusal.Blocker) error {
	l := &Ledger{store: store, stack: records.Stack{Project: blocker.Project, Name: blocker.Stack}}
	if err := l.stack.Check(); err != nil {
		return err
	}
	for {
		if err := l.surveyRuns(ctx, nil); err != nil {
			return err
		}
		if alive, err := l.live(ctx, blocker.Run); alive == nil {
			return err
		}
	}
}

// enter takes a lease, unless the run has one, and makes sure that the stack is still there to change.
func (l *Ledger) enter(ctx context.Context) error {
	if l.lease.held() {
		return nil
	}
	if l.hold.met != nil {
		return l.hold.met
	}
	err := l.lease.acquire(ctx)
	if err == nil {
		err = l.checkHold(ctx)
	}
	if err == nil {
		err = l.checkRoom(ctx)
	}
	if err != nil {
		l.leave(ctx)
	}
	return err
}

// checkRoom comes after the lease is written, so of a run and an exclusive one, one sees the other.
func (l *Ledger) checkRoom(ctx context.Context) error {
	entries, err := l.store.List(ctx, l.stack.RunsPrefix())
	if err != nil {
		return fmt.Errorf("list the runs of stack %s: %w", l.stack, err)
	}
	for _, entry := range entries {
		id := strings.TrimPrefix(entry.Key, l.stack.RunsPrefix())
		if id == l.lease.id || storeio.IsLitter(id) || !l.exclusive && !strings.HasPrefix(id, exclusivePrefix) {
			continue
		}
		blocker, err := l.live(ctx, id)
		if err != nil {
			return err
		}
		if blocker != nil {
			cause := "it needs the stack to itself"
			if l.exclusive {
				cause = "this command needs the stack to itself"
			}
			return withBlocker(refusal.New(refusal.RecordConflict, "another run is at work on stack %s", l.stack).
				About("stack "+l.stack.String(), "cause", cause), blocker)
		}
	}
	if l.exclusive {
		return nil
	}
	keys := []string{l.stack.Key(records.KindSecrets, ""), l.stack.Key(records.KindHandover, "")}
	now, err := l.getAll(ctx, keys)
	for _, key := range keys {
		if err == nil && now[key].version != l.stored[key].version {
			return withBlocker(refusal.New(refusal.RecordConflict, "stack %s has been removed, renamed or ejected since this run read it", l.stack), nil)
		}
	}
	return err
}

// Exclusive refuses if another run is live, keeps others from starting to write, and reads the records again.
func (l *Ledger) Exclusive(ctx context.Context) error {
	l.leave(ctx)
	l.exclusive, l.lease.id = true, exclusivePrefix+l.lease.id
	if err := l.enter(ctx); err != nil {
		return err
	}
	if err := l.load(ctx); err != nil {
		return err
	}
	l.tidied = false
	l.tidy(ctx)
	return nil
}

// Confirm returns nil only if the run's claims stand, so that it may start a provider call.
func (l *Ledger) Confirm(ctx context.Context) error { return l.current.Load().confirm(ctx) }

// Release ends the run's claims. All of it is best effort: what it leaves runs out, and later runs tidy it.
func (l *Ledger) Release(ctx context.Context) {
	if !l.lease.held() {
		return
	}
	var announced []string
	for _, key := range sorted(l.stored) {
		// An operation whose result is unknown or unwritten may have made an object, so its record stays as it is.
		open := len(operationsBy(l.lease.id, l.Next(key))) > 0 || l.isResult(key)
		if raw := l.stored[key].raw; l.holds(raw) && announces(raw) && !open {
			announced = append(announced, key)
		}
	}
	l.fenceAll(ctx, announced)
	for id, first := range l.others.sighted {
		if id != l.lease.id && time.Since(first.at) >= LeaseTime {
			_, _ = l.live(ctx, id)
		}
	}
	l.leave(ctx)
}

func (l *Ledger) leave(ctx context.Context) {
	old := l.lease
	old.release(ctx)
	l.others.ended[old.id], l.others.endedBefore[old.id] = true, true
	l.setLease(newLease(l.store, l.stack, old.runner))
	l.exclusive = false
	clear(l.cleared)
	clear(l.pins)
	clear(l.doomed)
	clear(l.successors)
}

func (l *Ledger) setLease(s *lease) {
	l.lease = s
	l.current.Store(s)
}

// withBlocker completes a conflict. blocker is nil if the other run is not known.
func withBlocker(refused *refusal.Error, blocker *refusal.Blocker) *refusal.Error {
	if blocker != nil {
		refused.Blockers = append(refused.Blockers, *blocker)
		last := &refused.Items[len(refused.Items)-1]
		last.Facts = append(last.Facts, refusal.Fact{Label: "other run", Value: blocker.Runner})
	}
	return refused.WithFix("Run the command again when the other run has ended, or have plunge do that: --wait 10m")
}
