// Package recorded answers simple questions about a stack's records and the states in them: which object a state
// stands for, which resource depends on which, and what text a stored property has.
//
// It works on values alone. It must not know the store, any provider or the secrets key.
package recorded

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// Importing is the type of the pending operation of an import. Pulumi's apitype package has no name for it.
const Importing apitype.OperationType = "importing"

// Key names one object in the way that the engine does in a call to a provider. A URN is not enough, since a
// resource that is being replaced has two objects.
type Key struct {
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

// ReferenceTo returns the text by which other states refer to a provider's state.
func ReferenceTo(provider *records.State) records.Reference {
	return records.Reference(string(provider.URN) + "::" + string(provider.ID))
}

// HasObject reports whether a state stands for an object that the stack manages and has not yet deleted.
func HasObject(state *records.State) bool { return state.Manages() && !state.PendingReplacement }

// IsLive reports whether a state has an object that is not waiting to be deleted.
func IsLive(state *records.State) bool { return HasObject(state) && !state.Delete }

// IsCreate reports whether a pending operation is a create.
func IsCreate(operation records.Operation) bool {
	return operation.Type == apitype.OperationTypeCreating
}

// IsComponent reports whether a record, which may be nil, is that of a component resource.
func IsComponent(record *records.Record) bool {
	return record != nil && len(record.States) > 0 && !record.States[0].Custom
}

// SameID compares two IDs of a resource's type.
func SameID(urn resource.URN, a, b string) bool {
	return records.CanonicalID(urn.Type(), a) == records.CanonicalID(urn.Type(), b)
}

// HoldsID reports whether a record, which may be nil, has a state with that ID.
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
