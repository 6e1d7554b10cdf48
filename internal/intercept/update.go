package intercept

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/marking"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/internal/vetting"
	"github.com/plunge-iac/plunge/markers"
)

type updateCall = provider.Call[rpc.UpdateRequest, rpc.UpdateResponse]

// Update refuses to write over another owner's markers. Where the update is to undo a change from outside, the provider is shown that change.
func (p *Provider) Update(ctx context.Context, request *rpc.UpdateRequest, next updateCall) (_ *rpc.UpdateResponse, err error) {
	defer func() { err = p.toEngine(err) }()
	u, urn := p.running(), resource.URN(request.Urn)
	if err := p.admit(ctx, u, request.Urn, request.Preview); err != nil {
		return nil, err
	}
	if u == nil {
		return next(ctx, request)
	}
	repair := u.Table.Row(urn).Drift.Repair
	switch {
	case repair != nil && repair.IsWholeUpdate:
		return p.onlyRepair(ctx, u, *repair, request, next)
	case request.Preview:
		return p.previewUpdate(ctx, u, request, next)
	case repair != nil:
		if err := u.Refresh.ShowDrift(ctx, p.Instance, request, *repair); err != nil {
			return nil, err
		}
	}
	return p.vetAndUpdate(ctx, u, request, next)
}

// onlyRepair is an update that the program has not asked for, and that only undoes a change from outside. The record stays as it is.
func (p *Provider) onlyRepair(ctx context.Context, u *Update, repair steps.Repair, request *rpc.UpdateRequest, next updateCall) (*rpc.UpdateResponse, error) {
	asRecorded, err := u.Refresh.AsRecorded(repair)
	if err != nil || request.Preview {
		return asRecorded, err
	}
	if err := u.Refresh.ShowDrift(ctx, p.Instance, request, repair); err != nil {
		return nil, err
	}
	_, err = p.vetAndUpdate(ctx, u, request, func(ctx context.Context, request *rpc.UpdateRequest) (*rpc.UpdateResponse, error) {
		response, err := next(ctx, request)
		// Stock Pulumi would not have tried this update, and so would have succeeded.
		if err != nil && ctx.Err() == nil {
			u.Report.Warn("the change to %s from outside could not be undone, and the run went on: %s", request.Urn, provider.Message(err))
			return asRecorded, nil
		}
		return response, err
	})
	return asRecorded, err
}

// previewUpdate reads the object's markers for the end of the preview. If the update only writes markers, it answers with the recorded
// outputs. A provider may say that it does not know them yet, and the preview would then update or replace whatever depends on them.
func (p *Provider) previewUpdate(ctx context.Context, u *Update, request *rpc.UpdateRequest, next updateCall) (*rpc.UpdateResponse, error) {
	urn := resource.URN(request.Urn)
	vetting.ReadForPreview(ctx, u.Update, p.Instance, request)
	response, err := next(ctx, request)
	if err != nil || !u.Table.Row(urn).Plan.OnlyMarkers {
		return response, err
	}
	if state := u.Start.StateOfCall(urn, request.Id); state != nil {
		response.Properties, err = u.Stack.Keys.ForEngine(state.Outputs)
	}
	return response, err
}

func (p *Provider) vetAndUpdate(ctx context.Context, u *Update, request *rpc.UpdateRequest, next updateCall) (response *rpc.UpdateResponse, err error) {
	urn := resource.URN(request.Urn)
	plan := u.Table.Row(urn).Plan
	// A policy may have dropped the markers since Check.
	plan.Write(&request.News)
	if plan.LeavesMarkers {
		// The object keeps the markers that it has, unless the program's own tags need the room.
		_, live := plan.Family.Find(request.Olds)
		if fitting, _ := plan.Family.Fit(live, live.Store(), plan.Placement, request.News, p.Instance.Config()); len(fitting) == len(live) {
			plan.MirrorMarkers(request.Olds, &request.OldInputs, &request.News)
		}
	}
	outputs := request.Olds
	if plan.Guarded {
		if outputs, err = vetting.BeforeUpdate(ctx, u.Update, p.Instance, request); err != nil {
			return nil, err
		}
	}
	if plan.ChangesMarkers(outputs, request.News) {
		request.IgnoreChanges = plan.Unignore(request.IgnoreChanges, outputs, request.News)
	}
	// A run that was paused, and whose claims another has taken over, must not start a call.
	if err := u.Stack.Ledger.Confirm(ctx); err != nil {
		return nil, err
	}
	if plan.OnlyMarkers && plan.Family.UpdateStrips() {
		response, err = p.updateOnlyMarkers(ctx, plan, request, next)
	} else {
		response, err = next(ctx, request)
	}
	if err != nil {
		p.explainDeniedTagging(u, plan, urn, request.News, err)
		return nil, err
	}
	u.checkMarkersKept(plan, urn, response.GetProperties())
	u.Refresh.KeepSecrets(ctx, urn, response.GetProperties())
	return response, nil
}

// updateOnlyMarkers asks for the object as it is now, but for its markers. An update with the program's inputs
// would take other managers' fields off it, and stock Pulumi would have made no update at all.
func (p *Provider) updateOnlyMarkers(ctx context.Context, plan marking.Plan, request *rpc.UpdateRequest, next updateCall) (*rpc.UpdateResponse, error) {
	live, err := provider.Read(ctx, p.Instance.Client, resource.URN(request.Urn), request.Id, request.Olds, request.OldInputs)
	if err != nil {
		return nil, err
	}
	if provider.IsGone(live) || live.Inputs == nil {
		return next(ctx, request)
	}
	asItIs := proto.CloneOf(request)
	asItIs.Olds, asItIs.OldInputs, asItIs.News, asItIs.IgnoreChanges = live.Properties, live.Inputs, proto.CloneOf(live.Inputs), nil
	plan.Family.KeepLive(asItIs.News, live.Properties)
	props.KeepSecrets(asItIs.News, live.Properties)
	plan.Placement.Write(asItIs.News, plan.Tags)
	response, err := next(ctx, asItIs)
	if err != nil {
		return nil, provider.EditPartialState(err, func(state *rpc.ErrorResourceInitFailed) {
			keepProgramInputs(state.Properties, request.News)
			state.Inputs = request.News
		})
	}
	keepProgramInputs(response.Properties, request.News)
	return response, nil
}

// keepProgramInputs puts the program's inputs where the provider keeps those of its last update, since its next diff starts from them.
func keepProgramInputs(outputs, inputs *structpb.Struct) {
	if kept := props.Object(outputs.GetFields()[markers.InputsKey]); kept != nil {
		kept.Fields = proto.CloneOf(inputs).GetFields()
	}
}
