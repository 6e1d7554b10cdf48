package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// Hold keeps changing runs off a stack. It reads no resource's record, so it works on a damaged stack.
func (s *Session) Hold(ctx context.Context, request protocol.HoldRequest) (result protocol.HoldResult, err error) {
	name, store := request.Stack, s.backend.Records()
	wanted := records.Hold{Reason: request.Reason, Runner: s.settings.Runner, Since: time.Now().UTC().Truncate(time.Second)}
	if err := errors.Join(name.Check(), wanted.Check()); err != nil {
		return result, err
	}
	if _, err := s.readHeader(ctx, name); err != nil {
		return result, err
	}
	standing, placed, err := lease.PlaceHold(context.WithoutCancel(ctx), store, name, wanted)
	if err != nil {
		return result, err
	}
	// One unhold would end both repairs' holds.
	if standing.Reason != wanted.Reason {
		return result, lease.Held(name, standing).WithFix("That hold stands as it was. To give another reason, first run: %s", name.UnholdCommand())
	}
	result = protocol.HoldResult{Hold: *standing, Already: !placed}
	if result.Runs, err = lease.Leaseholders(ctx, store, name); err != nil {
		return result, fmt.Errorf("stack %s is on hold, but runs may still be changing it: %w", name, err)
	}
	return result, nil
}

// ConfirmHold comes when the runs that were ahead of a hold have ended. One of them may have removed the
// stack, or handed it to stock Pulumi, which knows no holds.
func (s *Session) ConfirmHold(ctx context.Context, name records.Stack) (stock bool, err error) {
	if err := name.Check(); err != nil {
		return false, err
	}
	h, err := s.readHeader(ctx, name)
	if errors.Is(err, ErrNotFound) {
		_, _, err := lease.LiftHold(ctx, s.backend.Records(), name)
		return false, errors.Join(fmt.Errorf("stack %s has been removed or renamed meanwhile, so there is nothing to hold", name), err)
	}
	if err != nil {
		return false, err
	}
	hold, err := lease.ReadHold(ctx, s.backend.Records(), name)
	if hold == nil && err == nil {
		err = fmt.Errorf("someone has lifted the hold of stack %s meanwhile; to hold it, run the command again", name)
	}
	return h.stockWroteLast(), err
}

// Unhold lifts a stack's hold, even one that has outlived its stack.
func (s *Session) Unhold(ctx context.Context, name records.Stack) (result protocol.UnholdResult, err error) {
	if err := name.Check(); err != nil {
		return result, err
	}
	if result.Was, result.Lifted, err = lease.LiftHold(ctx, s.backend.Records(), name); err == nil && !result.Lifted {
		// A misspelt name must not pass for a stack that is free.
		_, err = s.readHeader(ctx, name)
	}
	return result, err
}

// checkHold refuses a held stack before the program runs. A hold that comes later is the ledger's to
// find, when it takes its lease; so an update need not look again after its preview.
func (u *Update) checkHold(ctx context.Context) error {
	repair := u.session.settings.DuringHold
	u.ledger.RespectHoldExcept(repair)
	if u.preview != nil {
		return nil
	}
	hold, err := lease.ReadHold(ctx, u.session.backend.Records(), u.name)
	if hold == nil {
		return err
	}
	if hold.IsFor(repair) {
		u.session.warn("stack %s is on hold, %s\nThis run goes ahead as part of that repair, and the hold stands.", u.name, hold)
		return nil
	}
	if !u.dryRun() || u.session.settings.Applies {
		refused := lease.Held(u.name, hold)
		return refused.WithFix("%s\nIf you hold the stack and this command is part of the repair, put this before it: %s=%s",
			refused.Fix, protocol.DuringHoldVariable, refusal.Quoted(hold.Reason))
	}
	u.session.warn("stack %s is on hold, %s\nNo run can change it until: %s", u.name, hold, u.name.UnholdCommand())
	return nil
}
