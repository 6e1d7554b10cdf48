package claims

import (
	"context"
	"errors"

	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// surveyRuns reads the leases, to learn which of the runs that the records mention have ended.
func (l *Ledger) surveyRuns(ctx context.Context, read map[string]stored) error {
	var named []string
	for _, s := range read {
		if s.raw.Claim != nil {
			named = append(named, s.raw.Claim.Run)
		}
		for _, operation := range s.raw.Pending {
			named = append(named, operation.Run)
		}
	}
	return l.others.Survey(ctx, named)
}

// ensureLease takes a lease, unless the run has one, and then checks that the run may change the stack. If it may not,
// the lease is given up again.
func (l *Ledger) ensureLease(ctx context.Context) error {
	if l.lease.Active() {
		return nil
	}
	if l.hold.refused != nil {
		return l.hold.refused
	}
	err := l.lease.Acquire(ctx)
	if err == nil {
		err = l.checkHold(ctx)
	}
	if err == nil {
		err = l.checkStackIsFree(ctx)
	}
	if err != nil {
		l.logProblem("this run may not start to write", err)
		l.dropLease(ctx)
		return err
	}
	l.log.DebugContext(ctx, "took a lease", "run", l.lease.ID())
	return nil
}

// checkStackIsFree refuses if this run and another cannot share the stack, or if the stack has been removed, renamed or
// ejected from plunge since it was read. Those commands change the secrets record, or the handover record, which exists
// while a stack is being moved. Call it after the lease is written, so that any such command that starts later sees
// this run.
func (l *Ledger) checkStackIsFree(ctx context.Context) error {
	if err := l.others.CheckMayStart(ctx, l.lease); err != nil || l.lease.Exclusive() {
		return err
	}
	secrets, handover := l.stack.Key(records.KindSecrets, ""), l.stack.Key(records.KindHandover, "")
	now, err := l.getAll(ctx, []string{secrets, handover})
	if err != nil {
		return err
	}
	isClosed := withoutAnnouncement(now[handover].raw) != nil || l.Stored(handover) != nil
	if now[secrets].version != l.stored[secrets].version || isClosed && now[handover].version != l.stored[handover].version {
		return l.refuseChangedStack()
	}
	if err := l.callOffHandover(ctx, now[handover]); errors.Is(err, stores.ErrConflict) {
		return l.refuseChangedStack()
	} else if err != nil {
		return err
	}
	return l.callOffKeyChange(ctx)
}

func (l *Ledger) refuseChangedStack() error {
	return lease.WithBlocker(refusal.New(refusal.RecordConflict,
		"stack %s has been removed, renamed or ejected, or has changed its key or begun to, since this run read it", l.stack), nil)
}

// Exclusive takes the stack for this run alone, until [Ledger.Release]. It refuses if another run is alive, keeps
// others from starting to write, and reads the records again.
func (l *Ledger) Exclusive(ctx context.Context) error {
	l.dropLease(ctx)
	l.setLease(lease.NewExclusive(l.store, l.stack, l.options.Runner))
	if err := l.ensureLease(ctx); err != nil {
		return err
	}
	if err := l.loadSettled(ctx); err != nil {
		return err
	}
	return l.callOffKeyChange(ctx)
}

// Confirm returns nil only if the run's claims still count. Call it just before each provider call that changes
// something. It is safe for concurrent use.
func (l *Ledger) Confirm(ctx context.Context) error {
	current := l.current.Load()
	err := current.Confirm(ctx)
	if err != nil {
		l.logProblem("this run cannot count on its lease", err, "run", current.ID())
	}
	return err
}

// Release ends the run's claims: it clears their announcements, and deletes the lease. It reports no error, since a
// lease that stays behind expires, and later runs clear the announcements.
func (l *Ledger) Release(ctx context.Context) {
	if !l.lease.Active() {
		return
	}
	// Clear the announcements of the runs that this one has taken over too. The next run would, even if it had nothing else to write.
	l.others.RemoveExpired(ctx, l.lease)
	var announced []string
	for _, key := range sorted(l.stored) {
		// An operation whose result is unknown or unwritten may have created an object, so its record stays as it is.
		open := len(operationsBy(l.lease.ID(), l.Next(key))) > 0 || l.isResult(key)
		if raw := l.stored[key].raw; hasAnnouncement(raw) && (l.claimedByUs(raw) && !open || l.others.Ended(raw.Claim.Run)) {
			announced = append(announced, key)
		}
	}
	_ = l.clearClaims(ctx, announced)
	l.log.DebugContext(ctx, "releasing the lease", "run", l.lease.ID())
	l.dropLease(ctx)
}

// dropLease releases the lease, and forgets all that rested on it. The ledger gets a new run ID, so that a later write
// cannot bring the old claims back to life.
func (l *Ledger) dropLease(ctx context.Context) {
	old := l.lease
	old.Release(ctx)
	l.others.MarkEnded(old.ID())
	l.formerIDs = append(l.formerIDs, old.ID())
	l.setLease(lease.New(l.store, l.stack, l.options.Runner))
	clear(l.checked)
	clear(l.pinnedBy)
	clear(l.removals)
	clear(l.plannedRenames)
}

func (l *Ledger) setLease(s *lease.Lease) {
	l.lease = s
	l.current.Store(s)
}
