package run

import (
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// holdings is what a stack's records held at one moment. It never changes, so provider hooks may read it.
type holdings struct {
	records map[resource.URN]*records.Record
	// objects has, by type, the states that stand for a live object.
	objects map[tokens.Type][]*records.State
	// dependents gives, for each resource, those that depend on it. Few commands need it, so it is worked out on first use.
	dependents func() map[resource.URN][]resource.URN
}

func (o *openStack) holdings() holdings {
	h := holdings{records: map[resource.URN]*records.Record{}, objects: map[tokens.Type][]*records.State{}}
	for _, key := range o.ledger.Keys(records.KindResource) {
		record := o.ledger.Next(key)
		if record == nil {
			continue
		}
		h.records[record.URN] = record
		for _, state := range record.States {
			if state.Manages() && !state.PendingReplacement {
				h.objects[state.Type] = append(h.objects[state.Type], state)
			}
		}
	}
	h.dependents = sync.OnceValue(func() map[resource.URN][]resource.URN { return dependentsIn(h.records) })
	return h
}

// ownership is the zero value for a URN with no record.
func (h holdings) ownership(urn resource.URN) records.Ownership {
	if record := h.records[urn]; record != nil {
		return *record.Ownership
	}
	return records.Ownership{}
}

// current is a URN's state other than those that await deletion, or nil.
func (h holdings) current(urn resource.URN) *records.State {
	if record := h.records[urn]; record != nil && len(record.States) > 0 && !record.States[0].Delete {
		return record.States[0]
	}
	return nil
}

// calledAbout returns the state that the engine's call to a provider is about, or nil. Such a call shows no alias.
func (h holdings) calledAbout(urn resource.URN, id string) *records.State {
	candidates := h.objects[urn.Type()]
	if current := h.current(urn); current != nil {
		candidates = []*records.State{current}
	}
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(state *records.State) bool { return state.Delete || string(state.ID) != id })
	if len(candidates) != 1 {
		return nil
	}
	return candidates[0]
}

// holder returns the state that may stand for an object which a provider has read, or nil.
func (h holdings) holder(resourceType tokens.Type, live *rpc.ReadResponse) *records.State {
	read := deletevet.Description{Type: resourceType, ID: live.Id, Outputs: live.Properties}
	for _, state := range h.objects[resourceType] {
		recorded := deletevet.Description{Type: resourceType, ID: string(state.ID)}
		if !deletevet.HaveOneID(recorded, read) {
			continue
		}
		// What was read from JSON converts. A secret stays ciphertext, and so tells no two objects apart.
		recorded.Outputs, _ = structpb.NewStruct(state.Outputs)
		if deletevet.Compare(recorded, read) != deletevet.Different {
			return state
		}
	}
	return nil
}

// sameID compares two IDs of a resource's type.
func sameID(urn resource.URN, a, b string) bool {
	return records.CanonicalID(urn.Type(), a) == records.CanonicalID(urn.Type(), b)
}

// namedBy returns the record that markers name, under its own URN or a former one, or nil.
func (h holdings) namedBy(tags markers.Tags) *records.Record {
	if record := h.records[tags.Resource()]; record != nil {
		return record
	}
	for urn, record := range h.records {
		if tags.Name(urn) || slices.ContainsFunc(record.Ownership.Formerly, tags.Name) {
			return record
		}
	}
	return nil
}

// claimTo is what a record gives its resource to tell its own marker by. urns are the resource's.
func (o *openStack) claimTo(ownership records.Ownership, urns ...resource.URN) deletevet.Object {
	// An imported state may have another stack's URNs, and those name that stack's markers.
	own := slices.DeleteFunc(slices.Clone(urns), o.isForeign)
	return deletevet.Object{
		Stack: o.name.String(), Names: lists.AppendNew(own, ownership.Formerly...), Stores: o.session.ownStores(ownership), ImportedAs: ownership.ImportedAs,
	}
}

// storedText is the string at a path in a state's properties, or "" if there is none or it is a secret.
func storedText(properties map[string]any, path string) string {
	holder, name := parentMap(properties, path)
	text, _ := holder[name].(string)
	return text
}

func parentMap(properties map[string]any, path string) (holder map[string]any, name string) {
	name, rest, nested := strings.Cut(path, ".")
	if !nested {
		return properties, name
	}
	holder, _ = properties[name].(map[string]any)
	return parentMap(holder, rest)
}
