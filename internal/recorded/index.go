package recorded

import (
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/sameobject"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// Index looks things up in a stack's resource records as they were at one moment. Make one with [NewIndex]. Its methods
// change nothing, so any number of goroutines may call them. The records and states are not copies: do not change them.
type Index struct {
	// Records has each resource's record.
	Records map[resource.URN]*records.Record
	// Objects has, by type, the states that pass [HasObject]. That includes those that are waiting to be deleted.
	Objects map[tokens.Type][]*records.State

	// byID has the states in Objects by their type and canonical ID.
	byID map[typedID][]*records.State
	// hashesInNames is filled in as [Index.NamedWith] is asked about each type.
	hashesInNames *parallel.Map[nameOfType, map[string][]*records.State]
	// Few commands need the dependents, so they are worked out on first use.
	dependents func() map[resource.URN][]resource.URN
}

type typedID struct {
	resourceType tokens.Type
	id           string
}

type nameOfType struct {
	resourceType tokens.Type
	path         string
	hashLength   int
}

// NewIndex indexes resource records. Each must have an Ownership, as every one that is read from a store does.
func NewIndex(all []*records.Record) Index {
	index := Index{Records: map[resource.URN]*records.Record{}, Objects: map[tokens.Type][]*records.State{}}
	index.byID, index.hashesInNames = map[typedID][]*records.State{}, &parallel.Map[nameOfType, map[string][]*records.State]{}
	for _, record := range all {
		index.Records[record.URN] = record
		for _, state := range record.States {
			if HasObject(state) {
				index.Objects[state.Type] = append(index.Objects[state.Type], state)
				id := typedID{state.Type, state.CanonicalID()}
				index.byID[id] = append(index.byID[id], state)
			}
		}
	}
	index.dependents = sync.OnceValue(func() map[resource.URN][]resource.URN { return dependentsIn(index.Records) })
	return index
}

// WithID returns the states in Objects that have that type and ID, as [SameID] compares IDs.
func (i Index) WithID(resourceType tokens.Type, id string) []*records.State {
	return i.byID[typedID{resourceType, records.CanonicalID(resourceType, id)}]
}

// NamedWith returns the states in Objects of that type whose name has hash, in hex digits, anywhere in it. path is that of the name among their inputs.
func (i Index) NamedWith(resourceType tokens.Type, path, hash string) []*records.State {
	if len(i.Objects[resourceType]) == 0 {
		return nil
	}
	byHash, _ := i.hashesInNames.GetOrSet(nameOfType{resourceType, path, len(hash)}, func() map[string][]*records.State {
		byHash := map[string][]*records.State{}
		for _, state := range i.Objects[resourceType] {
			name := Text(state.Inputs, path)
			for end := len(hash); end <= len(name); end++ {
				if part := name[end-len(hash) : end]; strings.Trim(part, "0123456789abcdef") == "" {
					byHash[part] = append(byHash[part], state)
				}
			}
		}
		return byHash
	})
	return byHash[hash]
}

// Ownership returns what a resource's record says of how plunge knows that the object is the stack's to delete. It is
// the zero value if there is no record.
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

// HasDependents reports whether any other resource depends on a resource: through an input, dependsOn, deletedWith or
// replaceWith, as its child, or by depending on a component that it is in. Using a provider does not count as
// depending on it.
func (i Index) HasDependents(urn resource.URN) bool { return len(i.dependents()[urn]) > 0 }

// StateOfCall returns the state that the engine's call to a provider is about, given the URN and the ID in the call. It
// returns nil if that cannot be told, and never returns a state that is waiting to be deleted.
//
// If the URN has a current state, only that one can match. If it has none, the resource may have been renamed by an
// alias, since the call has only the new URN. The state is then the one of that type and ID, if there is exactly one.
// The engine sends the ID as it is stored, so the spelling must be the same.
func (i Index) StateOfCall(urn resource.URN, id string) *records.State {
	candidates := i.WithID(urn.Type(), id)
	if current := i.Current(urn); current != nil {
		candidates = []*records.State{current}
	}
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(state *records.State) bool { return state.Delete || string(state.ID) != id })
	if len(candidates) != 1 {
		return nil
	}
	return candidates[0]
}

// StateOfObject returns a state that may stand for an object which a provider has just read, or nil if the stack has
// none. A state may do so if it has the object's type and ID, and no output, such as an ARN or a region, shows that it
// is of another object. It can be one that is waiting to be deleted.
func (i Index) StateOfObject(resourceType tokens.Type, id string, outputs *structpb.Struct) *records.State {
	return sameobject.Find(i.WithID(resourceType, id), deletevet.Description{Type: resourceType, ID: id, Outputs: outputs})
}

// NamedBy returns the record of the resource that an object's markers name, or nil. They may name it by its present URN,
// or by one that it had before a rename. It does not check that the record holds that object.
func (i Index) NamedBy(tags markers.Tags) *records.Record {
	if record := i.Records[tags.Resource()]; record != nil {
		return record
	}
	// Markers that are labels hold only a hash of the URN, and no record is listed under a former URN. Both need a search.
	for urn, record := range i.Records {
		if tags.NamesResource(urn) || slices.ContainsFunc(record.Ownership.Formerly, tags.NamesResource) {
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

// IsOtherProvider reports whether urn is that of another provider for the same package as provider. urn may be empty or
// invalid, but provider must be valid.
func IsOtherProvider(urn, provider resource.URN) bool {
	return urn.IsValid() && urn != provider && urn.Type() == provider.Type()
}
