package intercept

import (
	"context"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/marking"
	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/internal/vetting"
	"github.com/plunge-iac/plunge/markers"
)

// Read passes the engine's read on, and notes whether the object exists and which markers it has. An update or a delete that follows can
// then be vetted without another read. If the read is for an import, it refuses an object that the stack cannot take as its own.
func (p *Provider) Read(ctx context.Context, request *rpc.ReadRequest, next provider.Call[rpc.ReadRequest, rpc.ReadResponse]) (*rpc.ReadResponse, error) {
	u, urn := p.running(), resource.URN(request.Urn)
	response, err := next(ctx, request)
	// For an object that exists and is not ready, a provider returns an error that has the object's state.
	live, isPartial := provider.PartialState(response, err)
	if u == nil || !urn.IsValid() || err != nil && !isPartial {
		return response, err
	}
	seen := provider.Observe(urn, live)
	seen.ReadAt, seen.ByEngine = time.Now(), true
	// A read can return another ID than it was asked for, and a later call may use either.
	for _, id := range []string{request.Id, live.Id} {
		key := recorded.Key{ProviderID: p.Instance.ID(), URN: urn, ID: resource.ID(id)}
		u.Table.ChangeObject(key, func(object *steps.Object) { object.LastRead = &seen })
	}
	if !markers.InFamily(urn.Type()) {
		return response, err
	}
	// A refresh sends the recorded outputs. An import, and a `get`, send only the ID.
	if len(request.Properties.GetFields()) > 0 {
		keepOtherStoreOutOfInputs(u.Stack.Owners(), urn, request.Inputs, live.Inputs)
		if isPartial {
			err = provider.EditPartialState(err, func(state *rpc.ErrorResourceInitFailed) { state.Inputs = live.Inputs })
		}
	} else if refused := p.vetImport(ctx, u, urn, live, seen); refused != nil {
		return nil, p.toEngine(refused)
	}
	return response, err
}

// keepOtherStoreOutOfInputs keeps a refresh from putting another store's ID among a resource's inputs. The outputs still show it.
// `plunge stack adopt` takes the ID in the inputs for that of the store which the stack has come from, and accepts it from then on. With
// a stranger's ID there, the stack could delete an object that the stranger has taken over.
func keepOtherStoreOutOfInputs(rules owners.Rules, urn resource.URN, before, refreshed *structpb.Struct) {
	family := markers.FamilyOf(urn.Type())
	if _, now := family.Find(refreshed); rules.InOtherStore(now) {
		_, had := family.Find(before)
		markers.Rewrite(refreshed, now.WithStore(had.Store()))
	}
}

// vetImport follows a read by ID alone, and returns a refusal if that is for an import of an object which the stack cannot take. In an
// update, the row says whether it is an import or a `get`. A preview cannot tell yet, so it vets both, and [vetting.Import] keeps any
// refusal for the preview's end.
func (p *Provider) vetImport(ctx context.Context, u *Update, urn resource.URN, live *rpc.ReadResponse, seen provider.Observation) error {
	if seen.Gone || !u.Command.IsPreview && !u.Table.Row(urn).WhatHasBegun().IsImport {
		return nil
	}
	if u.Command.IsImport() {
		// `pulumi import` generates code from these inputs, and that code must not have the markers.
		placement, _ := markers.FamilyOf(urn.Type()).Find(live.Inputs)
		live.Inputs = marking.Plan{Placement: placement}.WithMarkersReplaced(live.Inputs, nil, nil)
	}
	if u.Settings.NoMarkers {
		return nil
	}
	plan, err := p.planMarkers(ctx, u, urn, nil, live.Inputs)
	if err != nil {
		return err
	}
	return vetting.Import(u.Update, p.Instance, urn, live.Id, plan, seen.Markers)
}
