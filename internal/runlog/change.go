package runlog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// Operation says what a run has done to a record.
type Operation string

// The operations.
const (
	Create  Operation = "create"
	Modify  Operation = "update"
	Replace Operation = "replace"
	Rename  Operation = "rename"
	Delete  Operation = "delete"
)

// Change is what a run has done to one record, all in all.
type Change struct {
	Operation Operation    `json:"operation"`
	Kind      records.Kind `json:"kind"`
	// Name is a resource's URN, or the name of another kind of record. FormerName is set for a rename.
	Name       string `json:"name,omitempty"`
	FormerName string `json:"formerName,omitempty"`
	// From and To are the record's editions before and after. One is empty for a create and a delete.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// IsBookkeeping is set if only plunge's own notes on a resource have changed, such as how its object is named. Pulumi sees no
	// difference, so the change is not counted or shown.
	IsBookkeeping bool `json:"isBookkeeping,omitempty"`
}

// Pair is the content of one record at two points. Either may be nil.
type Pair struct{ Old, New *records.Record }

// changesIn describes pairs, which are given by their keys, in the order of those. The two records of a rename make one change.
func changesIn(stack records.Stack, pairs map[string]Pair) (changes []Change) {
	pairs = maps.Clone(pairs)
	for key, gone := range pairs {
		if gone.Old == nil || gone.New != nil || gone.Old.MovedTo == "" {
			continue
		}
		to := stack.Key(records.KindResource, string(gone.Old.MovedTo))
		if made := pairs[to]; made.Old == nil && gone.Old.HasMovedTo(made.New) {
			pairs[to] = Pair{gone.Old, made.New}
			delete(pairs, key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		if pair := pairs[key]; pair != (Pair{}) {
			changes = append(changes, pair.Change())
		}
	}
	return changes
}

// Change describes a pair that has at least one record.
func (p Pair) Change() Change {
	either := cmp.Or(p.New, p.Old)
	change := Change{Operation: Modify, Kind: either.Kind, Name: nameOf(either)}
	if p.Old != nil {
		change.From = p.Old.Edition
	}
	if p.New != nil {
		change.To = p.New.Edition
	}
	switch {
	case p.Old == nil:
		change.Operation = Create
	case p.New == nil:
		change.Operation = Delete
	case p.Old.URN != p.New.URN:
		change.Operation, change.FormerName = Rename, nameOf(p.Old)
	case either.Kind == records.KindResource && !isSameObject(MainState(p.Old), MainState(p.New)):
		change.Operation = Replace
	case either.Kind == records.KindResource:
		change.IsBookkeeping = p.Old.Revision == p.New.Revision && haveSameStates(p.Old, p.New)
	}
	return change
}

// haveSameStates compares secrets by their ciphertexts, since the log has no key.
func haveSameStates(a, b *records.Record) bool {
	asItIs := func(ciphertext string) (string, error) { return ciphertext, nil }
	return records.Same(&records.Record{States: a.States}, &records.Record{States: b.States}, asItIs)
}

// WithoutBookkeeping returns the changes that a user is shown.
func WithoutBookkeeping(changes []Change) []Change {
	return slices.DeleteFunc(slices.Clone(changes), func(change Change) bool { return change.IsBookkeeping })
}

func nameOf(record *records.Record) string {
	if record.Snippet != nil {
		return record.Snippet.UUID
	}
	return cmp.Or(string(record.URN), record.Name)
}

// Concerns reports whether the change is to that resource, under its new name or its old one.
func (c Change) Concerns(urn resource.URN) bool {
	return c.Kind == records.KindResource && (c.Name == string(urn) || c.FormerName == string(urn))
}

// MainState returns the state that stands for a resource: the live one, or else one that awaits deletion. It returns nil for a
// record that is nil or has no state.
func MainState(record *records.Record) *records.State {
	if record == nil || len(record.States) == 0 {
		return nil
	}
	return record.States[max(0, slices.IndexFunc(record.States, func(state *records.State) bool { return !state.Delete }))]
}

// isSameObject goes by the time of creation where there is one, since a refresh may change an ID and a replacement may keep one.
func isSameObject(a, b *records.State) bool {
	if a.Custom && a.Created != nil && b.Created != nil {
		return a.Created.Equal(*b.Created)
	}
	return a.ID == b.ID
}

// Count counts the changes to resources.
func Count(changes []Change) map[Operation]int {
	counts := map[Operation]int{}
	for _, change := range WithoutBookkeeping(changes) {
		if change.Kind == records.KindResource {
			counts[change.Operation]++
		}
	}
	return counts
}
