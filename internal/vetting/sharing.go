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
// Here the state to be deleted is "going", one that the stack keeps is "staying", and a staying state with the same object is a "sharer".

// withProviderAmong pairs a state with its provider's state, which it looks for by ID among the candidates. If that is not there, the
// result has no provider.
func withProviderAmong(state *records.State, candidates []*records.State) steps.Managed {
	_, id := state.ProviderURN()
	for _, candidate := range candidates {
		if candidate.IsProvider() && string(candidate.ID) == id {
			return steps.Managed{State: state, Provider: candidate}
		}
	}
	return steps.Managed{State: state}
}

// findSharer returns the first staying state that has the same object as the going one, or nil. An equal ID does not prove that, since
// two accounts or regions can each have an object of one name. Where the stored states leave it in doubt, both objects are read.
// p is the going state's provider.
func (f *Final) findSharer(ctx context.Context, p *provider.Instance, going steps.Managed, staying []steps.Managed) *records.State {
	if len(staying) == 0 {
		return nil
	}
	keys := f.Update.Stack.Keys
	pair := deletevet.Pair{Going: keys.Describe(going.State, going.Provider)}
	readGoing := sync.OnceValue(func() *rpc.ReadResponse { return readDescribed(ctx, p, going.State.URN, pair.Going) })
	for _, other := range staying {
		pair.Staying = keys.Describe(other.State, other.Provider)
		if other.State.URN == going.State.URN {
			// These are the old and the new state of one resource. An alias may have changed its type, which does not make them two objects.
			pair.Staying.Type = pair.Going.Type
		}
		if !deletevet.HaveOneID(pair.Going, pair.Staying) {
			continue
		}
		if deletevet.Compare(pair.Going, pair.Staying) == deletevet.Same {
			return other.State
		}
		goingNow, stayingNow := readGoing(), f.readStaying(ctx, other.State, pair.Staying)
		// If one exists and the other does not, they are two objects.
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

// readStaying reads a staying state's object through its own provider, and returns nil if it cannot. It remembers the answer for the
// rest of the run, since many deletes can have one ID.
func (f *Final) readStaying(ctx context.Context, state *records.State, described deletevet.Description) *rpc.ReadResponse {
	live, known := f.stayingReads.Get(state)
	if !known {
		live = readDescribed(ctx, f.Update.Providers.Of(state), state.URN, described)
		f.stayingReads.Set(state, live)
	}
	return live
}

// readDescribed reads the object that a state describes. It returns nil if the read fails, or if p is nil.
func readDescribed(ctx context.Context, p *provider.Instance, urn resource.URN, described deletevet.Description) *rpc.ReadResponse {
	if p == nil {
		return nil
	}
	live, _ := provider.Read(ctx, p.Client, urn, described.ID, described.Outputs, described.Inputs)
	return live
}

// asRead returns the description with the live outputs in place of the stored ones, if the read found the object.
func asRead(described deletevet.Description, live *rpc.ReadResponse) deletevet.Description {
	if live != nil && !provider.IsGone(live) {
		described.Outputs = live.Properties
	}
	return described
}

// updatesInPlace reports whether, by its Diff, the provider could give an object those inputs without replacing it. It is false if the
// provider cannot say.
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

// markedSharer returns the live state of the resource that an object's markers name, if that is a resource of this stack and has the
// same ID as the going state. The object is then that resource's. Otherwise it returns nil.
func markedSharer(rules owners.Rules, going *records.State, object deletevet.Object, all []journal.Listed) *records.State {
	if object.InOtherStore() {
		return nil
	}
	for _, listed := range all {
		if recorded.IsLive(listed.State) && listed.CanonicalID() == going.CanonicalID() && !rules.IsForeign(listed.URN) && object.Markers.NamesResource(listed.URN) {
			return listed.State
		}
	}
	return nil
}
