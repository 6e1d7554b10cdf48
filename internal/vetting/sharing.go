package vetting

import (
	"context"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/diffs"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/records"
)

// This file finds out whether a state that is about to be deleted has its object in common with one that stays.
// That happens when a create accepts a name that exists, as for a resource that was renamed without an alias.

// withProviderAmong pairs a state with that one of the candidates which is its provider's.
func withProviderAmong(state *records.State, candidates []*records.State) steps.Managed {
	_, id := state.ProviderURN()
	for _, candidate := range candidates {
		if candidate.IsProvider() && string(candidate.ID) == id {
			return steps.Managed{State: state, Provider: candidate}
		}
	}
	return steps.Managed{State: state}
}

// sharer returns the first of the states that stay which has the same object as the one that goes, or nil.
// p is the provider of the one that goes. It is asked only where the IDs are equal, and the states leave it in doubt.
func (f *Final) sharer(ctx context.Context, p *provider.Instance, going steps.Managed, staying []steps.Managed) *records.State {
	if len(staying) == 0 {
		return nil
	}
	keys := f.Update.Stack.Keys
	pair := deletevet.Pair{Going: keys.Describe(going.State, going.Provider)}
	readGoing := sync.OnceValue(func() *rpc.ReadResponse { return readDescribed(ctx, p, going.State.URN, pair.Going) })
	for _, other := range staying {
		pair.Staying = keys.Describe(other.State, other.Provider)
		if other.State.URN == going.State.URN {
			// An alias has given the resource another type, and its object is being replaced.
			pair.Staying.Type = pair.Going.Type
		}
		if !deletevet.HaveOneID(pair.Going, pair.Staying) {
			continue
		}
		if deletevet.Compare(pair.Going, pair.Staying) == deletevet.Same {
			return other.State
		}
		goingNow, stayingNow := readGoing(), f.readStaying(ctx, other.State, pair.Staying)
		if goingNow != nil && stayingNow != nil && provider.IsGone(goingNow) != provider.IsGone(stayingNow) {
			continue
		}
		pair.GoingNow, pair.StayingNow = asRead(pair.Going, goingNow), asRead(pair.Staying, stayingNow)
		pair.UpdatesInPlace = func() bool { return updatesInPlace(ctx, p, going.State.URN, pair.GoingNow, pair.Staying.Inputs) }
		if pair.IsOneObject() {
			return other.State
		}
	}
	return nil
}

// readStaying reads each state once in an update, however many deletes have its ID.
func (f *Final) readStaying(ctx context.Context, state *records.State, described deletevet.Description) *rpc.ReadResponse {
	live, known := f.stayingReads.Get(state)
	if !known {
		live = readDescribed(ctx, f.Update.Providers.Of(state), state.URN, described)
		f.stayingReads.Set(state, live)
	}
	return live
}

// readDescribed returns nil if the object cannot be read. p may be nil.
func readDescribed(ctx context.Context, p *provider.Instance, urn resource.URN, described deletevet.Description) *rpc.ReadResponse {
	if p == nil {
		return nil
	}
	live, _ := provider.Read(ctx, p.Client, urn, described.ID, described.Outputs, described.Inputs)
	return live
}

func asRead(described deletevet.Description, live *rpc.ReadResponse) deletevet.Description {
	if live != nil && !provider.IsGone(live) {
		described.Outputs = live.Properties
	}
	return described
}

// updatesInPlace is false where the provider cannot say.
func updatesInPlace(ctx context.Context, p *provider.Instance, urn resource.URN, object deletevet.Description, inputs *structpb.Struct) bool {
	client, err := p.Client()
	if err != nil {
		return false
	}
	diff, err := client.Diff(ctx, &rpc.DiffRequest{
		Id: object.ID, Urn: string(urn), Name: urn.Name(), Type: string(urn.Type()), Olds: object.Outputs, OldInputs: object.Inputs, News: inputs,
	})
	return err == nil && diff.Changes != rpc.DiffResponse_DIFF_UNKNOWN && !diffs.Replaces(diff)
}

// markedSharer returns the live state of the resource that an object's markers name, if that state has the same ID as
// the one that goes. The object is then that resource's.
func markedSharer(rules owners.Rules, going *records.State, object deletevet.Object, all []journal.Listed) *records.State {
	if object.InOtherStore() {
		return nil
	}
	for _, listed := range all {
		if recorded.IsLive(listed.State) && listed.CanonicalID() == going.CanonicalID() && !rules.IsForeign(listed.URN) && object.Markers.Name(listed.URN) {
			return listed.State
		}
	}
	return nil
}
