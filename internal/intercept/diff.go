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

// This file has an existing object get its markers by an update, as after an import or a rename. Getting them must never replace the
// object. In a request, Olds are the object's recorded outputs, and the markers in those are called its "live" ones.

type diffCall = provider.Call[rpc.DiffRequest, rpc.DiffResponse]

// Diff returns the provider's diff, changed so that the engine also plans a step that writes missing markers, or undoes drift which the
// default refresh has found. It notes in the row if the object is to be replaced, and may have the engine delete it first.
func (p *Provider) Diff(ctx context.Context, request *rpc.DiffRequest, next diffCall) (*rpc.DiffResponse, error) {
	u, urn := p.running(), resource.URN(request.Urn)
	// The engine also diffs in a refresh of its own, before the program starts, only to show what has drifted.
	if u == nil || !u.ProgramStarted.Load() {
		return next(ctx, request)
	}
	// AwaitsResult is unset for a resource that the program has not yet registered. The engine diffs such resources before a
	// delete-first replacement, to see which dependents have to be replaced with it. Drift must play no part in that answer.
	row := u.Table.Row(urn)
	if row.AwaitsResult {
		restoreAfterRemediation(row.Marking, request)
	}
	response, err := p.diffWithMarkers(ctx, u, row.Marking, request, next)
	if err == nil && row.AwaitsResult && !diffs.Replaces(response) {
		response, err = u.Refresh.Diff(ctx, p.Instance, request, response, u.diffForRefresh(next))
	}
	if err != nil {
		return nil, p.toEngine(err)
	}
	if diffs.Replaces(response) {
		u.Table.Change(urn, func(row *steps.Row) { row.ReplacesID = resource.ID(request.Id) })
	}
	u.chooseReplaceOrder(urn, response)
	return response, nil
}

// restoreAfterRemediation puts back the markers that a policy's remediation has dropped, by replacing the inputs after Check. It did the
// same in the last run, so the old inputs lack them too, and are given those that the outputs show.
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

// diffWithMarkers returns the provider's diff. A difference between the object's markers and the plan's counts as a change only if the
// markers need to be written, and an update for that alone is harmless.
func (p *Provider) diffWithMarkers(ctx context.Context, u *Update, plan marking.Plan, request *rpc.DiffRequest, next diffCall) (*rpc.DiffResponse, error) {
	if plan.LeavesMarkers {
		return diffLeavingMarkers(ctx, plan, request, next)
	}
	if !plan.ChangesMarkers(request.Olds, request.News) {
		return next(ctx, request)
	}
	urn := resource.URN(request.Urn)
	// Markers that name the resource already, with its URN escaped in another way, are not worth an update.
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
	return p.diffNewMarkers(ctx, u, plan, proto.CloneOf(request), next)
}

// keepLiveMarkers changes a resource's plan, so that any update writes the markers that its object has already.
func (u *Update) keepLiveMarkers(urn resource.URN, live markers.Tags) {
	u.Table.Change(urn, func(row *steps.Row) { row.Marking.Tags = live })
}

// diffLeavingMarkers returns the diff that there would be if the object kept whatever markers it has. If the provider leaves the diff to
// the engine, it is worked out here, since the engine would count the markers as a change.
func diffLeavingMarkers(ctx context.Context, plan marking.Plan, request *rpc.DiffRequest, next diffCall) (*rpc.DiffResponse, error) {
	request = proto.CloneOf(request)
	plan.MirrorMarkers(request.Olds, &request.OldInputs, &request.News)
	response, err := next(ctx, request)
	if err == nil && response.Changes == rpc.DiffResponse_DIFF_UNKNOWN {
		err = diffs.FillFromInputs(response, request.OldInputs, request.News)
	}
	return response, err
}

// diffNewMarkers is the Diff of an object whose markers differ from the plan's. It asks the provider twice: with the markers as they
// are, for what the program changes, and with the new ones, to learn whether those can be written in place.
//
// The engine gets the first answer, so that replaceOnChanges cannot match a change to the markers. If that answer has no change, the
// engine is asked for an update that names no property. If writing the markers would replace the object, it keeps those that it has, or
// the run is refused if it has none.
func (p *Provider) diffNewMarkers(ctx context.Context, u *Update, plan marking.Plan, request *rpc.DiffRequest, next diffCall) (*rpc.DiffResponse, error) {
	urn := resource.URN(request.Urn)
	_, live := plan.Family.Find(request.Olds)
	oldInputs := plan.WithMarkersReplaced(request.OldInputs, live, request.OldInputs)
	unmarked := proto.CloneOf(request)
	unmarked.News = plan.WithMarkersReplaced(request.News, live, request.OldInputs)
	// Two kinds of object get no update for their markers. One lacks only the marker that names the store, which `plunge claim` can add.
	// The other has removed itself, as a finished Kubernetes Job may, and an update would run it again.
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
			WithFix("To leave objects of this type unmarked, so that they are deleted without a check of their owner, set: %s", u.Advice().RecordOwnedSetting(urn.Type()))
	case response.Changes == rpc.DiffResponse_DIFF_NONE && marked.Changes != rpc.DiffResponse_DIFF_NONE:
		u.Log.Debug("asked for an update that only writes an object's markers", "urn", urn)
		u.Table.Change(urn, func(row *steps.Row) { row.Marking.OnlyMarkers = true })
		return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_SOME, Stables: marked.Stables, DeleteBeforeReplace: marked.DeleteBeforeReplace}, nil
	}
	return response, nil
}

// diffForRefresh wraps next for the default refresh, which asks the provider what an update would undo. Where a difference in the
// markers is no reason for an update, the wrapper hides it, so that the refresh does not take it for drift.
func (u *Update) diffForRefresh(next diffCall) diffCall {
	return func(ctx context.Context, request *rpc.DiffRequest) (*rpc.DiffResponse, error) {
		plan := u.Table.Row(resource.URN(request.Urn)).Marking
		// Such an update leaves the rest of the object as it is, and so undoes no drift. See withLiveInputs.
		if plan.OnlyMarkers && plan.Family.UpdateStrips() {
			return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_NONE}, nil
		}
		if plan.IgnoresDifference(u.Stack.Name, request.Olds) {
			return diffLeavingMarkers(ctx, plan, request, next)
		}
		return next(ctx, request)
	}
}
