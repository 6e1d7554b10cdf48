package recorded

import (
	"slices"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/sameobject"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// Index is what a stack's resource records held at one moment. It never changes, so any goroutine may read it.
type Index struct {
	// Records has each resource's record.
	Records map[resource.URN]*records.Record
	// Objects has, by type, the states that stand for an object in the cloud.
	Objects map[tokens.Type][]*records.State

	// Few commands need the dependents, so they are worked out on first use.
	dependents func() map[resource.URN][]resource.URN
}

// NewIndex indexes resource records.
func NewIndex(all []*records.Record) Index {
	index := Index{Records: map[resource.URN]*records.Record{}, Objects: map[tokens.Type][]*records.State{}}
	for _, record := range all {
		index.Records[record.URN] = record
		for _, state := range record.States {
			if HasObject(state) {
				index.Objects[state.Type] = append(index.Objects[state.Type], state)
			}
		}
	}
	index.dependents = sync.OnceValue(func() map[resource.URN][]resource.URN { return dependentsIn(index.Records) })
	return index
}

// Ownership returns what a resource's record says of who owns its object. It is the zero value if there is no record.
func (i Index) Ownership(urn resource.URN) records.Ownership {
	if record := i.Records[urn]; record != nil {
		return *record.Ownership
	}
	return records.Ownership{}
}

// Current returns a resource's state, leaving out any that is waiting to be deleted. It is nil if there is none.
func (i Index) Current(urn resource.URN) *records.State {
	if record := i.Records[urn]; record != nil && len(record.States) > 0 && !record.States[0].Delete {
		return record.States[0]
	}
	return nil
}

// HasDependents reports whether any other resource depends on a resource.
func (i Index) HasDependents(urn resource.URN) bool { return len(i.dependents()[urn]) > 0 }

// StateOfCall returns the state that the engine's call to a provider is about, or nil if that cannot be told. The call
// of a renamed resource has only the new URN, so its state is found by type and ID.
func (i Index) StateOfCall(urn resource.URN, id string) *records.State {
	candidates := i.Objects[urn.Type()]
	if current := i.Current(urn); current != nil {
		candidates = []*records.State{current}
	}
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(state *records.State) bool { return state.Delete || string(state.ID) != id })
	if len(candidates) != 1 {
		return nil
	}
	return candidates[0]
}

// StateOfObject returns the state that may stand for an object which a provider has just read, or nil.
func (i Index) StateOfObject(resourceType tokens.Type, id string, outputs *structpb.Struct) *records.State {
	return sameobject.Find(i.Objects[resourceType], deletevet.Description{Type: resourceType, ID: id, Outputs: outputs})
}

// NamedBy returns the record of the resource that markers name, under its present URN or a former one, or nil.
func (i Index) NamedBy(tags markers.Tags) *records.Record {
	if record := i.Records[tags.Resource()]; record != nil {
		return record
	}
	for urn, record := range i.Records {
		if tags.Name(urn) || slices.ContainsFunc(record.Ownership.Formerly, tags.Name) {
			return record
		}
	}
	return nil
}

// HasOtherProvider reports whether the stack has a second provider for the package of the one with that URN.
func (i Index) HasOtherProvider(provider resource.URN) bool {
	for urn := range i.Records {
		if IsOtherProvider(urn, provider) {
			return true
		}
	}
	return false
}

// IsOtherProvider reports whether a URN is that of another provider for the same package.
func IsOtherProvider(urn, provider resource.URN) bool {
	return urn.IsValid() && urn != provider && urn.Type() == provider.Type()
}
