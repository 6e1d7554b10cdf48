package run

import (
	"cmp"
	"context"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// This file has a preview refuse the update of an object that another owner has marked, as the update itself would.

// PreviewedUpdate is [Provider.Update], with the read that a preview needs.
func (p *Provider) PreviewedUpdate(ctx context.Context, request *rpc.UpdateRequest,
	next next[rpc.UpdateRequest, rpc.UpdateResponse],
) (*rpc.UpdateResponse, error) {
	if request.Preview {
		p.readAheadOfUpdate(ctx, request)
	}
	return p.Update(ctx, request, next)
}

// readAheadOfUpdate reads the markers of an object that a preview is about to update, unless a refresh has read them.
func (p *Provider) readAheadOfUpdate(ctx context.Context, request *rpc.UpdateRequest) {
	u, urn := p.session.running(), resource.URN(request.Urn)
	if u == nil || !urn.IsValid() {
		return
	}
	// After an alias or a new version of the provider, the refresh knew the object under another key.
	refreshed := slices.ContainsFunc(u.holds.objects[urn.Type()], func(state *records.State) bool {
		return string(state.ID) == request.Id && (state.URN == urn || u.holds.current(urn) == nil) && u.table.object(keyOf(state)).lastRead != nil
	})
	if c := u.table.row(urn).checked; !c.guarded || refreshed {
		return
	}
	var ahead readAhead
	if live, err := readObject(ctx, p.liveClient, urn, request.Id, request.Olds, request.OldInputs); err == nil {
		ahead.seen = readResultOf(urn, live)
	} else if ctx.Err() == nil {
		ahead.failure = err
	}
	u.table.change(urn, func(r *row) { r.readAhead = ahead })
}

// readAhead is the outcome of [Provider.readAheadOfUpdate].
type readAhead struct {
	seen    readResult
	failure error
}

// vetPlannedUpdate returns the refusal that the update of a resource will meet, or nil.
func (u *Update) vetPlannedUpdate(urn resource.URN, old *records.State) *refusal.Error {
	if c := u.table.row(urn).checked; !c.guarded {
		return nil
	}
	claim := u.claimTo(u.holds.ownership(old.URN), urn, old.URN)
	if seen := u.table.object(keyOf(old)).lastRead; seen != nil {
		return u.judgeUpdate(urn, string(old.ID), claim, *seen)
	}
	ahead := u.table.row(urn).readAhead
	var unreadable *refusal.Error
	if ahead.failure != nil {
		unreadable = u.session.unreadableOwner(urn, string(old.ID), ahead.failure)
	}
	refused := cmp.Or(unreadable, u.judgeUpdate(urn, string(old.ID), claim, ahead.seen))
	if refused != nil && u.table.row(urn).hasUnknownInput && !u.plan.changed[urn] {
		u.note("warning: %s may need an update, which depends on a value that is not known yet. If it does, the update will refuse that: %s", urn, refused.Cause)
		return nil
	}
	return refused
}
