// Package recorded answers questions about a stack's records that have already been read: which object a state stands
// for, which resource depends on which, and what a stored property holds.
//
// A state is one entry in the resources of a Pulumi checkpoint, and an object is the thing in the cloud that it stands
// for. A record is all that plunge stores for one URN: its states and its pending operations. The current state, if
// there is one, comes first. The others are old states that a replacement has left to be deleted. Markers are the tags
// by which an object names the stack and the resource that own it. docs/formats.md describes records and markers.
//
// The package works on values alone. It must not know the store, any provider or the secrets key.
package recorded

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// Importing is the type of the pending operation of an import. Pulumi's apitype package has no name for it.
const Importing apitype.OperationType = "importing"

// Key names one object in the way that the engine does in a call to a provider. A URN is not enough, since a resource
// that is being replaced has two objects. Those can even have the same ID, if they are under different providers.
type Key struct {
	// ProviderID is the ID of the provider resource, which is the last part of a state's provider reference.
	ProviderID string
	URN        resource.URN
	ID         resource.ID
}

// KeyOf returns the key of a state's object.
func KeyOf(state *records.State) Key {
	_, providerID := state.ProviderURN()
	return Key{ProviderID: providerID, URN: state.URN, ID: state.ID}
}

// StackOf returns the stack that a URN belongs to.
func StackOf(urn resource.URN) records.Stack {
	return records.Stack{Project: string(urn.Project()), Name: string(urn.Stack())}
}

// ReferenceTo returns the provider reference, "<URN>::<ID>", that the states of a provider's resources have.
func ReferenceTo(provider *records.State) records.Reference {
	return records.Reference(string(provider.URN) + "::" + string(provider.ID))
}

// HasObject reports whether a state stands for an object that the stack manages and has not yet deleted. That rules out
// a component, a provider, a view, a resource that is only read, and one that was deleted ahead of its replacement. An
// old state that is waiting to be deleted still has its object.
func HasObject(state *records.State) bool { return state.Manages() && !state.PendingReplacement }

// IsLive reports whether a state has an object that is not waiting to be deleted.
func IsLive(state *records.State) bool { return HasObject(state) && !state.Delete }

// IsCreate reports whether a pending operation is a create.
func IsCreate(operation records.Operation) bool {
	return operation.Type == apitype.OperationTypeCreating
}

// IsComponent reports whether a record, which may be nil, is that of a component resource. The stack's root resource
// is one too.
func IsComponent(record *records.Record) bool {
	return record != nil && len(record.States) > 0 && !record.States[0].Custom
}

// SameID reports whether two IDs are equal for a resource of the URN's type. Letter case is ignored only in Azure's
// resource paths. Equal IDs do not prove that there is one object, since two accounts can each have one of that name.
func SameID(urn resource.URN, a, b string) bool {
	return records.CanonicalID(urn.Type(), a) == records.CanonicalID(urn.Type(), b)
}

// HoldsID reports whether a record, which may be nil, has a state with that ID, as [SameID] compares them. Any state
// counts, even one that is waiting to be deleted. A pending operation does not.
func HoldsID(record *records.Record, id resource.ID) bool {
	return record != nil && slices.ContainsFunc(record.States, func(state *records.State) bool {
		return state.CanonicalID() == records.CanonicalID(state.Type, string(id))
	})
}

// StatesAndPending lists a record's states, and then those of its pending operations.
func StatesAndPending(record *records.Record) []*records.State {
	states := slices.Clone(record.States)
	for _, operation := range record.Pending {
		states = append(states, operation.Resource)
	}
	return states
}
