package run

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
)

// Complete ends the update. An error fails the command, and after a preview keeps its update from starting.
func (u *Update) Complete(ctx context.Context, status apitype.UpdateStatus) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.completed {
		return u.failed
	}
	u.completed = true
	if u.dryRun() {
		u.completePreview(ctx, status)
	} else {
		u.completeUpdate(context.WithoutCancel(ctx), status)
	}
	u.warnOfOpenCreates()
	if u.failed == nil && status == apitype.UpdateStatusSucceeded {
		u.warnUnrefreshed()
	}
	s := u.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == u {
		s.current = nil
	}
	if u.dryRun() {
		s.previewed = u
	}
	return u.failed
}

func (u *Update) completePreview(ctx context.Context, status apitype.UpdateStatus) {
	u.fail(u.endRefresh())
	if u.failed == nil && status == apitype.UpdateStatusSucceeded {
		u.fail(u.vet(ctx, u.planned))
	}
	if s := u.session; u.failed == nil && s.settings.SavesPlan {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.outcome.Plan = &PlanStamp{Stack: u.name, Records: u.ledger.Stamp()}
	}
}

// warnOfOpenCreates says where a killed run may have left an object that no record holds.
func (u *Update) warnOfOpenCreates() {
	for _, operation := range u.ledger.OpenCreates() {
		u.session.warn("a run ended while it was creating %s, so there may be an object with no record. Look for one; "+
			"then import it, or if there is none, run: plunge refresh --clear-pending-creates", operation.Resource.URN)
	}
}
