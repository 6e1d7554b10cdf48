package simulation

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/e2e/simulation/engine"
	"github.com/plunge-iac/plunge/records"
)

// A resource is known by one letter, which begins each name that it has and gives its type.
var typeOfLetter = map[byte]tokens.Type{
	'a': componentType, 'b': queueType, 'c': vpcType, 'd': roleType, 'e': policyType, 'f': topicType, 'g': vpcType, 'h': topicType,
}

const (
	letters = "abcdefgh"
	// readLetter is the resource that the program only reads, with `get`.
	readLetter = 'f'
)

// letterOf returns the letter of a resource, or 0 for the root and the provider.
func letterOf(urn resource.URN) byte {
	if letter := urn.Name()[0]; typeOfLetter[letter] == urn.Type() {
		return letter
	}
	return 0
}

// declared is one resource of a program.
type declared struct {
	letter byte
	name   string
	// A change of value updates the object, and a change of zone replaces it.
	value, zone int
	// source and anchor are the resources whose IDs are inputs. A new source updates the object, and a new anchor replaces it.
	parent, dependsOn, source, anchor byte
	hasSecret, deletesFirst, retained bool
	// hasFixedName is set if the program gives the object a name, which is the same in every stack.
	hasFixedName bool
	// lacksAliases makes it a new resource, if it has had another name or parent.
	lacksAliases bool
}

func (d declared) needs() []byte {
	return slices.DeleteFunc([]byte{d.parent, d.dependsOn, d.source, d.anchor}, func(letter byte) bool { return letter == 0 })
}

func (d declared) String() string {
	text := fmt.Sprintf("%s(%s value=%d zone=%d", d.name, typeOfLetter[d.letter].Name(), d.value, d.zone)
	for i, letter := range []byte{d.parent, d.dependsOn, d.source, d.anchor} {
		if letter != 0 {
			text += fmt.Sprintf(" %s=%c", []string{"parent", "dependsOn", "source", "anchor"}[i], letter)
		}
	}
	for i, isSet := range []bool{d.hasSecret, d.deletesFirst, d.retained, d.hasFixedName, d.lacksAliases} {
		if isSet {
			text += " " + []string{"secret", "deleteBeforeReplace", "retainOnDelete", "fixedName", "noAliases"}[i]
		}
	}
	return text + ")"
}

// program lists its resources so that each comes after those that it needs.
type program struct {
	resources []declared
	// A change of the provider's token updates it, and a change of its profile replaces it.
	token, profile int
	output         int
}

func (p program) String() string {
	return fmt.Sprintf("%v provider(token=%d profile=%d) output=%d", p.resources, p.token, p.profile, p.output)
}

func oneIn(r *rand.Rand, n int) bool { return r.IntN(n) == 0 }

// edited returns the program after one random edit of a resource, which is added if the program lacks it. It also says what it has done.
func (p program) edited(letter byte, r *rand.Rand, hasFixedNames bool) (program, string) {
	p.resources = slices.Clone(p.resources)
	i := slices.IndexFunc(p.resources, func(d declared) bool { return d.letter == letter })
	if i < 0 {
		d := declared{letter: letter, name: string(letter), hasSecret: oneIn(r, 3), retained: oneIn(r, 15)}
		d.hasFixedName = hasFixedNames && typeOfLetter[letter] != vpcType && typeOfLetter[letter] != policyType && !d.retained
		p.resources = append(p.resources, linked(d, p.resources, r))
		return p, fmt.Sprint("add ", p.resources[len(p.resources)-1])
	}
	d, what := &p.resources[i], ""
	switch r.IntN(13) {
	case 0, 1:
		p.resources, what = slices.Delete(p.resources, i, i+1), "remove"
	case 2, 3, 4:
		d.value, what = d.value+1+r.IntN(2), "change the value of"
	case 5, 6:
		d.zone, d.deletesFirst, what = d.zone+1, oneIn(r, 3), "change the zone of"
	case 7, 8:
		d.name, what = fmt.Sprintf("%c%d", letter, r.IntN(3)), "rename"
	case 9:
		*d, what = linked(*d, p.resources[:i], r), "change the references of"
	case 10:
		// It can now come to depend on its former dependents.
		moved := *d
		p.resources = slices.Delete(p.resources, i, i+1)
		p.resources, what = append(p.resources, linked(moved, p.resources, r)), "put last, with new references,"
	case 11:
		p.output++
		return p, "change the stack's output"
	case 12:
		if oneIn(r, 3) {
			p.profile++
			return p, "replace the provider"
		}
		p.token++
		return p, "update the provider"
	}
	p.dropDanglingReferences()
	return p, what + " " + string(letter)
}

// linked gives a resource new references to some of the earlier ones.
func linked(d declared, earlier []declared, r *rand.Rand) declared {
	pick := func(chance int, suits func(declared) bool) byte {
		if len(earlier) > 0 && oneIn(r, chance) {
			if other := earlier[r.IntN(len(earlier))]; suits(other) {
				return other.letter
			}
		}
		return 0
	}
	hasID := func(other declared) bool { return other.letter != 'a' && d.letter != 'a' && d.letter != readLetter }
	d.parent = pick(4, func(other declared) bool { return other.letter != readLetter })
	d.dependsOn, d.source, d.anchor = pick(3, func(declared) bool { return true }), pick(3, hasID), pick(4, hasID)
	return d
}

