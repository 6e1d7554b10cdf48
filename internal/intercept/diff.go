package intercept

import (
	"context"
	"maps"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"

	"github.com/plunge-iac/plunge/internal/diffs"
	"github.com/plunge-iac/plunge/internal/marking"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/markers"
)

// This file sees to it that an existing object gets its markers, and that getting them does nothing else to it.

type diffCall = provider.Call[rpc.DiffRequest, rpc.DiffResponse]

// Diff adds to the provider's answer the markers and the drift that need an update, and notes which objects are about to be replaced.
func (p *Provider) Diff(ctx context.Context, request *rpc.DiffRequest, next diffCall) (*rpc.DiffResponse, error) {
	u, urn := p.running(), resource.URN(request.Urn)
	// The engine also diffs in a refresh of its own, before the program starts, only to show what has drifted.
	if u == nil || !u.ProgramStarted.Load() {
		return next(ctx, request)
	}
	// Before a delete-first replacement, the engine diffs the resource's dependents, which the program has not yet registered,
	// to see which have to go with it.
	row := u.Table.Row(urn)
	if row.AwaitsResult {
		restoreAfterRemediation(row.Plan, request)
	}
	response, err := p.diffWithMarkers(ctx, u, row.Plan, request, next)
	if err == nil && row.AwaitsResult && !diffs.Replaces(response) {
		response, err = u.Refresh.Diff(ctx, p.Instance, request, response, u.diffForRefresh(next))
	}
	if err != nil {
		return nil, p.toEngine(err)
	}
	if diffs.Replaces(response) {
		u.Table.Change(urn, func(row *steps.Row) { row.ReplacesID = resource.ID(request.Id) })
	}
	u.chooseOrder(urn, response)
	return response, nil
}

// restoreAfterRemediation puts back the markers that a policy has dropped, by returning new inputs after Check.
// The policy did the same in the last run, so the old inputs lack them too.
func restoreAfterRemediation(plan marking.Plan, request *rpc.DiffRequest) {
	if len(plan.Tags) == 0 {
		return
	}
	if len(plan.Placement.Read(request.News)) == 0 {
		plan.Write(&request.News)
	}
	if request.OldInputs != nil && len(plan.Placement.Read(request.OldInputs)) == 0 {
		plan.Placement.Mirror(request.OldInputs, request.Olds)
	}
}

// diffWithMarkers returns the provider's diff, with an update for the markers only where that is needed and harmless.
func (p *Provider) diffWithMarkers(ctx context.Context, u *Update, plan marking.Plan, request *rpc.DiffRequest, next diffCall) (*rpc.DiffResponse, error) {
	if plan.LeavesMarkers {
		return diffLeavingMarkers(ctx, plan, request, next)
	}
	if !plan.ChangesMarkers(request.Olds, request.News) {
		return next(ctx, request)
	}
	urn := resource.URN(request.Urn)
	if _, live := plan.Family.Find(request.Olds); !u.Settings.RawMarkers && plan.IsRespelling(urn, live) {
		u.keepLiveMarkers(urn, live)
		return diffLeavingMarkers(ctx, plan, request, next)
	}
	if plan.IgnoresDifference(u.Stack.Name, request.Olds) {
		// The object gets its markers only along with a change that the program asks for.
		response, err := diffLeavingMarkers(ctx, plan, request, next)
		if err != nil || response.Changes == rpc.DiffResponse_DIFF_NONE {
			return response, err
		}
	}
	return p.diffMarking(ctx, u, plan, proto.CloneOf(request), next)
}

// keepLiveMarkers changes a resource's plan, so that any update writes the markers that its object has already.
func (u *Update) keepLiveMarkers(urn resource.URN, live markers.Tags) {
	u.Table.Change(urn, func(row *steps.Row) { row.Plan.Tags = live })
}

