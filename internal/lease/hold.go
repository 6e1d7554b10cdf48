package lease

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// A hold keeps runs from changing a stack while someone repairs it. A run writes its lease and then reads the hold.
// Whoever places a hold writes it and then lists the leases. So a run is either refused before its first change, or is
// known to whoever placed the hold.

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

// RefuseForHold returns the refusal for a run that finds its stack on hold.
func RefuseForHold(stack records.Stack, hold *records.Hold) *refusal.Error {
	return refusal.New(refusal.StackHeld, "stack %s is on hold", stack).
		About("stack "+stack.String(), "reason", hold.Reason, "held by", hold.Holder(), "since", hold.Since.UTC().Format(time.RFC3339)).
		WithFix("Nothing was changed. When the repair is over, run: %s", stack.UnholdCommand())
}

// PlaceHold writes a hold unless the stack has one already. It returns the hold that the stack now has, and whether
// this call placed it.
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

// LiftHold removes a stack's hold, even a damaged one. lifted is false if there was none, and was is nil unless the
// hold could be read.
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

// Leaseholders lists the runs that have a lease, and so may be changing a stack. Some may have died: [AwaitEnd] finds
// that out.
func Leaseholders(ctx context.Context, store stores.Store, stack records.Stack) ([]refusal.Blocker, error) {
	leases, err := readAll(ctx, store, stack)
	var runs []refusal.Blocker
	for _, id := range slices.Sorted(maps.Keys(leases)) {
		runs = append(runs, *Blocker(stack, id, leases[id].runner))
	}
	return runs, err
}
