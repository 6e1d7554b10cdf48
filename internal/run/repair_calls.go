package run

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/drift"
	"github.com/plunge-iac/plunge/markers"
)

// This file carries out the repairs that repair.go has had the engine plan.

// UpdateOrRepair is [Provider.Update]. Where the update is to undo a change from outside, the provider is shown that change.
func (p *Provider) UpdateOrRepair(ctx context.Context, request *rpc.UpdateRequest,
	next next[rpc.UpdateRequest, rpc.UpdateResponse],
) (*rpc.UpdateResponse, error) {
	u, urn := p.session.running(), resource.URN(request.Urn)
	if u == nil {
		return p.Update(ctx, request, next)
	}
	planned := u.table.row(urn).repair
	if planned == nil || request.Preview && !planned.isAll {
		return p.PreviewedUpdate(ctx, request, next)
	}
	// A repair brings the object back to its record, so the record stays as it is. What the provider reads back
	// would have the additions too, and the next run would then remove those.
	// The request's outputs will not do for that: the engine unwraps secrets for a provider that does not take them.
	outputs, err := u.asProperties(planned.state.Outputs)
	if err != nil {
		return nil, err
	}
	asRecorded := &rpc.UpdateResponse{Properties: outputs, RefreshBeforeUpdate: planned.state.RefreshBeforeUpdate}
	if request.Preview {
		return asRecorded, nil
	}
	if err := p.showDrift(ctx, u, request, *planned); err != nil {
		return nil, err
	}
	if !planned.isAll {
		u.table.change(urn, func(r *row) { r.shownLive = planned.changed })
		return p.Update(ctx, request, next)
	}
	_, err = p.Update(ctx, request, func(ctx context.Context, request *rpc.UpdateRequest) (*rpc.UpdateResponse, error) {
		response, err := next(ctx, request)
		// Stock Pulumi would not have tried, and would have succeeded.
		if err != nil && ctx.Err() == nil {
			u.session.warn("the change to %s from outside could not be undone, and the run went on: %s", urn, describe(err))
			return asRecorded, nil
		}
		return response, err
	})
	return asRecorded, err
}

// showDrift gives an update the object as it is now. If the update is only a repair, it also asks for what has been
// added to the object, since many providers write the whole object and would take that away.
func (p *Provider) showDrift(ctx context.Context, u *Update, request *rpc.UpdateRequest, planned repair) error {
	urn, read := resource.URN(request.Urn), u.readOnce(p, planned.state)
	if !isFresh(read.readAt) {
		if again := u.readThrough(ctx, p.liveClient, planned.state); again.err == nil {
			read = again
			u.table.changeObject(keyOf(planned.state), func(r *objectRow) { r.lastRead = &read.readResult })
		}
	}
	if read.live == nil {
		return nil
	}
	added := additionsToKeep(urn, request, read.live)
	request.Olds, request.OldInputs = asSeen(urn, request.Olds, request.OldInputs, read.live, planned.changed)
	if !planned.isAll {
		return nil
	}
	request.Olds = joined(request.Olds, added, nil)
	// What is only an output, such as tagsAll, is not asked for.
	maps.DeleteFunc(added.Fields, func(name string, _ *structpb.Value) bool { return !isInput(name, request, read.live) })
	request.OldInputs, request.News = joined(request.OldInputs, added, request.Olds), joined(request.News, added, request.Olds)
	return errors.Join(keepIgnored(request.Olds, read.live.Properties, request.IgnoreChanges), keepIgnored(request.News, read.live.Properties, request.IgnoreChanges))
}

func isInput(name string, request *rpc.UpdateRequest, live *rpc.ReadResponse) bool {
	return request.News.GetFields()[name] != nil || live.Inputs.GetFields()[name] != nil
}

// additionsToKeep picks what has been added to an object's inputs or its tags. The provider is not shown any other
// addition, and so has no reason to remove it.
func additionsToKeep(urn resource.URN, request *rpc.UpdateRequest, live *rpc.ReadResponse) *structpb.Struct {
	family, atRisk := markers.FamilyOf(urn.Type()), &structpb.Struct{}
	if family != nil {
		// On Kubernetes an update leaves most other managers' fields by itself, and must not name them.
		family.KeepLive(atRisk, live.Properties)
	}
	if len(atRisk.Fields) == 0 {
		atRisk = live.Properties
	}
	added := drift.Compare(request.Olds, atRisk, request.OldInputs, false).Added
	tags := markers.Placement{}.Holders(live.Properties)
	maps.DeleteFunc(added.Fields, func(name string, _ *structpb.Value) bool {
		return !isInput(name, request, live) && !slices.Contains(tags, name)
	})
	return added
}

// warnIfNotRecreated follows a create that has failed.
func (u *Update) warnIfNotRecreated(urn resource.URN) {
	if slices.Contains(u.table.recreated(), urn) {
		u.session.warn("%s reads as gone, and could not be created again. Its record is kept. To go on without it, as stock Pulumi would, run: %s",
			urn, u.command("up --refresh=false"))
	}
}
