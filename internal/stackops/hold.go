package stackops

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// Hold carries out `plunge hold`. It puts a stack on hold, which keeps updates from starting while someone repairs the
// stack. The commands that a repair needs, such as `stack import`, still work. It reads no resource's record, so it
// works on a damaged stack.
//
// Runs that have begun to write are not stopped, and the result lists them. The caller waits for those, and then calls
// [Commands.ConfirmHold].
func (c *Commands) Hold(ctx context.Context, request protocol.HoldRequest) (result protocol.HoldResult, err error) {
	name, store := request.Stack, c.store.Backend.Records()
	wanted := records.Hold{Reason: request.Reason, Runner: c.store.Settings.Runner, Since: time.Now().UTC().Truncate(time.Second)}
	if err := errors.Join(name.Check(), wanted.Check()); err != nil {
		return result, err
	}
	if _, err := c.store.ReadHeader(ctx, name); err != nil {
		return result, err
	}
	standing, placed, err := lease.PlaceHold(context.WithoutCancel(ctx), store, name, wanted)
	if err != nil {
		return result, err
	}
	// A stack has only one hold, and another reason means that someone else has placed it. If the two shared it, the
	// first to run `plunge unhold` would end it for both.
	if standing.Reason != wanted.Reason {
		return result, lease.RefuseForHold(name, standing).WithFix("That hold stands as it was. To give another reason, first run: %s", name.UnholdCommand())
	}
	if placed {
		c.store.NoteInLog(ctx, name, "hold", wanted.Reason)
	}
	result = protocol.HoldResult{Hold: *standing, Already: !placed}
	if result.Runs, err = lease.Leaseholders(ctx, store, name); err != nil {
		return result, fmt.Errorf("stack %s is on hold, but runs may still be changing it: %w", name, err)
	}
	return result, nil
}

// ConfirmHold checks that a hold still stands, once the runs that [Commands.Hold] listed have ended. If one of them has
// removed or renamed the stack, it lifts the hold and fails. stock is set if stock Pulumi wrote the checkpoint, as
// after an ejection. The user should then be warned, since a hold does not keep stock Pulumi off.
func (c *Commands) ConfirmHold(ctx context.Context, name records.Stack) (stock bool, err error) {
	if err := name.Check(); err != nil {
		return false, err
	}
	header, err := c.store.ReadHeader(ctx, name)
	if errors.Is(err, stacks.ErrNotFound) {
		_, _, err := lease.LiftHold(ctx, c.store.Backend.Records(), name)
		return false, errors.Join(fmt.Errorf("stack %s has been removed or renamed meanwhile, so there is nothing to hold", name), err)
	}
	if err != nil {
		return false, err
	}
	hold, err := lease.ReadHold(ctx, c.store.Backend.Records(), name)
	if hold == nil && err == nil {
		err = fmt.Errorf("someone has lifted the hold of stack %s meanwhile; to hold it, run the command again", name)
	}
	return header.StockWroteLast(), err
}

// Unhold lifts a stack's hold, even one that has outlived its stack.
func (c *Commands) Unhold(ctx context.Context, name records.Stack) (result protocol.UnholdResult, err error) {
	if err := name.Check(); err != nil {
		return result, err
	}
	if result.Was, result.Lifted, err = lease.LiftHold(ctx, c.store.Backend.Records(), name); err == nil && !result.Lifted {
		// A stack that does not exist has no hold either. Report that, so that a misspelt name does not pass for a stack
		// that is not on hold.
		_, err = c.store.ReadHeader(ctx, name)
	}
	if result.Lifted {
		c.store.NoteInLog(ctx, name, "unhold", "")
	}
	return result, err
}
