package readers

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// This file traces a reader's inputs back to the outputs that its StackReferences have read. Pulumi records that an input depends on
// a StackReference, but not on which output, so that is found by comparing values.

const referenceType = "pulumi:pulumi:StackReference"

// telltaleLength is how long a value must be to count as an output's where no dependency is recorded. A shorter one may well be
// equal by chance.
const telltaleLength = 8

// Referenced returns the stack that one of a reader's states refers to. It returns false unless the state is a StackReference to
// another stack, by a name that a store can have.
func Referenced(reader records.Stack, state *records.State) (records.Stack, bool) {
	if state.Type != referenceType || state.Delete {
		return records.Stack{}, false
	}
	name, _ := state.Inputs["name"].(string)
	var stack records.Stack
	switch parts := strings.Split(cmp.Or(name, string(state.ID)), "/"); len(parts) {
	case 1, 2:
		// With two parts, the first is the organization.
		stack = records.Stack{Project: reader.Project, Name: parts[len(parts)-1]}
		if len(parts) == 2 && parts[0] != "organization" {
			return stack, false
		}
	case 3:
		if stack = (records.Stack{Project: parts[1], Name: parts[2]}); stack.QualifiedName() != strings.Join(parts, "/") {
			return stack, false
		}
	}
	return stack, stack.Check() == nil && stack != reader
}

// Of returns a reader's entries, by the stack that each is about. decrypt may be nil. A secret input that cannot be decrypted counts
// as a possible use of every output.
func Of(reader records.Stack, states []*records.State, decrypt records.Decrypt) map[records.Stack]Entry {
	sources := map[records.Stack]*source{}
	for _, state := range states {
		if stack, ok := Referenced(reader, state); ok {
			if sources[stack] == nil {
				sources[stack] = &source{stack: stack, decrypt: decrypt, outputsWith: map[string][]string{}, secret: map[string]bool{}}
			}
			sources[stack].addReference(state)
		}
	}
	entries := map[records.Stack]Entry{}
	for stack, from := range sources {
		entries[stack] = Entry{Format: format, Stack: stack, Reader: reader, Uses: from.usesIn(states)}
	}
	return entries
}

// source is a stack as a reader's StackReferences have last seen it.
type source struct {
	stack      records.Stack
	decrypt    records.Decrypt
	references []resource.URN
	// outputsWith names the outputs that have each scalar, and secret says which of those scalars are secrets.
	outputsWith map[string][]string
	secret      map[string]bool
}

func (s *source) addReference(state *records.State) {
	s.references = append(s.references, state.URN)
	outputs, _ := state.Outputs["outputs"].(map[string]any)
	isSecret := isSecretValue(outputs)
	if isSecret {
		inner, _ := openSecret(outputs, false, s.decrypt)
		outputs, _ = inner.(map[string]any)
	}
	for name, value := range outputs {
		scalars, _ := scalarsIn(value, s.decrypt)
		for _, one := range scalars {
			s.outputsWith[one.text] = append(s.outputsWith[one.text], name)
			s.secret[one.text] = s.secret[one.text] || one.isSecret || isSecret
		}
	}
}

func (s *source) isAmong(urns []resource.URN) bool {
	return slices.ContainsFunc(urns, func(urn resource.URN) bool { return slices.Contains(s.references, urn) })
}

// usesIn returns the uses of each of the reader's resources that has any.
func (s *source) usesIn(states []*records.State) (uses []Use) {
	byURN := map[resource.URN]*Use{}
	for _, state := range states {
		if !slices.Contains(s.references, state.URN) {
			// A resource has several states while its old objects await deletion.
			byURN[state.URN] = cmp.Or(byURN[state.URN], &Use{Resource: state.URN})
			s.trace(state, byURN[state.URN])
		}
	}
	for _, urn := range slices.Sorted(maps.Keys(byURN)) {
		if use := byURN[urn]; len(use.Outputs) > 0 || use.MayUseAny {
			slices.Sort(use.Outputs)
			slices.Sort(use.Digests)
			use.Outputs, use.Digests = slices.Compact(use.Outputs), slices.Compact(use.Digests)
			uses = append(uses, *use)
		}
	}
	if len(uses) == 0 {
		// The program does something with the outputs that leaves no trace in its state.
		return []Use{{Resource: slices.Min(s.references), MayUseAny: true}}
	}
	return uses
}

// trace adds to use what one state takes from the stack.
func (s *source) trace(state *records.State, use *Use) {
	properties, mayDepend := state.Inputs, s.isAmong(state.Dependencies) && len(state.PropertyDependencies) == 0
	if state.Type == resource.RootStackType {
		// A reader may export what it has read, and Pulumi records no dependencies for a stack's outputs.
		properties, mayDepend = state.Outputs, true
	}
	for name, value := range properties {
		depends := s.isAmong(state.PropertyDependencies[resource.PropertyKey(name)])
		if !depends && !mayDepend {
			// A program that awaits an output gets a plain value, with no dependency.
			scalars, _ := scalarsIn(value, nil)
			for _, input := range scalars {
				if len(input.text) >= telltaleLength && s.outputsWith[input.text] != nil {
					s.note(use, input.text, input)
				}
			}
			continue
		}
		scalars, isWhole := scalarsIn(value, s.decrypt)
		isTraced := s.noteOutputsIn(use, scalars)
		use.MayUseAny = use.MayUseAny || !isWhole || depends && !isTraced
		if depends && !isTraced {
			// The input may still have an ID that the stack no longer exports.
			for _, input := range scalars {
				s.note(use, input.text, input)
			}
		}
	}
}

// noteOutputsIn notes each output that one of the inputs holds, and reports whether there is any.
func (s *source) noteOutputsIn(use *Use, inputs []scalar) (found bool) {
	for _, input := range inputs {
		for text := range s.outputsWith {
			if holds(input.text, text) || len(text) >= telltaleLength && strings.Contains(input.text, text) {
				found = true
				s.note(use, text, input)
			}
		}
	}
	return found
}

// note adds to use that an input has taken text.
func (s *source) note(use *Use, text string, input scalar) {
	use.Outputs = append(use.Outputs, s.outputsWith[text]...)
	// A value that an output has in the clear is no secret, whatever it has been put into.
	if isOutput := s.outputsWith[text] != nil; isOutput && !s.secret[text] || !isOutput && !input.isSecret {
		use.Digests = append(use.Digests, digest(s.stack, text))
	}
}
