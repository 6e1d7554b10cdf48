package intercept

import (
	"context"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/diffs"
	"github.com/plunge-iac/plunge/internal/drift"
	"github.com/plunge-iac/plunge/internal/marking"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file limits the effects of an update that only writes an object's markers. Stock Pulumi would have made no update at all.

// updateOnlyMarkers makes such an update, and has it keep what others have added to the object. live is what [vetting.BeforeUpdate] has returned.
func (p *Provider) updateOnlyMarkers(ctx context.Context, u *Update, request *rpc.UpdateRequest, live *rpc.ReadResponse, next updateCall) (_ *rpc.UpdateResponse, err error) {
	plan := u.Table.Row(resource.URN(request.Urn)).Marking
	var sent *rpc.UpdateRequest
	if plan.Family.UpdateStrips() {
		sent, err = p.withLiveInputs(ctx, plan, request)
	} else {
		sent, err = p.withAdditions(ctx, u, plan, request, live)
	}
	if err != nil {
		return nil, err
	}
	if sent == nil {
		return next(ctx, request)
	}
	response, err := next(ctx, sent)
	if err != nil {
		return nil, provider.EditPartialState(err, func(state *rpc.ErrorResourceInitFailed) {
			// The provider's outputs have the additions that it was sent, which the next run would remove.
			if recorded := u.recordedOutputs(request, state.Properties); recorded != nil && !plan.Family.UpdateStrips() {
				delete(recorded.Fields, props.RawStateKey)
				state.Properties = recorded
			}
			keepProgramInputs(state.Properties, request.News)
			state.Inputs = request.News
		})
	}
	keepProgramInputs(response.Properties, request.News)
	return response, nil
}

// withAdditions returns a copy of the request that also asks for what others have added to the object. Many providers write all the tags or
// the whole object, and would otherwise remove that. It asks for the added tags alone, unless the provider confirms that it can make the
// update in place with the rest. It returns nil if there is nothing to keep.
func (p *Provider) withAdditions(ctx context.Context, u *Update, plan marking.Plan, request *rpc.UpdateRequest, live *rpc.ReadResponse) (*rpc.UpdateRequest, error) {
	if live == nil || provider.IsGone(live) {
		return nil, nil
	}
	all, err := u.Refresh.WithAdditions(request, live)
	if all == nil || err != nil {
		return nil, err
	}
	plan.WriteInOwnTags(all.News)
	diff, err := p.askForDiff(ctx, p.diffRequest(all))
	if err == nil && diff.Changes != rpc.DiffResponse_DIFF_UNKNOWN && !diffs.Replaces(diff) {
		return all, nil
	}
	u.Log.Debug("of an object's additions, an update for the markers can ask only for the tags", "urn", request.Urn, "code", status.Code(err))
	onlyTags := proto.CloneOf(request)
	for _, holder := range plan.Placement.Holders(request.News) {
		markers.KeepOthers(onlyTags.News, live.Properties, holder)
	}
	return onlyTags, nil
}

// withLiveInputs is for a provider, such as Kubernetes, whose update removes live values that the inputs lack. It reads the object, and returns
// a copy of the request whose inputs are what the object has now, with the markers added. The program's inputs would take off the fields that
// others have set, as with `kubectl edit`. It returns nil if the object is gone, or if the provider reads back no inputs.
func (p *Provider) withLiveInputs(ctx context.Context, plan marking.Plan, request *rpc.UpdateRequest) (*rpc.UpdateRequest, error) {
	live, err := provider.Read(ctx, p.Instance.Client, resource.URN(request.Urn), request.Id, request.Olds, request.OldInputs)
	if err != nil || provider.IsGone(live) || live.Inputs == nil {
		return nil, err
	}
	asItIs := proto.CloneOf(request)
	asItIs.Olds, asItIs.OldInputs, asItIs.News, asItIs.IgnoreChanges = live.Properties, live.Inputs, proto.CloneOf(live.Inputs), nil
	plan.Family.KeepLive(asItIs.News, live.Properties)
	props.KeepSecrets(asItIs.News, live.Properties)
	plan.Placement.Write(asItIs.News, plan.Tags)
	return asItIs, nil
}

// leaveOutOutsideChanges changes the outputs that such an update has returned, in place. They show the object as it is now, with whatever others
// have added or changed. If that were recorded, the next run would remove it, or even replace the object. So each property that the provider's
// next diff would name gets its recorded value back. The others stay, since the provider may need one such as a new fingerprint of the tags.
//
// asked is the request as the engine has sent it, with the markers. The outputs stand as they are if the provider finds a change even in the recorded ones.
func (p *Provider) leaveOutOutsideChanges(ctx context.Context, u *Update, asked *rpc.UpdateRequest, outputs *structpb.Struct) {
	urn := resource.URN(asked.Urn)
	plan, olds := u.Table.Row(urn).Marking, u.Table.Row(urn).WhatHasBegun().Olds
	// Stock Pulumi would have updated a resource that has init errors. A provider that strips live values diffs from its last inputs,
	// which keepProgramInputs has seen to.
	if len(olds) == 0 || len(olds[0].InitErrors) > 0 || len(outputs.GetFields()) == 0 || plan.Family.UpdateStrips() {
		return
	}
	recorded := u.recordedOutputs(asked, outputs)
	if recorded == nil {
		return
	}
	result, restored, err := restoreUntilSettled(outputs, recorded, func(candidate *structpb.Struct) (*rpc.DiffResponse, error) {
		// This is the diff that the next run would get, if the update were recorded with those outputs.
		request := p.diffRequest(&rpc.UpdateRequest{
			Id: asked.Id, Urn: asked.Urn, Name: asked.Name, Type: asked.Type, IgnoreChanges: asked.IgnoreChanges,
			Olds: candidate, OldInputs: asked.News, News: asked.News,
		})
		diff, err := p.askForDiff(ctx, request)
		if err != nil {
			return nil, err
		}
		return diffs.Resolved(diff, request), nil
	})
	if err != nil {
		u.Log.Debug("an update for the markers keeps the recorded outputs, since the new ones could not be compared with the program", "urn", urn, "code", status.Code(err))
	}
	added := drift.Compare(recorded, outputs, asked.OldInputs, false).Added
	if slices.ContainsFunc(restored, func(name string) bool { return added.Fields[name] != nil }) {
		u.Table.Change(urn, func(row *steps.Row) { row.Drift.HasAdditions = true })
	}
	outputs.Fields = result.Fields
}

// diffRequest returns the request that asks the provider what an update would change.
func (p *Provider) diffRequest(update *rpc.UpdateRequest) *rpc.DiffRequest {
	return &rpc.DiffRequest{
		Id: update.Id, Urn: update.Urn, Name: update.Name, Type: update.Type, IgnoreChanges: update.IgnoreChanges,
		Olds: p.Instance.Sendable(update.Olds), OldInputs: p.Instance.Sendable(update.OldInputs), News: p.Instance.Sendable(update.News),
	}
}

// askForDiff makes a Diff call that the engine has not asked for.
func (p *Provider) askForDiff(ctx context.Context, request *rpc.DiffRequest) (*rpc.DiffResponse, error) {
	client, err := p.Instance.Client()
	if err != nil {
		return nil, err
	}
	return client.Diff(ctx, request)
}

// restoreUntilSettled gives a copy of outputs the recorded value of each property that diffFrom names, until that finds no change. It returns
// the copy and the names of those properties. If the recorded values do not settle the diff either, it returns outputs and no names.
// If diffFrom fails, the copy that comes with the error has all the recorded values, as the record would under stock Pulumi.
func restoreUntilSettled(outputs, recorded *structpb.Struct, diffFrom func(*structpb.Struct) (*rpc.DiffResponse, error)) (_ *structpb.Struct, restored []string, _ error) {
	// Names that begin with two underscores are internal to the provider.
	differing := slices.DeleteFunc(props.Names(recorded, outputs), func(name string) bool {
		return strings.HasPrefix(name, "__") || proto.Equal(recorded.Fields[name], outputs.Fields[name])
	})
	if len(differing) == 0 {
		return outputs, nil, nil
	}
	result := proto.CloneOf(outputs)
	for {
		diff, err := diffFrom(result)
		switch {
		case err != nil:
			restore(result, recorded, differing)
			return result, append(restored, differing...), err
		case !diffs.HasChanges(diff):
			return result, restored, nil
		case len(differing) == 0:
			return outputs, nil, nil
		}
		// A diff may name no property, or an input whose output has another name.
		named := diffs.ChangedAmong(diff, differing)
		if len(named) == 0 {
			named = slices.Clone(differing)
		}
		restore(result, recorded, named)
		restored = append(restored, named...)
		differing = slices.DeleteFunc(differing, func(name string) bool { return slices.Contains(named, name) })
	}
}

// restore gives the named outputs their recorded values, in place.
func restore(outputs, recorded *structpb.Struct, names []string) {
	for _, name := range names {
		if outputs.Fields[name] = recorded.Fields[name]; recorded.Fields[name] == nil {
			delete(outputs.Fields, name)
		}
	}
	delete(outputs.Fields, props.RawStateKey)
}

// recordedOutputs returns a copy of an update's old outputs that has the markers of newer ones, in the same places. It returns nil if it
// cannot tell which of them are secret.
func (u *Update) recordedOutputs(request *rpc.UpdateRequest, newer *structpb.Struct) *structpb.Struct {
	row := u.Table.Row(resource.URN(request.Urn))
	olds := row.WhatHasBegun().Olds
	// The request has what the engine's own refresh has found, and so is newer than the states.
	recorded := u.withSecretMarks(request.Olds, olds)
	if recorded == nil {
		return nil
	}
	for _, holder := range row.Marking.Placement.Holders(newer) {
		props.Place(recorded, holder)
	}
	row.Marking.Placement.Mirror(recorded, newer)
	props.KeepSecrets(recorded, newer)
	return recorded
}

// withSecretMarks returns a copy of a request's old outputs in which each value is secret that is secret in any of the states. The engine
// takes those marks off for a provider that does not accept them. It returns nil if there is no state, or if one cannot be read.
func (u *Update) withSecretMarks(outputs *structpb.Struct, states []*records.State) *structpb.Struct {
	if len(states) == 0 {
		return nil
	}
	marked := &structpb.Struct{Fields: map[string]*structpb.Value{}}
	proto.Merge(marked, outputs)
	for _, state := range states {
		stored, err := u.Stack.Keys.ForEngine(state.Outputs)
		if err != nil {
			return nil
		}
		props.KeepSecrets(marked, stored)
	}
	return marked
}

// keepProgramInputs puts the program's inputs in the output in which some providers keep the inputs of their last update. Their next
// diff starts from those, and would take the live values that updateOnlyMarkers has sent for ones that the program has dropped.
func keepProgramInputs(outputs, inputs *structpb.Struct) {
	if kept := props.Object(outputs.GetFields()[markers.InputsKey]); kept != nil {
		kept.Fields = proto.CloneOf(inputs).GetFields()
	}
}
