package records

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/refusal"
)

// Assemble builds the snapshot that a stack's records hold, in dependency order. The order depends
// on the records' content alone.
//
// If a state refers to something that no record holds, or states refer to each other in a cycle, the error is a
// [MissingReferencesError]. The snapshot is returned all the same, with those states in it, so that it can be exported
// and repaired.
func Assemble(stack Stack, all []*Record) (*Snapshot, error) {
	all = slices.SortedFunc(slices.Values(all), func(a, b *Record) int {
		return cmp.Or(cmp.Compare(a.Position, b.Position), cmp.Compare(a.URN, b.URN), cmp.Compare(a.Name, b.Name))
	})
	snapshot := &Snapshot{}
	moved := FinishedRenames(all)
	outputs := map[string]any{}
	var states []*State
	positions := map[resource.URN]int{}
	for _, record := range all {
		switch record.Kind {
		case KindResource:
			positions[record.URN] = record.Position
			snapshot.Pending = append(snapshot.Pending, record.Pending...)
			if _, void := moved[record.URN]; !void {
				states = append(states, record.States...)
			}
		case KindOutput:
			outputs[record.Name] = record.Value
		case KindSecrets:
			snapshot.Secrets = record.Secrets
		case KindSnippet:
			snapshot.Snippets = append(snapshot.Snippets, record.Snippet.Renamed(moved))
		case KindExtension:
			if snapshot.Extensions == nil {
				snapshot.Extensions = map[string]any{}
			}
			snapshot.Extensions[record.Name] = record.Value
		case KindSnapshot:
			snapshot.Features, snapshot.unknown = record.Features, record.Fields
		case KindConfig, KindHandover, KindRun:
		}
	}
	rootURN := stack.RootURN()
	for i, state := range states {
		if len(moved) > 0 {
			state = state.Renamed(moved)
		}
		if state.URN == rootURN && !state.Delete && len(outputs) > 0 {
			root := *state
			root.Outputs = outputs
			state = &root
		}
		states[i] = state
	}
	var unmet []unmetNeed
	snapshot.Resources, unmet = order(states, positions)
	return snapshot, missingReferences(stack, unmet)
}

// HasMovedTo reports whether r is the old record of a rename, and next the new one, with the resource's states in it. Both must have the
// rename's ID, since a rename can be cut short, and a different resource may then get the new URN. Either record may be nil.
func (r *Record) HasMovedTo(next *Record) bool {
	return r != nil && next != nil && r.MovedTo == next.URN && len(next.States) > 0 && (r.MoveID == "" || slices.Contains(next.MovesIn, r.MoveID))
}

// FinishedRenames maps the old URN of each renamed resource to its present one. A rename counts once the old record
// [Record.HasMovedTo] the new one, even if the old record has not been removed yet.
func FinishedRenames(all []*Record) map[resource.URN]resource.URN {
	holding := map[resource.URN]*Record{}
	for _, record := range all {
		if len(record.States) > 0 {
			holding[record.URN] = record
		}
	}
	hasMoved := func(record *Record) bool { return record.HasMovedTo(holding[record.MovedTo]) }
	moved := map[resource.URN]resource.URN{}
	for urn, record := range holding {
		// Follow a chain of renames to its end. A cycle has no end, and is left as it is.
		for range holding {
			if !hasMoved(record) {
				break
			}
			record = holding[record.MovedTo]
		}
		if record.URN != urn && !hasMoved(record) {
			moved[urn] = record.URN
		}
	}
	return moved
}

// Renamed returns the snippet with its references mapped.
func (s Snippet) Renamed(names map[resource.URN]resource.URN) Snippet {
	s.References = maps.Clone(s.References)
	for name, urn := range s.References {
		if renamed, ok := names[resource.URN(urn)]; ok {
			s.References[name] = string(renamed)
		}
	}
	return s
}

func missingReferences(stack Stack, unmet []unmetNeed) error {
	if len(unmet) == 0 {
		return nil
	}
	refused := refusal.New(refusal.MissingReference, "the records of stack %s do not form a whole state", stack)
	var missing []MissingReference
	lostProvider := false
	for _, need := range unmet {
		lostProvider = lostProvider || !need.inCycle && string(need.reference) == need.state.Provider
		cause := "there is no record of it"
		if need.inCycle {
			cause = "it depends on this resource in turn"
		}
		refused.About(string(need.state.URN),
			"refers to", string(need.reference), "cause", cause, "record", stack.Key(KindResource, string(need.state.URN)))
		missing = append(missing, MissingReference{Referrer: need.state.URN, Target: need.reference, Item: refused.Items[len(refused.Items)-1]})
	}
	if lostProvider {
		refused = refused.WithFix("`state repair` cannot make up for a provider. Restore the stack with `stack export --at` and `stack import`.\n"+
			"Or keep a `stack export` for the IDs, drop these records, dependents first, and have `up` bind or `import` the objects: %s",
			"plunge state delete '<urn>' --stack "+stack.QualifiedName())
	} else {
		refused = refused.WithFix("Restore the stack with `stack export --at` and `stack import`, or drop the references with: %s",
			refusal.Command("plunge", "state", "repair", "--stack", stack.QualifiedName()))
	}
	return &MissingReferencesError{Missing: missing, refused: refused}
}
