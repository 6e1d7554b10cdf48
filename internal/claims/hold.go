package claims

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// A run writes its lease and then reads the hold. Whoever places a hold writes it and then lists the
// leases. So a run is either refused before its first change, or is known to the holder.

// ReadHold returns a stack's hold, or nil if it has none.
func ReadHold(ctx context.Context, store stores.Store, stack records.Stack) (*records.Hold, error) {
	object, err := store.Get(ctx, stack.HoldKey())
	if errors.Is(err, stores.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the hold of stack %s: %w", stack, err)
	}
	return records.DecodeHold(stack, object.Body)
}

// Held is the refusal of a run that has met a hold.
func Held(stack records.Stack, hold *records.Hold) *refusal.Error {
	return refusal.New(refusal.StackHeld, "stack %s is on hold", stack).
		About("stack "+stack.String(), "reason", hold.Reason, "held by", hold.Holder(), "since", hold.Since.UTC().Format(time.RFC3339)).
		WithFix("Nothing was changed. When the repair is over, run: %s", stack.UnholdCommand())
}

// PlaceHold writes a hold unless the stack has one, and returns the one that stands.
func PlaceHold(ctx context.Context, store stores.Store, stack records.Stack, hold records.Hold) (standing *records.Hold, placed bool, err error) {
	body, err := hold.Encode()
	if err != nil {
		return nil, false, err
	}
	if _, err = store.Create(ctx, stack.HoldKey(), body); err == nil {
		return &hold, true, nil
	}
	if errors.Is(err, stores.ErrConflict) {
		if standing, err := ReadHold(ctx, store, stack); standing != nil || err != nil {
			return standing, false, err
		}
	}
	return nil, false, fmt.Errorf("write the hold of stack %s: %w; run the command again", stack, err)
}

// LiftHold removes a stack's hold, even a damaged one, and returns it if it could be read.
func LiftHold(ctx context.Context, store stores.Store, stack records.Stack) (was *records.Hold, lifted bool, err error) {
	object, err := store.Get(ctx, stack.HoldKey())
	if errors.Is(err, stores.ErrNotFound) {
		return nil, false, nil
	}
	if err == nil {
		err = store.Delete(ctx, stack.HoldKey(), object.Version)
	}
	if err != nil {
		return nil, false, fmt.Errorf("remove the hold of stack %s: %w; run the command again", stack, err)
	}
	was, _ = records.DecodeHold(stack, object.Body)
	return was, true, nil
}

// Leaseholders lists the runs that may be changing a stack. Some may have died: see [AwaitEnd].
func Leaseholders(ctx context.Context, store stores.Store, stack records.Stack) ([]refusal.Blocker, error) {
	l := &Ledger{store: store, stack: stack}
	leases, err := l.list(ctx, stack.RunsPrefix(), nil)
	var runs []refusal.Blocker
	for _, key := range sorted(leases) {
		runs = append(runs, *l.blocker(leases[key].raw.Name, *leases[key].raw.Runner))
	}
	return runs, err
}

// holdCheck is what a ledger knows of the stack's hold.
type holdCheck struct {
	respected bool
	// except is the reason of a hold that lets this run through, or "".
	except string
	// met is the refusal, once there has been one. It spares each later commit a lease.
	met error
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
	hold, err := ReadHold(ctx, l.store, l.stack)
	if hold == nil || hold.IsFor(l.hold.except) {
		return err
	}
	l.hold.met = Held(l.stack, hold)
	return l.hold.met
}
