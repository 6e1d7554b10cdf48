package readers

import (
	"maps"
	"slices"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/records"
)

// Changes are what a run does that may break a reader.
type Changes struct {
	// Objects are those that go.
	Objects []Loss
	// Outputs are those that are removed or changed, by name.
	Outputs map[string]Change
}

// Loss is the delete or the replacement of a state's object.
type Loss struct {
	State *records.State
	Change
}

// AddLosses adds the objects that go with some states. A state that has no object, or that leaves it in the cloud, is skipped, and
// so is one that has been added before.
func (c *Changes) AddLosses(states []*records.State, kind string, unsure map[recorded.Key]bool) {
	added := map[recorded.Key]bool{}
	for _, loss := range c.Objects {
		added[recorded.KeyOf(loss.State)] = true
	}
	for _, state := range states {
		key := recorded.KeyOf(state)
		if !recorded.HasObject(state) || state.RetainOnDelete || added[key] {
			continue
		}
		loss := Loss{state, Change{Kind: kind, IsUnsure: unsure[key]}}
		if added[key] = true; state.Delete {
			loss.Kind = protocol.ObjectReplaced
		}
		c.Objects = append(c.Objects, loss)
	}
}

// IsEmpty reports whether nothing changes that a reader could use.
func (c Changes) IsEmpty() bool { return len(c.Objects)+len(c.Outputs) == 0 }

// AtRisk returns each use that the changes would break. outputs are the stack's from before the run, which decrypt opens.
func AtRisk(entries []Entry, changes Changes, outputs map[string]any, decrypt records.Decrypt) (risks []protocol.ReaderAtRisk) {
	if len(entries) == 0 {
		return nil
	}
	eachUse := func(uses string, change Change, test func(Use) (surely, possibly bool)) {
		for _, entry := range entries {
			for _, use := range entry.Uses {
				if surely, possibly := test(use); surely || possibly {
					risks = append(risks, protocol.ReaderAtRisk{
						Reader: entry.Reader, Resource: use.Resource, Uses: uses, Change: change.Kind,
						IsUseUnsure: !surely, IsChangeUnsure: change.IsUnsure,
					})
				}
			}
		}
	}
	exported := map[string][]scalar{}
	for name, value := range outputs {
		exported[name], _ = scalarsIn(value, decrypt)
	}
	for _, loss := range changes.Objects {
		digests, exportedAs := tracesOf(entries[0].Stack, loss.State, exported)
		eachUse(string(loss.State.URN), loss.Change, func(use Use) (bool, bool) {
			return shareAny(use.Digests, digests) || shareAny(use.Outputs, exportedAs), use.MayUseAny && len(exportedAs) > 0
		})
	}
	for _, name := range slices.Sorted(maps.Keys(changes.Outputs)) {
		eachUse(name, changes.Outputs[name], func(use Use) (bool, bool) { return slices.Contains(use.Outputs, name), use.MayUseAny })
	}
	return risks
}

// tracesOf returns the ways in which an entry can show that it uses a state's object: the digests of the object's IDs and names, and
// the outputs that hold one of those.
func tracesOf(stack records.Stack, state *records.State, exported map[string][]scalar) (digests, outputs []string) {
	for _, text := range slices.Concat(recorded.Addresses(state), recorded.CloudNames(state)) {
		digests = append(digests, digest(stack, text))
		for name, scalars := range exported {
			if slices.ContainsFunc(scalars, func(one scalar) bool {
				return one.text == text || len(text) >= telltaleLength && holds(one.text, text)
			}) {
				outputs = append(outputs, name)
			}
		}
	}
	return digests, outputs
}

func shareAny(a, b []string) bool {
	return slices.ContainsFunc(a, func(text string) bool { return slices.Contains(b, text) })
}
