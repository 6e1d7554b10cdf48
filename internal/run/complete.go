package run

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/protocol"
)

// Complete ends the update. An error fails the command, and after a preview keeps its update from starting.
func (u *Update) Complete(ctx context.Context, status apitype.UpdateStatus) error {
	var failed error
	u.worker.do(func() {
		if !u.completed {
			u.complete(ctx, status)
		}
		failed = u.failed
	})
	return failed
}

func (u *Update) complete(ctx context.Context, status apitype.UpdateStatus) {
	u.completed = true
	u.stall.stop()
	defer u.refresh.stop()
	u.fail(u.seen.refusal())
	if u.dryRun() {
		u.completePreview(ctx, status)
	} else {
		u.completeUpdate(context.WithoutCancel(ctx), status)
	}
	u.warnOfOpenCreates()
	if u.failed == nil && status == apitype.UpdateStatusSucceeded {
		u.warnOfOrphans(ctx)
	}
	u.tellOfRefresh()
	u.warnOfDeletingFirst()
	u.tellNotes(ctx)
	s := u.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == u {
		s.current = nil
	}
	if u.dryRun() {
		s.previewed = u
	}
}

func (u *Update) completePreview(ctx context.Context, status apitype.UpdateStatus) {
	if u.failed == nil && status == apitype.UpdateStatusSucceeded {
		u.fail(u.awaitSweeps(ctx))
		u.fail(u.guardDrift())
		u.fail(u.guardPlan())
		u.fail(u.vet(ctx, u.plan.deletes))
	}
	// Also if it has failed: another owner's marker may be why a provider's own preview did.
	if u.failed == nil {
		u.fail(u.vetWrites())
	}
	if s := u.session; u.failed == nil && s.settings.SavesPlan {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.outcome.Plan = &protocol.PlanStamp{Stack: u.name, Records: u.ledger.Stamp(), Repairs: u.plannedRepairs()}
	}
}

func (u *Update) note(format string, args ...any) {
	u.seen.notes.set(fmt.Sprintf(format, args...), true)
}

// tellNotes leaves out what the update's preview has told.
func (u *Update) tellNotes(ctx context.Context) {
	if types := slices.Sorted(slices.Values(u.seen.unsearchedTypes.keys())); len(types) > 0 {
		var names []string
		for _, token := range types {
			names = append(names, string(token))
		}
		u.note("could not look for existing objects of these types, which matters only if records were lost: %s", strings.Join(names, ", "))
	}
	for _, note := range slices.Sorted(slices.Values(u.seen.notes.keys())) {
		if u.preview == nil || !u.preview.seen.notes.has(note) {
			u.session.agent.Notify(ctx, note)
		}
	}
}
