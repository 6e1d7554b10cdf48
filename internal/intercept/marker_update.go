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
)

// This file limits the effects of an update that only writes an object's markers. Stock Pulumi would have made no update at all.

// leaveOutOutsideChanges changes the outputs that such an update has returned, in place. They show the object as it is now, with whatever others
// have added or changed. If that were recorded, the next run would remove it, or even replace the object. So each property that the provider's
// next diff would name gets its recorded value back. The others stay, since the provider may need one such as a new fingerprint of the tags.
//
// asked is the request as the engine has sent it. The outputs stand as they are, unless the provider confirms that it finds no change in the result.
func (p *Provider) leaveOutOutsideChanges(ctx context.Context, u *Update, asked *rpc.UpdateRequest, outputs *structpb.Struct) {
	urn := resource.URN(asked.Urn)
	plan, state := u.Table.Row(urn).Marking, u.Start.StateOfCall(urn, asked.Id)
	// Stock Pulumi would have updated a resource that has init errors. A provider that strips live values diffs from its last inputs,
	// which updateOnlyMarkers has seen to.
	if state == nil || len(state.InitErrors) > 0 || len(outputs.GetFields()) == 0 || plan.Family.UpdateStrips() {
		return
	}
	stored, err := u.Stack.Keys.ForEngine(state.Outputs)
	if err != nil {
		return
	}
	// The request has what the engine's own refresh has found, but may have lost its secret marks.
	recorded := withMarkersOf(plan.Placement, asked.Olds, outputs)
	props.KeepSecrets(recorded, stored)
	plan.Write(&asked.News)
	result, restored, err := restoreUntilSettled(outputs, recorded, func(olds *structpb.Struct) (*rpc.DiffResponse, error) {
		return p.nextDiff(ctx, asked, olds)
	})
	if err != nil {
		u.Log.Debug("the outputs of an update for the markers could not be compared with the program", "urn", urn, "code", status.Code(err))
		return
	}
	added := drift.Compare(recorded, outputs, asked.OldInputs, false).Added
	if slices.ContainsFunc(restored, func(name string) bool { return added.Fields[name] != nil }) {
		u.Table.Change(urn, func(row *steps.Row) { row.Drift.HasAdditions = true })
	}
	outputs.Fields = result.Fields
}

// nextDiff returns the diff that the next run would get, if an update were recorded with these outputs.
func (p *Provider) nextDiff(ctx context.Context, update *rpc.UpdateRequest, outputs *structpb.Struct) (*rpc.DiffResponse, error) {
	client, err := p.Instance.Client()
	if err != nil {
		return nil, err
	}
	inputs := p.Instance.Sendable(update.News)
	request := &rpc.DiffRequest{
		Id: update.Id, Urn: update.Urn, Name: update.Name, Type: update.Type, IgnoreChanges: update.IgnoreChanges,
		Olds: p.Instance.Sendable(outputs), OldInputs: inputs, News: inputs,
	}
	diff, err := client.Diff(ctx, request)
	if err != nil {
		return nil, err
	}
	return diffs.Resolved(diff, request), nil
}

// restoreUntilSettled gives a copy of outputs the recorded value of each property that diffFrom names, until that finds no change. It returns
// the copy and the names of those properties. If the recorded values do not settle the diff either, it returns outputs and no names.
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
		case err != nil || !diffs.HasChanges(diff):
			return result, restored, err
		case len(differing) == 0:
			return outputs, nil, nil
		}
		// A diff may name no property, or an input whose output has another name.
		named := diffs.ChangedAmong(diff, differing)
		if len(named) == 0 {
			named = slices.Clone(differing)
		}
		for _, name := range named {
			if result.Fields[name] = recorded.Fields[name]; recorded.Fields[name] == nil {
				delete(result.Fields, name)
			}
		}
		delete(result.Fields, props.RawStateKey)
		restored = append(restored, named...)
		differing = slices.DeleteFunc(differing, func(name string) bool { return slices.Contains(named, name) })
	}
}

// withMarkersOf returns a copy of recorded outputs that has the markers of newer ones, in the same places.
func withMarkersOf(placement markers.Placement, recorded, newer *structpb.Struct) *structpb.Struct {
	copied := &structpb.Struct{Fields: map[string]*structpb.Value{}}
	proto.Merge(copied, recorded)
	for _, holder := range placement.Holders(newer) {
		props.Place(copied, holder)
	}
	placement.Mirror(copied, newer)
	return copied
}

// updateOnlyMarkers writes the markers through a provider, such as Kubernetes, whose update removes live values that the inputs lack. It
// reads the object, and sends what it has now as the inputs, with the markers added. The program's inputs would take off the fields that
// others have set, as with `kubectl edit`, where stock Pulumi would have made no update at all.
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

// keepProgramInputs puts the program's inputs in the output in which some providers keep the inputs of their last update. Their next
// diff starts from those, and would take the live values that updateOnlyMarkers has sent for ones that the program has dropped.
func keepProgramInputs(outputs, inputs *structpb.Struct) {
	if kept := props.Object(outputs.GetFields()[markers.InputsKey]); kept != nil {
		kept.Fields = proto.CloneOf(inputs).GetFields()
	}
}
