package claims

import (
	"context"

	"github.com/plunge-iac/plunge/internal/lease"
)

// holdCheck is what a ledger knows of the stack's hold.
type holdCheck struct {
	respected bool
	// except is the reason of a hold that lets this run through, or "".
	except string
	// met is the refusal, once there has been one. It spares each later commit a lease.
	refused error
}

// RespectHold has the ledger refuse to write to a stack that is on hold. The commands that repair a stack leave it out.
func (l *Ledger) RespectHold() { l.hold.respected = true }

// RespectHoldExcept is [Ledger.RespectHold] for a run that may be part of a repair. A hold with that reason lets it through.
func (l *Ledger) RespectHoldExcept(reason string) { l.hold.respected, l.hold.except = true, reason }

// checkHold comes after the lease is written.
func (l *Ledger) checkHold(ctx context.Context) error {
	if !l.hold.respected {
		return nil
	}
	hold, err := lease.ReadHold(ctx, l.store, l.stack)
	if hold == nil || hold.IsFor(l.hold.except) {
		return err
	}
	l.hold.refused = lease.Held(l.stack, hold)
	return l.hold.refused
}