func (p program) dropDanglingReferences() {
	var earlier []byte
	for i := range p.resources {
		d := &p.resources[i]
		for _, letter := range []*byte{&d.parent, &d.dependsOn, &d.source, &d.anchor} {
			if !slices.Contains(earlier, *letter) {
				*letter = 0
			}
		}
		earlier = append(earlier, d.letter)
	}
}

func urnIn(stack records.Stack, parent resource.URN, token tokens.Type, name string) resource.URN {
	var parentType tokens.Type
	if parent != "" && parent != stack.RootURN() {
		parentType = parent.QualifiedType()
	}
	return resource.NewURN(tokens.QName(stack.Name), tokens.PackageName(stack.Project), parentType, token, name)
}

// urnOf returns the URN that the program gives a resource, or "" if it has none of that letter.
func (p program) urnOf(stack records.Stack, letter byte) resource.URN {
	for _, d := range p.resources {
		if d.letter == letter {
			return urnIn(stack, p.urnOf(stack, d.parent), typeOfLetter[letter], d.name)
		}
	}
	return ""
}

// fixedName is the name that the program gives to the resource's object, if it gives one.
func (d declared) fixedName() string { return "fixed-" + string(d.letter) }

// inputs returns a resource's inputs, given the IDs of the others.
func (d declared) inputs(idOf func(letter byte) string) map[string]any {
	inputs := map[string]any{"value": fmt.Sprint("v", d.value)}
	if d.letter == 'a' {
		return inputs
	}
	inputs["zone"] = fmt.Sprint("z", d.zone)
	if d.source != 0 {
		inputs["source"] = idOf(d.source)
	}
	if d.anchor != 0 {
		inputs["anchor"] = idOf(d.anchor)
	}
	if d.hasSecret {
		inputs["password"] = engine.Secret{Value: secretPrefix + "password"}
	}
	if d.hasFixedName {
		inputs["name"] = d.fixedName()
	}
	return inputs
}

// goal returns a resource's registration. states has those of the resources that it needs.
func (d declared) goal(stack records.Stack, provider *records.State, states map[byte]*records.State, olds []records.State) engine.Goal {
	goal := engine.Goal{ResourceV3: apitype.ResourceV3{Type: typeOfLetter[d.letter], Custom: d.letter != 'a', Parent: stack.RootURN()}}
	if d.parent != 0 {
		goal.Parent = states[d.parent].URN
	}
	goal.URN = urnIn(stack, goal.Parent, goal.Type, d.name)
	for i, letter := range []byte{d.dependsOn, d.source, d.anchor} {
		if letter == 0 {
			continue
		}
		if !slices.Contains(goal.Dependencies, states[letter].URN) {
			goal.Dependencies = append(goal.Dependencies, states[letter].URN)
		}
		if goal.PropertyDependencies == nil {
			goal.PropertyDependencies = map[resource.PropertyKey][]resource.URN{}
		}
		if property := []resource.PropertyKey{"", "source", "anchor"}[i]; property != "" {
			goal.PropertyDependencies[property] = []resource.URN{states[letter].URN}
		}
	}
	if goal.Custom {
		goal.Provider = string(provider.URN) + "::" + string(provider.ID)
	}
	if d.letter == readLetter {
		goal.External, goal.ID = true, resource.ID(outsidersTopic)
		return goal
	}
	goal.Inputs = d.inputs(func(letter byte) string { return cmp.Or(string(states[letter].ID), engine.Unknown) })
	if goal.RetainOnDelete = d.retained && goal.Custom; d.deletesFirst && !d.retained || d.hasFixedName {
		goal.DeleteBeforeReplace = new(true)
	}
	// The program has an alias for every name and parent that the resource has had.
	for _, old := range olds {
		if !d.lacksAliases && !old.Delete && old.URN != goal.URN && strings.HasPrefix(old.URN.Name(), string(d.letter)) && old.Type == goal.Type {
			goal.Aliases = append(goal.Aliases, old.URN)
		}
	}
	return goal
}

// run registers the resources, each as soon as those that it needs are done. It calls before ahead of each registration.
func (p program) run(e *engine.Engine, stack records.Stack, before func(name string)) {
	root := e.Register(engine.Goal{ResourceV3: apitype.ResourceV3{URN: stack.RootURN(), Type: resource.RootStackType}})
	provider := e.Register(engine.Goal{ResourceV3: apitype.ResourceV3{
		URN: urnIn(stack, "", providerType, "default"), Type: providerType, Custom: true,
		Inputs: map[string]any{"region": region, "profile": fmt.Sprint("p", p.profile), "token": engine.Secret{Value: fmt.Sprint(secretPrefix, "token", p.token)}},
	}})
	if root == nil || provider == nil || provider.ID == "" {
		return
	}
	type registration struct {
		state *records.State
		done  chan struct{}
	}
	olds, all := e.Old(), map[byte]*registration{}
	for _, d := range p.resources {
		all[d.letter] = &registration{done: make(chan struct{})}
	}
	var registering sync.WaitGroup
	for _, d := range p.resources {
		registering.Go(func() {
			defer close(all[d.letter].done)
			states := map[byte]*records.State{}
			for _, letter := range d.needs() {
				<-all[letter].done
				if states[letter] = all[letter].state; states[letter] == nil {
					return
				}
			}
			before(d.name)
			all[d.letter].state = e.Register(d.goal(stack, provider, states, olds))
		})
	}
	registering.Wait()
	if component := all['a']; component != nil && component.state != nil {
		e.RegisterOutputs(component.state.URN, map[string]any{"ready": true})
	}
	e.RegisterOutputs(root.URN, map[string]any{"release": fmt.Sprint("r", p.output)})
}
