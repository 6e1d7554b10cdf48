package claims

import (
	"context"

	"github.com/plunge-iac/plunge/internal/lease"
)

// holdCheck says how a ledger treats a hold, which a user places on a stack with `plunge hold`.
type holdCheck struct {
	respected bool
	// except is the reason of a hold that does not stop this run, or "".
	except string
	// refused is set once a hold has stopped this run, so that later commits need not take a lease to find that out
	// again.
	refused error
}

// RespectHold has the ledger refuse to write to a stack that is on hold. The commands that repair a stack do not call
// it.
func (l *Ledger) RespectHold() { l.hold.respected = true }

// RespectHoldExcept is [Ledger.RespectHold] for a run that may be part of a repair. The user says so by repeating, in
// PLUNGE_DURING_HOLD, the reason that the hold was placed with. A hold with that reason does not stop the run.
func (l *Ledger) RespectHoldExcept(reason string) { l.hold.respected, l.hold.except = true, reason }

// checkHold refuses if the stack is on hold. Call it after the lease is written, so that whoever places a hold later
// sees this run.
func (l *Ledger) checkHold(ctx context.Context) error {
	if !l.hold.respected {
		return nil
	}
	hold, err := lease.ReadHold(ctx, l.store, l.stack)
	if hold == nil || hold.IsFor(l.hold.except) {
		return err
	}
	l.hold.refused = lease.RefuseForHold(l.stack, hold)
	return l.hold.refused
}
