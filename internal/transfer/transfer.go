// Package transfer works out what a move of resources from one stack to another does to the two states: which resources
// go, the URNs that they get, the providers that they need there, and the dependencies that are cut.
//
// The stack that the resources leave is the source, and the other is the destination. The package works on values alone.
// It must not know the store, any provider or the secrets keys.
package transfer

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/internal/advice"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/internal/sameobject"
	"github.com/plunge-iac/plunge/records"
)

// Stack is a stack's name and its states, each after all that it refers to.
type Stack struct {
	Name   records.Stack
	States []*records.State
}

// Request is a move to work out.
type Request struct {
	Source, Destination Stack
	// Moving are the resources that leave the source, as [Select] returns them.
	Moving map[resource.URN]bool
	// Parent is the destination's resource that takes the place of a parent which stays behind. Empty means the root.
	Parent resource.URN
	// Resumes is set if an earlier try may have begun to write to the destination. A copy that is there under a new URN is then kept.
	Resumes bool
	// SameConfiguration reports whether a provider of the source has the inputs of another. That one is the destination's,
	// unless its URN is the source's.
	SameConfiguration func(provider, other *records.State) bool
}

// Plan is what a move changes.
type Plan struct {
	// MoveChanges is what the user is shown.
	report.MoveChanges
	// Added are the destination's new states, with their secrets still under the source's key. Origins has the source's
	// URN for each of their URNs, apart from that of a new root.
	Added   []*records.State
	Origins map[resource.URN]resource.URN
	// Staying are the source's states once the move is done. One that does not change is the request's own.
	Staying []*records.State
}

// planner is one call of [Make].
type planner struct {
	Request
	Plan
	source, destination index
	// names and providers give the destination's URN or provider reference for the source's.
	names     map[resource.URN]resource.URN
	providers map[string]string
	// claimed has the source's states that are to get each of the destination's URNs.
	claimed index
	refused *refusal.Error
	fixes   []string
}

// Make works out a move, or refuses it with all that stands in its way.
func Make(request Request) (Plan, error) {
	p := &planner{
		Request: request, Plan: Plan{Origins: map[resource.URN]resource.URN{}},
		source: indexOf(request.Source.States), destination: indexOf(request.Destination.States), claimed: index{},
		names: map[resource.URN]resource.URN{}, providers: map[string]string{},
		refused: Refuse(request.Source.Name, request.Destination.Name),
	}
	if len(p.Moving) == 0 {
		return Plan{Staying: request.Source.States}, nil
	}
	p.findParent()
	leaving := p.leavingStates()
	for _, state := range leaving {
		p.nameOf(state.URN)
	}
	for _, state := range leaving {
		if state.IsProvider() {
			p.addProvider(state)
		} else {
			p.addResource(state)
		}
	}
	p.keepTheRest()
	p.checkNoObjectIsShared()
	if len(p.refused.Items) > 0 {
		return Plan{}, p.refused.WithFix("%s", strings.Join(p.fixes, "\n"))
	}
	return p.Plan, nil
}

// Refuse begins the refusal of a move. The caller adds the resources that are in its way, and the fix.
func Refuse(from, to records.Stack) *refusal.Error {
	return refusal.New(refusal.MoveRefused, "the resources cannot be moved from stack %s to %s", from, to)
}

// HasCopy reports whether one of the states and original, which is another stack's, are one resource that a move or a rename has copied.
func HasCopy(states []*records.State, original *records.State) bool {
	return slices.ContainsFunc(states, func(state *records.State) bool {
		return state.URN.Name() == original.URN.Name() && state.Type == original.Type && state.ID == original.ID &&
			cmp.Or(state.Created, &time.Time{}).Equal(*cmp.Or(original.Created, &time.Time{}))
	})
}

// refuse notes what is in the way of the move. facts are further lines about it, as a label and a value in turn.
func (p *planner) refuse(urn resource.URN, cause, fix string, facts ...string) {
	p.refused.About(string(urn), append([]string{"cause", cause}, facts...)...)
	p.fixes = lists.AppendNew(p.fixes, fix)
}

// findParent checks the parent that was asked for, and adds a root resource if the destination has never been deployed.
func (p *planner) findParent() {
	root := p.Destination.Name.RootURN()
	if len(p.destination[root]) == 0 {
		p.Added = append(p.Added, &records.State{ResourceV3: apitype.ResourceV3{URN: root, Type: resource.RootStackType}})
	}
	if p.Parent = cmp.Or(p.Parent, root); p.Parent != root && len(p.destination[p.Parent]) == 0 {
		p.refuse(p.Parent, "the destination has no such resource", "Give --parent one of the URNs in: "+advice.CommandOn(p.Destination.Name, "stack --show-urns"))
	}
}