// diffLeavingMarkers returns the diff that there is if the object keeps whatever markers it has.
func diffLeavingMarkers(ctx context.Context, plan marking.Plan, request *rpc.DiffRequest, next diffCall) (*rpc.DiffResponse, error) {
	request = proto.CloneOf(request)
	plan.MirrorMarkers(request.Olds, &request.OldInputs, &request.News)
	response, err := next(ctx, request)
	if err == nil && response.Changes == rpc.DiffResponse_DIFF_UNKNOWN {
		err = diffs.FillFromInputs(response, request.OldInputs, request.News)
	}
	return response, err
}

// diffMarking is the Diff of an object that is to get new markers. It answers with the diff that there would be without them, so that
// replaceOnChanges finds nothing of theirs to match. If that diff is empty, it asks for an update that names no property.
func (p *Provider) diffMarking(ctx context.Context, u *Update, plan marking.Plan, request *rpc.DiffRequest, next diffCall) (*rpc.DiffResponse, error) {
	urn := resource.URN(request.Urn)
	_, live := plan.Family.Find(request.Olds)
	oldInputs := plan.WithMarkers(request.OldInputs, live, request.OldInputs)
	unmarked := proto.CloneOf(request)
	unmarked.News = plan.WithMarkers(request.News, live, request.OldInputs)
	// An object that lacks only the store marker gets that from `plunge claim` alone. And an update would run a finished job again.
	staysAsItIs := maps.Equal(live, plan.Tags.WithStore(""))
	if !staysAsItIs {
		var err error
		if staysAsItIs, err = u.Refresh.HasExpired(ctx, p.Instance, request); err != nil {
			return nil, err
		}
	}
	if staysAsItIs {
		unmarked.OldInputs = proto.CloneOf(oldInputs)
	}
	response, err := next(ctx, unmarked)
	if err != nil || diffs.Replaces(response) {
		return response, err
	}
	if response.Changes == rpc.DiffResponse_DIFF_UNKNOWN {
		if err := diffs.FillFromInputs(response, oldInputs, unmarked.News); err != nil {
			return nil, err
		}
	}
	if staysAsItIs {
		u.keepLiveMarkers(urn, live)
		return response, nil
	}

	request.IgnoreChanges = plan.Unignore(request.IgnoreChanges, request.Olds, request.News)
	marked, err := next(ctx, request)
	if err != nil {
		return nil, err
	}
	switch wouldReplace := plan.Placement.CreateOnly || diffs.Replaces(marked); {
	case wouldReplace && len(live) > 0:
		// After a rename the object keeps the markers that it was created with. Its record lists the URN that they name.
		u.keepLiveMarkers(urn, live)
	case wouldReplace:
		return nil, refusal.New(refusal.MarkerRefused, "writing an object's markers would replace it").
			About(request.Urn, "id", request.Id, "cause", "its "+plan.Placement.Property+" cannot be changed in place").
			WithFix("To leave objects of this type unmarked, and delete them on their records' word, set: %s", u.Advice().RecordOwned(urn.Type()))
	case response.Changes == rpc.DiffResponse_DIFF_NONE && marked.Changes != rpc.DiffResponse_DIFF_NONE:
		u.Log.Debug("asked for an update that only writes an object's markers", "urn", urn)
		u.Table.Change(urn, func(row *steps.Row) { row.Plan.OnlyMarkers = true })
		return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_SOME, Stables: marked.Stables, DeleteBeforeReplace: marked.DeleteBeforeReplace}, nil
	}
	return response, nil
}

// diffForRefresh returns the Diff that the default refresh uses. It hides a difference in markers that are to be left alone, so that
// the refresh does not put those back.
func (u *Update) diffForRefresh(next diffCall) diffCall {
	return func(ctx context.Context, request *rpc.DiffRequest) (*rpc.DiffResponse, error) {
		plan := u.Table.Row(resource.URN(request.Urn)).Plan
		// An update that only writes the markers asks for the rest of the object as it is, and so undoes nothing.
		if plan.OnlyMarkers && plan.Family.UpdateStrips() {
			return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_NONE}, nil
		}
		if plan.IgnoresDifference(u.Stack.Name, request.Olds) {
			return diffLeavingMarkers(ctx, plan, request, next)
		}
		return next(ctx, request)
	}
}
