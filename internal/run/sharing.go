package run

import (
	"context"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/records"
)

// This file finds out whether a state that is about to be deleted has its object in common with one that stays.
// That happens when a create accepts a name that exists, as for a resource that was renamed without an alias.

// managed is a resource's state with that of its provider, which is nil if it is not at hand.
type managed struct{ state, provider *records.State }

// managed looks the provider up in the journal.
func (u *Update) managed(state *records.State) managed {
	urn, _ := state.ProviderURN()
	return withProvider(state, u.journal.States(u.journal.Current(urn)))
}

func withProvider(state *records.State, candidates []*records.State) managed {
	_, id := state.ProviderURN()
	for _, provider := range candidates {
		if provider.IsProvider() && string(provider.ID) == id {
			return managed{state, provider}
		}
	}
	return managed{state: state}
}

// description decrypts a state, for a comparison. What cannot be decrypted is left out.
func (o *openStack) description(m managed) deletevet.Description {
	described := deletevet.Description{Type: m.state.Type, ID: string(m.state.ID), ProviderID: keyOf(m.state).providerID}
	described.Inputs, _ = o.forProvider(m.state.Inputs)
	described.Outputs, _ = o.forProvider(m.state.Outputs)
	if m.provider != nil {
		described.ProviderConfig, _ = o.forProvider(m.provider.Inputs)
	}
	return described
}

// sharer returns the first of the states that stay which has the same object as the one that goes, or nil.
// p is the provider of the one that goes. It is asked only where the IDs are equal, and the states leave it in doubt.
func (u *Update) sharer(ctx context.Context, p *Provider, going managed, staying []managed) *records.State {
	if len(staying) == 0 {
		return nil
	}
	pair := deletevet.Pair{Going: u.description(going)}
	readGoing := sync.OnceValue(func() *rpc.ReadResponse { return readDescribed(ctx, p, going.state.URN, pair.Going) })
	for _, other := range staying {
		pair.Staying = u.description(other)
		if other.state.URN == going.state.URN {
			// An alias has given the resource another type, and its object is being replaced.
			pair.Staying.Type = pair.Going.Type
		}
		if !deletevet.HaveOneID(pair.Going, pair.Staying) {
			continue
		}
		if deletevet.Compare(pair.Going, pair.Staying) == deletevet.Same {
			return other.state
		}
		goingNow, stayingNow := readGoing(), u.readStaying(ctx, other.state, pair.Staying)
		if goingNow != nil && stayingNow != nil && isGone(goingNow) != isGone(stayingNow) {
			continue
		}
		pair.GoingNow, pair.StayingNow = asRead(pair.Going, goingNow), asRead(pair.Staying, stayingNow)
		pair.UpdatesInPlace = func() bool { return updatesInPlace(ctx, p, going.state.URN, pair.GoingNow, pair.Staying.Inputs) }
		if pair.IsOneObject() {
			return other.state
		}
	}
	return nil
}

// readStaying reads each state once in an update, however many deletes have its ID.
func (u *Update) readStaying(ctx context.Context, state *records.State, described deletevet.Description) *rpc.ReadResponse {
	live, known := u.seen.stayingReads.get(state)
	if !known {
		live = readDescribed(ctx, u.session.providerOf(state), state.URN, described)
		u.seen.stayingReads.set(state, live)
	}
	return live
}

// readDescribed returns nil if the object cannot be read. p may be nil.
func readDescribed(ctx context.Context, p *Provider, urn resource.URN, described deletevet.Description) *rpc.ReadResponse {
	if p == nil {
		return nil
	}
	live, _ := readObject(ctx, p.liveClient, urn, described.ID, described.Outputs, described.Inputs)
	return live
}

func asRead(described deletevet.Description, live *rpc.ReadResponse) deletevet.Description {
	if live != nil && !isGone(live) {
		described.Outputs = live.Properties
	}
	return described
}

// updatesInPlace is false where the provider cannot say.
func updatesInPlace(ctx context.Context, p *Provider, urn resource.URN, object deletevet.Description, inputs *structpb.Struct) bool {
	client, err := p.liveClient()
	if err != nil {
		return false
	}
	diff, err := client.Diff(ctx, &rpc.DiffRequest{
		Id: object.ID, Urn: string(urn), Name: urn.Name(), Type: string(urn.Type()), Olds: object.Outputs, OldInputs: object.Inputs, News: inputs,
	})
	return err == nil && diff.Changes != rpc.DiffResponse_DIFF_UNKNOWN && !replaces(diff)
}

// markedSharer returns the live state of the resource that an object's markers name, if that state has the same ID as
// the one that goes. The object is then that resource's.
func (u *Update) markedSharer(going *records.State, object deletevet.Object, all []journal.Listed) *records.State {
	if object.InOtherStore() {
		return nil
	}
	for _, listed := range all {
		if listed.Manages() && !listed.Delete && !listed.PendingReplacement && listed.CanonicalID() == going.CanonicalID() &&
			!u.isForeign(listed.URN) && object.Markers.Name(listed.URN) {
			return listed.State
		}
	}
	return nil
}