// leavingStates returns the states that move, and those of the providers that they use, in the source's order.
func (p *planner) leavingStates() []*records.State {
	used := map[records.Reference]bool{}
	for _, state := range p.Source.States {
		if p.Moving[state.URN] {
			used[records.Reference(state.Provider)] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(p.Source.States), func(state *records.State) bool {
		isUsed := state.IsProvider() && used[recorded.ReferenceTo(state)]
		return !p.Moving[state.URN] && !isUsed
	})
}

// nameOf returns a resource's URN in the destination. A URN has the types of its parents in it, so it follows from the new parent's.
func (p *planner) nameOf(urn resource.URN) resource.URN {
	if p.names[urn] == "" {
		name := p.Destination.Name
		parentType := p.parentOf(p.source.current(urn)).QualifiedType()
		p.names[urn] = resource.NewURN(tokens.QName(name.Name), tokens.PackageName(name.Project), parentType, urn.Type(), urn.Name())
	}
	return p.names[urn]
}

// parentOf returns a state's parent in the destination.
func (p *planner) parentOf(state *records.State) resource.URN {
	switch {
	case p.Moving[state.Parent]:
		return p.nameOf(state.Parent)
	case state.IsProvider():
		return p.Destination.Name.RootURN()
	}
	return p.Parent
}

func (p *planner) addResource(state *records.State) {
	urn := p.names[state.URN]
	if state == p.source.current(state.URN) {
		moved := report.MovedResource{URN: state.URN, NewURN: urn}
		if !p.Moving[state.Parent] && state.Parent != "" && state.Parent != p.Source.Name.RootURN() {
			moved.LeavesParent = state.Parent
		}
		p.Resources = append(p.Resources, moved)
		if there := p.destination[urn]; len(there) > 0 && (!p.Resumes || !HasCopy(there, state)) {
			p.refuseName(state.URN, "the destination has a resource of its new URN, "+string(urn))
		} else if other := p.claimed[urn]; len(other) > 0 && other[0].URN != state.URN {
			p.refuseName(state.URN, "it would get the same URN as "+string(other[0].URN))
		}
	}
	p.add(state)
}

// addProvider copies a provider, unless the destination has or gets an equal one of that URN.
func (p *planner) addProvider(state *records.State) {
	urn := p.names[state.URN]
	others := slices.DeleteFunc(slices.Concat(p.destination[urn], p.claimed[urn]), func(other *records.State) bool { return other.URN == state.URN })
	i := slices.IndexFunc(others, func(other *records.State) bool { return other.ID == state.ID })
	if i < 0 {
		i = slices.IndexFunc(others, func(other *records.State) bool { return !other.Delete && p.SameConfiguration(state, other) })
	}
	id := state.ID
	switch {
	case i >= 0:
		id = others[i].ID
	case len(others) > 0:
		p.refuse(state.URN, "the destination's provider "+string(urn)+" has another configuration",
			"A provider that is configured differently may reach another account or region. Give the two the same configuration and version,\n"+
				"or give the resources an explicit provider of another name. Run `up`, and then this command again.")
	default:
		p.add(state)
	}
	p.providers[string(recorded.ReferenceTo(state))] = string(urn) + "::" + string(id)
	p.Providers = lists.AppendNew(p.Providers, report.MovedProvider{URN: state.URN, NewURN: urn, IsThere: i >= 0, Moves: p.Moving[state.URN]})
}

func (p *planner) refuseName(urn resource.URN, cause string) {
	p.refuse(urn, cause, "Give the resource another name, and move it under that one.",
		"to rename", advice.CommandOn(p.Source.Name, "state rename", refusal.Quoted(string(urn)), "<new-name>"))
}

// add gives the destination a copy of a state, unless an earlier try has.
func (p *planner) add(state *records.State) {
	urn := p.names[state.URN]
	copied := *p.cut(state, func(target resource.URN) bool { return p.names[target] == "" }).Renamed(p.names)
	copied.Parent, copied.Provider = p.parentOf(state), cmp.Or(p.providers[state.Provider], copied.Provider)
	if p.claimed[urn] = append(p.claimed[urn], state); len(p.destination[urn]) == 0 {
		p.Added, p.Origins[urn] = append(p.Added, &copied), state.URN
	}
}

// keepTheRest works out the states that stay in the source.
func (p *planner) keepTheRest() {
	for _, state := range p.Source.States {
		if p.Moving[state.URN] {
			continue
		}
		if provider, _ := state.ProviderURN(); p.Moving[provider] {
			p.refuse(state.URN, "its provider, "+string(provider)+", is a child of a resource that moves", "Move the resources of that provider too.")
		}
		kept := p.cut(state, func(target resource.URN) bool { return p.Moving[target] })
		// The old state of a replaced resource may have another parent than the live one, by which the resource stays.
		if p.Moving[kept.Parent] {
			kept = new(*kept)
			kept.Parent = p.source.current(kept.URN).Parent
		}
		p.Staying = append(p.Staying, kept)
	}
}

// checkNoObjectIsShared refuses to move one of two resources that have the same object, since both stacks could then delete it.
func (p *planner) checkNoObjectIsShared() {
	staying := sameobject.NewIndex(p.Staying)
	for _, state := range p.Source.States {
		if !p.Moving[state.URN] || !recorded.HasObject(state) {
			continue
		}
		for _, other := range staying[state.CanonicalID()] {
			if recorded.HasObject(other) && sameobject.Certainly(state, other) {
				p.refuse(state.URN, "its object is also that of "+string(other.URN), "Two stacks must not own one object. Move both resources.")
			}
		}
	}
}
