package transfer

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// This file decides which resources a move takes.

// index has states by their URN. A URN has several while the old object of a replacement awaits its delete.
type index map[resource.URN][]*records.State

func indexOf(states []*records.State) index {
	byURN := index{}
	for _, state := range states {
		byURN[state.URN] = append(byURN[state.URN], state)
	}
	return byURN
}

// current returns a resource's live state, or else its first one, or else nil.
func (i index) current(urn resource.URN) *records.State {
	states := i[urn]
	if len(states) == 0 {
		return nil
	}
	return states[max(0, slices.IndexFunc(states, func(state *records.State) bool { return !state.Delete }))]
}

// Selection is the resources that a move takes.
type Selection struct {
	// Moving has them all. Tops are those of them whose parents stay, so selecting the tops selects the same resources.
	Moving map[resource.URN]bool
	Tops   []resource.URN
	// Missing are the named URNs that the stack lacks.
	Missing []resource.URN
}

// Select returns the named resources with all that is below them. withParents first adds their parents, up to the root.
// The root itself never moves: naming it names each of its children that is not a provider.
func Select(stack Stack, named []resource.URN, withParents bool) Selection {
	states, root := indexOf(stack.States), stack.Name.RootURN()
	selection := Selection{Moving: map[resource.URN]bool{}}
	children := map[resource.URN][]*records.State{}
	for _, state := range stack.States {
		if state == states.current(state.URN) {
			children[state.Parent] = append(children[state.Parent], state)
		}
	}
	var take func(urn resource.URN)
	take = func(urn resource.URN) {
		if selection.Moving[urn] {
			return
		}
		if urn != root {
			selection.Moving[urn] = true
		}
		for _, child := range children[urn] {
			if urn != root || !child.IsProvider() {
				take(child.URN)
			}
		}
	}
	for _, urn := range named {
		state := states.current(urn)
		if state == nil {
			selection.Missing = append(selection.Missing, urn)
			continue
		}
		for withParents {
			parent := states.current(state.Parent)
			if parent == nil || parent.URN == root || parent.IsProvider() {
				break
			}
			state = parent
		}
		take(state.URN)
	}
	for _, state := range stack.States {
		if state == states.current(state.URN) && selection.Moving[state.URN] && !selection.Moving[state.Parent] {
			selection.Tops = append(selection.Tops, state.URN)
		}
	}
	return selection
}

// Counterpart returns the resource of a stack that has the type and the name of another stack's URN, as one that has been
// moved from there does. It returns "" if there is none.
func Counterpart(stack Stack, urn resource.URN) resource.URN {
	for _, state := range stack.States {
		if state.Type == urn.Type() && state.URN.Name() == urn.Name() {
			return state.URN
		}
	}
	return ""
}
