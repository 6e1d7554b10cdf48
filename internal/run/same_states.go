package run

import (
	"slices"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/records"
)

// This file applies package deletevet's definition of "the same object" to stored states, where no provider can be asked.

// describeStored leaves the secrets as ciphertext.
func describeStored(state *records.State) deletevet.Description {
	described := deletevet.Description{Type: state.Type, ID: string(state.ID), ProviderID: keyOf(state).providerID}
	// What was read from JSON converts.
	described.Inputs, _ = structpb.NewStruct(state.Inputs)
	described.Outputs, _ = structpb.NewStruct(state.Outputs)
	return described
}

// mayHoldOneObject reports whether two states have one type and ID, and nothing shows that they hold two objects.
// It is for states that are known to be of one resource, so an ID that all resources of the type share will do.
func mayHoldOneObject(a, b *records.State) bool {
	if a.Type != b.Type || a.CanonicalID() != b.CanonicalID() {
		return false
	}
	x, y := describeStored(a), describeStored(b)
	return !deletevet.HaveOneID(x, y) || deletevet.Compare(x, y) != deletevet.Different
}

// holdOneObject reports whether two states, of any resources, show that they hold one object.
func holdOneObject(a, b *records.State) bool {
	if a.Type != b.Type || a.CanonicalID() != b.CanonicalID() {
		return false
	}
	x, y := describeStored(a), describeStored(b)
	return deletevet.Pair{Going: x, GoingNow: x, Staying: y, StayingNow: y, UpdatesInPlace: func() bool { return false }}.IsOneObject()
}

// sameObject recognises an object across a `state rename`, `move` or `edit`. An edit drops its time.
func sameObject(was, is *records.State) bool {
	if was.Created == nil || is.Created == nil {
		return was.ID != "" && mayHoldOneObject(was, is)
	}
	return was.Created.Equal(*is.Created) && mayHoldOneObject(was, is)
}

// statesByID indexes the states of a snapshot by their canonical IDs.
type statesByID map[string][]*records.State

func indexByID(states []*records.State) statesByID {
	index := statesByID{}
	for _, state := range states {
		index[state.CanonicalID()] = append(index[state.CanonicalID()], state)
	}
	return index
}

// holdsObjectOf reports whether the snapshot holds the object that a state of another snapshot does.
func (index statesByID) holdsObjectOf(was *records.State) bool {
	candidates := index[was.CanonicalID()]
	// The first test is cheap, and settles it for nearly all states.
	return slices.ContainsFunc(candidates, func(is *records.State) bool {
		// Only its time of creation tells of a resource that has been renamed and has no ID of its own.
		createdAtOnce := was.Created != nil && is.Created != nil && was.Created.Equal(*is.Created)
		hasNoID := func() bool { return !deletevet.HaveOneID(describeStored(was), describeStored(is)) }
		return (was.URN == is.URN || createdAtOnce && hasNoID()) && sameObject(was, is)
	}) || slices.ContainsFunc(candidates, func(is *records.State) bool { return holdOneObject(was, is) })
}
