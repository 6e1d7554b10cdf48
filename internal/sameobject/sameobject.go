// Package sameobject decides whether two stored states stand for one object in the cloud. An equal ID does not prove
// that: two accounts can each have an object of one name.
//
// It applies package deletevet's definition where no provider can be asked. It works on values alone, and must not know
// the store, any provider or the secrets key.
package sameobject

import (
	"slices"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/records"
)

// describeStored describes a state with its secrets left as ciphertext, so a secret tells no two objects apart.
func describeStored(state *records.State) deletevet.Description {
	_, providerID := state.ProviderURN()
	described := deletevet.Description{Type: state.Type, ID: string(state.ID), ProviderID: providerID}
	// These cannot fail for properties that were read from JSON.
	described.Inputs, _ = structpb.NewStruct(state.Inputs)
	described.Outputs, _ = structpb.NewStruct(state.Outputs)
	return described
}

// Possibly reports whether two states have one type and ID, and nothing shows that they hold two objects.
// It is for states that are known to be of one resource, so an ID that all resources of the type share will do.
func Possibly(a, b *records.State) bool {
	if a.Type != b.Type || a.CanonicalID() != b.CanonicalID() {
		return false
	}
	x, y := describeStored(a), describeStored(b)
	return !deletevet.HaveOneID(x, y) || deletevet.Compare(x, y) != deletevet.Different
}

// Certainly reports whether two states, of any resources, show that they hold one object.
func Certainly(a, b *records.State) bool {
	if a.Type != b.Type || a.CanonicalID() != b.CanonicalID() {
		return false
	}
	x, y := describeStored(a), describeStored(b)
	return deletevet.Pair{Going: x, GoingNow: x, Staying: y, StayingNow: y, UpdatesInPlace: func() bool { return false }}.IsOneObject()
}

// AcrossEdit recognises an object across a `state rename`, `move` or `edit`. An edit drops its time.
func AcrossEdit(was, is *records.State) bool {
	if was.Created == nil || is.Created == nil {
		return was.ID != "" && Possibly(was, is)
	}
	return was.Created.Equal(*is.Created) && Possibly(was, is)
}

// Find returns the first of the states that may stand for an object which a provider has just read, or nil.
func Find(states []*records.State, read deletevet.Description) *records.State {
	for _, state := range states {
		stored := deletevet.Description{Type: read.Type, ID: string(state.ID)}
		if !deletevet.HaveOneID(stored, read) {
			continue
		}
		stored.Outputs, _ = structpb.NewStruct(state.Outputs)
		if deletevet.Compare(stored, read) != deletevet.Different {
			return state
		}
	}
	return nil
}

// Index indexes the states of a snapshot by their canonical IDs.
type Index map[string][]*records.State

// NewIndex indexes the states of a snapshot.
func NewIndex(states []*records.State) Index {
	index := Index{}
	for _, state := range states {
		index[state.CanonicalID()] = append(index[state.CanonicalID()], state)
	}
	return index
}

// HoldsObjectOf reports whether the snapshot holds the object that a state of another snapshot does.
func (index Index) HoldsObjectOf(was *records.State) bool {
	candidates := index[was.CanonicalID()]
	// The first test is cheap, and settles it for nearly all states.
	return slices.ContainsFunc(candidates, func(is *records.State) bool {
		// Only its time of creation tells of a resource that has been renamed and has no ID of its own.
		createdAtOnce := was.Created != nil && is.Created != nil && was.Created.Equal(*is.Created)
		hasNoID := func() bool { return !deletevet.HaveOneID(describeStored(was), describeStored(is)) }
		return (was.URN == is.URN || createdAtOnce && hasNoID()) && AcrossEdit(was, is)
	}) || slices.ContainsFunc(candidates, func(is *records.State) bool { return Certainly(was, is) })
}
