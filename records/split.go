package records

import (
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// ForResource returns the record of one URN, for the caller to set its ownership. For the stack's root resource, a
// record for each of the stack's outputs follows. It returns nothing for a URN with no state and no pending operation.
func ForResource(stack Stack, urn resource.URN, states []*State, pending []Operation) []*Record {
	if len(states)+len(pending) == 0 {
		return nil
	}
	record := &Record{Kind: KindResource, URN: urn, States: states, Pending: pending}
	split := []*Record{record}
	live := liveIndex(states)
	if urn != stack.RootURN() || live < 0 {
		return split
	}
	root := *states[live]
	for _, name := range slices.Sorted(maps.Keys(root.Outputs)) {
		split = append(split, &Record{Kind: KindOutput, Name: name, Value: root.Outputs[name]})
	}
	root.Outputs = nil
	record.States = slices.Clone(states)
	record.States[live] = &root
	return split
}

// Extras returns the records for the snapshot's snippets and extensions, and one for its features and unknown fields if
// it has any.
func (s *Snapshot) Extras() []*Record {
	var split []*Record
	for position := range s.Snippets {
		split = append(split, &Record{Kind: KindSnippet, Snippet: &s.Snippets[position], Position: position})
	}
	for _, ref := range slices.Sorted(maps.Keys(s.Extensions)) {
		split = append(split, &Record{Kind: KindExtension, Name: ref, Value: s.Extensions[ref]})
	}
	if len(s.Features)+len(s.unknown) > 0 {
		split = append(split, &Record{Kind: KindSnapshot, Features: s.Features, Fields: s.unknown})
	}
	return split
}

func liveIndex(states []*State) int {
	return slices.IndexFunc(states, func(state *State) bool { return !state.Delete })
}
