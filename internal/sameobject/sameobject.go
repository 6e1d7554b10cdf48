// Package sameobject decides whether two resource states, as Pulumi stores them, stand for the same object in the
// cloud. An equal ID does not prove that: two accounts can each have an object of the same name.
//
// The rules are those of package deletevet, which compares the type, the ID, and outputs such as the ARN and the region.
// This package applies them where no provider can be asked, as in a `stack import`. Stored states often leave the
// question open, so the caller chooses what doubt means: [Possibly] answers yes, and [Certainly] answers no.
//
// It works on values alone, and must not know the store, any provider or the secrets key.
package sameobject

import (
	"slices"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/records"
)

// describeStored converts a state to the form that deletevet compares. Secrets stay encrypted, and one value can have
// many ciphertexts, so a secret never shows that two objects differ. The provider's configuration is not in the state,
// so two states are known to be in the same account only if they refer to the same provider ID.
func describeStored(state *records.State) deletevet.Description {
	_, providerID := state.ProviderURN()
	described := deletevet.Description{Type: state.Type, ID: string(state.ID), ProviderID: providerID}
	// These cannot fail for properties that were read from JSON.
	described.Inputs, _ = structpb.NewStruct(state.Inputs)
	described.Outputs, _ = structpb.NewStruct(state.Outputs)
	return described
}

// Possibly reports whether two states have the same type and ID, and nothing in them, such as two ARNs or two regions,
// shows that they stand for different objects.
//
// The caller needs some other reason to think that the states are of one resource, such as an equal URN, because even
// an ID that identifies nothing counts as equal: the empty ID of a component, or the "none" of every random password.
func Possibly(a, b *records.State) bool {
	if a.Type != b.Type || a.CanonicalID() != b.CanonicalID() {
		return false
	}
	x, y := describeStored(a), describeStored(b)
	// The IDs are equal, so HaveOneID is false only if they identify nothing. Compare would call such states different.
	return !deletevet.HaveOneID(x, y) || deletevet.Compare(x, y) != deletevet.Different
}

// Certainly reports whether two states, which may be of different resources, show that they stand for the same object.
// They need the same type and ID, and further evidence: an ID that is unique in the whole cloud, an equal ARN or
// Kubernetes UID, or the same provider together with equal inputs or equal outputs. The order of a and b does not matter.
func Certainly(a, b *records.State) bool {
	if a.Type != b.Type || a.CanonicalID() != b.CanonicalID() {
		return false
	}
	x, y := describeStored(a), describeStored(b)
	// Nothing is being deleted here, and no provider can be asked. So each stored state also takes the place of a fresh
	// Read, and the evidence that a Diff could give is taken to be absent.
	return deletevet.Pair{Going: x, GoingNow: x, Staying: y, StayingNow: y, UpdatesInPlace: func() bool { return false }}.IsOneObject()
}

// AfterRename reports whether a later state, is, stands for the same object as an earlier one, was, although the URN may
// have changed in between, as it does with `pulumi state rename`, `state move`, `state edit` or an alias.
//
// Those keep a state's creation time, so the states must have the same one, and must pass [Possibly]. A state from an
// old checkpoint, or one edited by hand, may have no creation time. Then Possibly decides alone, except that states with
// an empty ID never match, since nothing would tell one component from another of its type.
func AfterRename(was, is *records.State) bool {
	if was.Created == nil || is.Created == nil {
		return was.ID != "" && Possibly(was, is)
	}
	return was.Created.Equal(*is.Created) && Possibly(was, is)
}

// Find returns the first of the states that may stand for an object which a provider has just read, or nil. A state may
// do so if it has the object's ID, and its outputs do not show that it is of another object. An empty ID, or "none",
// matches no state. Find does not look at the states' own type: it takes them all to be of the type that was read.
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

// Index holds the states of a snapshot by ID. Its keys are spelled as by [records.CanonicalID], which puts Azure's IDs in
// lower case.
type Index map[string][]*records.State

// NewIndex indexes the states of a snapshot.
func NewIndex(states []*records.State) Index {
	index := Index{}
	for _, state := range states {
		index[state.CanonicalID()] = append(index[state.CanonicalID()], state)
	}
	return index
}

// HoldsObjectOf reports whether the indexed snapshot has a state for the object that was, a state of another snapshot,
// stands for. Callers use it to list the objects that would lose their record if one snapshot replaced the other.
//
// A state of the same resource counts if it passes [AfterRename]. Any other state counts only if it passes [Certainly].
func (index Index) HoldsObjectOf(was *records.State) bool {
	candidates := index[was.CanonicalID()]
	// Nearly every resource keeps its URN, so the search for the same resource comes first.
	return slices.ContainsFunc(candidates, func(is *records.State) bool {
		// Certainly never matches a resource whose ID identifies nothing, such as a random password. If such a resource
		// has been renamed, only its creation time shows that it is the same one.
		sameCreationTime := was.Created != nil && is.Created != nil && was.Created.Equal(*is.Created)
		idIdentifiesNothing := func() bool { return !deletevet.HaveOneID(describeStored(was), describeStored(is)) }
		return (was.URN == is.URN || sameCreationTime && idIdentifiesNothing()) && AfterRename(was, is)
	}) || slices.ContainsFunc(candidates, func(is *records.State) bool { return Certainly(was, is) })
}
