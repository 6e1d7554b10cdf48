package intercept

import (
	"cmp"
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"

	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/internal/vetting"
)

type updateCall = provider.Call[rpc.UpdateRequest, rpc.UpdateResponse]

// Update passes an update on with the resource's markers, and refuses it if the object has another owner's. If the update is also a
// "repair", which undoes drift that the default refresh has found, the request gets the live values in place of the recorded ones, so
// that the provider sees what it has to put back.
func (p *Provider) Update(ctx context.Context, request *rpc.UpdateRequest, next updateCall) (_ *rpc.UpdateResponse, err error) {
	defer func() { err = p.toEngine(err) }()
	u, urn := p.running(), resource.URN(request.Urn)
	if err := p.admit(ctx, u, request.Urn, request.Preview); err != nil {
		return nil, err
	}
	if u == nil {
		return next(ctx, request)
	}
	row := u.Table.Row(urn)
	repair := row.Drift.Repair
	if !request.Preview {
		// A policy's remediation may have dropped the markers from the inputs since Check.
		row.Marking.Write(&request.News)
	}
	// The request is changed in place below, and an update for the markers needs it afterwards as the engine has sent it.
	var asked *rpc.UpdateRequest
	if row.Marking.OnlyMarkers {
		asked = proto.CloneOf(request)
	}
	switch {
	case repair != nil && repair.IsOnlyReason:
		return p.updateOnlyForDrift(ctx, u, *repair, request, next)
	case request.Preview:
		return p.previewUpdate(ctx, u, request, next)
	case repair != nil:
		if err := u.Refresh.PrepareRepair(ctx, p.Instance, request, *repair); err != nil {
			return nil, err
		}
	}
	response, err := p.vetAndUpdate(ctx, u, request, next)
	if err == nil && asked != nil {
		p.leaveOutOutsideChanges(ctx, u, asked, response.GetProperties())
	}
	return response, err
}

// updateOnlyForDrift makes an update that the program has not asked for, and that only undoes drift. It answers with the recorded
// outputs, so that the record stays as it is. If the provider fails, that is only a warning.
func (p *Provider) updateOnlyForDrift(ctx context.Context, u *Update, repair steps.Repair, request *rpc.UpdateRequest, next updateCall) (*rpc.UpdateResponse, error) {
	asRecorded, err := u.Refresh.AsRecorded(repair)
	if err != nil || request.Preview {
		return asRecorded, err
	}
	if err := u.Refresh.PrepareRepair(ctx, p.Instance, request, repair); err != nil {
		return nil, err
	}
	var hasFailed bool
	ownership := u.Table.Row(resource.URN(request.Urn)).Marking.Ownership
	_, err = p.vetAndUpdate(ctx, u, request, func(ctx context.Context, request *rpc.UpdateRequest) (*rpc.UpdateResponse, error) {
		response, err := next(ctx, request)
		// Stock Pulumi would not have tried this update, and so would have succeeded.
		if err != nil && ctx.Err() == nil {
			u.Report.Warn("the change to %s from outside could not be undone. The run went on, and the next `up` tries again. The cause: %s", request.Urn, provider.Message(err))
			hasFailed = true
			return asRecorded, nil
		}
		return response, err
	})
	if hasFailed {
		// The recorded outputs stood in for the answer, and say nothing of whether the cloud keeps markers.
		u.Table.Change(resource.URN(request.Urn), func(row *steps.Row) { row.Marking.Ownership = ownership })
	}
	return asRecorded, err
}

// previewUpdate is Update in a preview. It reads the object's markers, which are judged at the preview's end. If the update only writes
// markers, it answers with the recorded outputs. The provider may call those unknown, and the preview would then show an update or a
// replacement of whatever depends on them.
func (p *Provider) previewUpdate(ctx context.Context, u *Update, request *rpc.UpdateRequest, next updateCall) (*rpc.UpdateResponse, error) {
	urn := resource.URN(request.Urn)
	vetting.ReadForPreview(ctx, u.Update, p.Instance, request)
	response, err := next(ctx, request)
	if err != nil || !u.Table.Row(urn).Marking.OnlyMarkers {
		return response, err
	}
	if state := u.Start.StateOfCall(urn, request.Id); state != nil {
		response.Properties, err = u.Stack.Keys.ForEngine(state.Outputs)
	} else if olds := u.withSecretMarks(request.Olds, u.Start.WithID(urn.Type(), request.Id)); olds != nil {
		// The resource has been renamed, and is one of several that have this ID.
		response.Properties = olds
	}
	return response, err
}

// vetAndUpdate makes a real update. It settles which markers the request has, checks that the object is not another owner's, calls the
// provider, and looks at whether the object has kept the markers.
func (p *Provider) vetAndUpdate(ctx context.Context, u *Update, request *rpc.UpdateRequest, next updateCall) (response *rpc.UpdateResponse, err error) {
	urn := resource.URN(request.Urn)
	plan := u.Table.Row(urn).Marking
	// A repair may have given ignored tags their live values.
	plan.WriteInOwnTags(request.News)
	if plan.LeavesMarkers {
		// The object keeps the markers that it has, unless the program's own tags need the room.
		_, live := plan.Family.Find(request.Olds)
		if fitting, _ := plan.Family.Fit(live, live.Store(), plan.Placement, request.News, p.Instance.Config()); len(fitting) == len(live) {
			plan.MirrorMarkers(request.Olds, &request.OldInputs, &request.News)
		}
	}
	var live *rpc.ReadResponse
	if plan.Guarded {
		if live, err = vetting.BeforeUpdate(ctx, u.Update, p.Instance, request); err != nil {
			return nil, err
		}
	}
	if outputs := cmp.Or(live.GetProperties(), request.Olds); plan.ChangesMarkers(outputs, request.News) {
		// An ignoreChanges rule that covers the tags would keep the provider from writing the markers.
		request.IgnoreChanges = plan.Unignore(request.IgnoreChanges, outputs, request.News)
	}
	next = whileLeased(u, next)
	if plan.OnlyMarkers {
		response, err = p.updateOnlyMarkers(ctx, u, request, live, next)
	} else {
		response, err = next(ctx, request)
	}
	if err != nil {
		p.explainDeniedTagging(u, plan, urn, request.News, err)
		return nil, provider.EditPartialState(err, func(state *rpc.ErrorResourceInitFailed) { u.Refresh.KeepSecrets(ctx, urn, state.Properties) })
	}
	u.checkMarkersKept(plan, urn, response.GetProperties())
	u.Refresh.KeepSecrets(ctx, urn, response.GetProperties())
	return response, nil
}
