package vetting

import (
	"context"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/advice"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/records"
)

// This file keeps a resource's update from writing this stack's markers over another owner's. The object would then look like this
// stack's own, and a later delete of it would pass.

// BeforeUpdate refuses a provider's Update if the object has another owner's markers, or cannot be read. An unmarked object passes.
//
// It reads the object and returns the provider's answer. If a refresh has read the object in the last few seconds, it goes by that read, and
// returns nil if the request's old outputs already have what that found.
func BeforeUpdate(ctx context.Context, u *steps.Update, p *provider.Instance, request *rpc.UpdateRequest) (*rpc.ReadResponse, error) {
	urn := resource.URN(request.Urn)
	begun := u.Table.Row(urn).WhatHasBegun()
	key := recorded.Key{ProviderID: p.ID(), URN: urn, ID: resource.ID(request.Id)}
	// After an alias or a change of provider, a refresh has noted its read under the URN and the provider of the old state.
	if len(begun.Olds) > 0 {
		key = recorded.KeyOf(begun.Olds[0])
	}
	seen := u.Table.Object(key).LastRead
	var live *rpc.ReadResponse
	if seen != nil && isStillKnown(u, seen.ReadAt) {
		live = seen.Drifted
	} else {
		var err error
		if live, err = provider.Read(ctx, p.Client, urn, request.Id, request.Olds, request.OldInputs); err != nil {
			return nil, u.Advice().UnreadableOwner(urn, request.Id, provider.Message(err))
		}
		seen = new(provider.Observe(urn, live))
	}
	if refused := judgeUpdate(u.Advice(), urn, request.Id, begun.Expected, *seen); refused != nil {
		return nil, refused
	}
	return live, nil
}

// judgeUpdate returns a refusal if the markers that were seen name another owner, and otherwise nil. object says which markers count
// as the resource's own.
func judgeUpdate(commands advice.Commands, urn resource.URN, id string, object deletevet.Object, seen provider.Observation) *refusal.Error {
	object.Gone, object.Markers = seen.Gone, seen.Markers
	why := deletevet.OtherOwner(object)
	if why == "" {
		return nil
	}
	fix := "If the object is this resource's after all, take it. If not, drop the record, which leaves the object as it is."
	if object.InOtherStore() && seen.Markers.OfStack(object.Stack) {
		fix = commands.OtherStore() + "\nDropping a record leaves its object as it is."
	}
	return refusal.New(refusal.OverwriteRefused, "an update would take an object from its owner").
		About(string(urn), "id", id, "cause", why, "marker", seen.Markers.String(), "to take", commands.ClaimCommand(urn, seen.Markers), "to drop", commands.DropCommand(urn)).
		WithFix("%s", fix)
}

// ReadForPreview reads the markers of an object that a preview would update, and keeps them in the resource's row. It does nothing if a
// refresh has read them, or if the resource's markers need no check. It refuses nothing: [PlannedUpdate] does that at the end of the
// preview, since until then it is not known which state the update starts from.
func ReadForPreview(ctx context.Context, u *steps.Update, p *provider.Instance, request *rpc.UpdateRequest) {
	urn := resource.URN(request.Urn)
	if !u.Table.Row(urn).Marking.Guarded {
		return
	}
	// A refresh's read is looked for by type and ID, since an alias may have changed the URN, and a new version the provider's ID.
	if slices.ContainsFunc(u.Start.WithID(urn.Type(), request.Id), func(state *records.State) bool {
		return string(state.ID) == request.Id && (state.URN == urn || u.Start.Current(urn) == nil) && u.Table.ObjectOf(state).LastRead != nil
	}) {
		return
	}
	var seen provider.Observation
	live, err := provider.Read(ctx, p.Client, urn, request.Id, request.Olds, request.OldInputs)
	if err == nil {
		seen = provider.Observe(urn, live)
	} else if ctx.Err() != nil {
		// A read that was cancelled does not show that the object is unreadable.
		err = nil
	}
	u.Table.Change(urn, func(row *steps.Row) { row.PreviewRead, row.PreviewReadError = seen, err })
}

// PlannedUpdate returns, at the end of a preview, the refusal that [BeforeUpdate] would give a resource's update, or nil. old is the state
// that the update starts from. isSure is false if the preview may show the update only because an input is unknown. If the resource has
// such an input, what [ReadForPreview] found gives only a warning. What a refresh found is refused either way.
func PlannedUpdate(u *steps.Update, urn resource.URN, old *records.State, isSure bool) *refusal.Error {
	row := u.Table.Row(urn)
	if !row.Marking.Guarded {
		return nil
	}
	expected := u.Stack.Owners().Expect(u.Start.Ownership(old.URN), urn, old.URN)
	if seen := u.Table.ObjectOf(old).LastRead; seen != nil {
		return judgeUpdate(u.Advice(), urn, string(old.ID), expected, *seen)
	}
	refused := judgeUpdate(u.Advice(), urn, string(old.ID), expected, row.PreviewRead)
	if row.PreviewReadError != nil {
		refused = u.Advice().UnreadableOwner(urn, string(old.ID), provider.Message(row.PreviewReadError))
	}
	if refused != nil && row.HasUnknownInput && !isSure {
		u.Note("warning: %s may need an update, which depends on a value that is not known yet. If it does, the update will refuse that: %s", urn, refused.Cause)
		return nil
	}
	return refused
}
