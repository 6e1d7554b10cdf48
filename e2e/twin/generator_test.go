package twin

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// This file turns a seed into a scenario. It does no I/O.
//
// A comparison is fair only if stock Pulumi does the same each time. So a step either fails in its preview, before it
// changes anything, or it has --continue-on-error, under which every other resource still has its turn. Those steps
// replace nothing, since stock can hang after a failed delete-first replacement. The steps that have --target or
// --exclude rename nothing and drop no dependency, since stock can then fail at random with "Duplicate resource URN".
// A component is either depended on or given further children. Under stock, the order in which steps happen to finish
// decides whether such a child counts as a dependency.

// generatedStep is one command, with what comes before it.
type generatedStep struct {
	// madeByHand are the queues that someone creates before the step.
	madeByHand         []string
	resources, outputs obj
	faults             []simcloud.Fault
	args               []string
}

type generator struct {
	*rand.Rand
	model
	// serial makes each name and each value a new one.
	serial     int
	madeByHand []string
	// retained are the resources that have left the program, and have left their objects behind.
	retained []*node
	steps    []generatedStep
}

// generate makes a first program, up to three steps that edit it, and a destroy.
func generate(seed uint64) []generatedStep {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	g.providerToken = g.fresh("token-secret")
	for range 4 + g.IntN(4) {
		g.add()
	}
	g.emit("up")
	g.plainStep()
	pick(g, []func(){g.targetedStep, g.targetedStep, g.failingStep, g.forcedReplacement, g.protectedRemoval})()
	g.plainStep()
	if slices.ContainsFunc(g.nodes, (*node).isProtected) {
		g.emit("destroy", "--exclude-protected")
	} else {
		g.emit("destroy")
	}
	return g.steps
}

// pick returns the zero value if there is no choice.
func pick[T any](g *generator, choices []T) (choice T) {
	if len(choices) > 0 {
		choice = choices[g.IntN(len(choices))]
	}
	return choice
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) fresh(prefix string) string {
	g.serial++
	return fmt.Sprintf("%s%03d", prefix, g.serial)
}

// before picks a suitable resource that comes before n, or any suitable one if n is not in the program.
func (g *generator) before(n *node, suits func(*node) bool) *node {
	earlier := g.nodes
	if i := slices.Index(g.nodes, n); i >= 0 {
		earlier = earlier[:i]
	}
	return pick(g, slices.DeleteFunc(slices.Clone(earlier), func(other *node) bool { return !suits(other) }))
}

// with edits one suitable resource, if there is any, and returns it.
func (g *generator) with(suits func(*node) bool, edit func(*node)) *node {
	n := g.before(nil, suits)
	if n != nil {
		edit(n)
	}
	return n
}

func (g *generator) emit(command string, flags ...string) *generatedStep {
	step := generatedStep{madeByHand: g.madeByHand, args: append([]string{command, "--yes"}, flags...)}
	step.resources, step.outputs = g.yaml()
	g.steps, g.madeByHand = append(g.steps, step), nil
	for _, n := range g.nodes {
		n.formerURN = n.urn()
	}
	return &g.steps[len(g.steps)-1]
}

// input is a new text, or the ARN or the name of an earlier resource.
func (g *generator) input(n *node) input {
	// Stock's YAML language fails in the preview on a reference to a get whose ID is not known yet.
	other := g.before(n, func(other *node) bool { return other.token != site && other.gets.of == nil })
	switch {
	case other == nil || g.oneIn(2):
		return input{text: g.fresh("text")}
	case hasName(other.token) && g.oneIn(2):
		return input{of: other, output: "name"}
	}
	return input{of: other, output: "arn"}
}

func (g *generator) makeByHand() string {
	g.madeByHand = append(g.madeByHand, g.fresh("by-hand"))
	return g.madeByHand[len(g.madeByHand)-1]
}

func canBeParent(n *node) bool { return !n.isGet() && !n.isDependedOn }

func canBeDependedOn(n *node) bool { return !n.isGet() && (n.token != site || n.isDependedOn) }

func (g *generator) add() {
	n := &node{name: g.fresh("r"), token: queue}
	switch g.IntN(12) {
	case 0:
		n.imports = g.makeByHand()
	case 1:
		n.gets = input{text: g.makeByHand()}
		if own := g.before(n, (*node).isManaged); own != nil && g.oneIn(2) {
			n.token, n.gets = own.token, input{of: own, output: "id"}
		}
	case 2, 3:
		n.token, n.value, n.isDependedOn = site, g.input(n), g.serial%2 == 0
	default:
		n.token = pick(g, []string{queue, queue, topic, role, vpc, cluster, bucketPolicy})
		g.fill(n)
	}
	g.nodes = append(g.nodes, n)
}

// fill gives a managed resource its inputs and options.
func (g *generator) fill(n *node) {
	n.value = g.input(n)
	if g.oneIn(3) {
		n.zone = g.input(n)
	}
	if n.token != bucketPolicy && g.oneIn(2) {
		n.tag = g.input(n)
		if g.oneIn(3) {
			n.tagsOf = g.before(n, func(other *node) bool { return other.tag != input{} })
		}
	}
	if g.oneIn(4) {
		n.password = g.fresh("password-secret")
	}
	if g.oneIn(3) {
		n.parent = g.before(n, canBeParent)
	}
	if g.oneIn(6) {
		n.dependsOn = g.before(n, canBeDependedOn)
	}
	if g.oneIn(7) {
		n.deletedWith = g.before(n, (*node).isManaged)
	}
	if g.oneIn(5) {
		n.ignoreChanges = pick(g, []string{"value", "zone", "tags"})
	} else if g.oneIn(5) {
		n.replaceOnChanges = pick(g, []string{"value", "tags", "*"})
	}
	n.protect, n.retainOnDelete, n.deleteBeforeReplace, n.explicitProvider = g.oneIn(12), g.oneIn(6), g.oneIn(5), g.oneIn(5)
}

func (g *generator) plainStep() {
	edits := []func(){
		g.add, g.add, g.remove, g.bringBack, g.rename, g.reparent, g.switchProvider, g.toggleOption,
		func() { g.update() }, func() { g.replace() }, func() { g.replace() },
		func() { g.providerToken = g.fresh("token-secret") },
	}
	for range 2 + g.IntN(4) {
		pick(g, edits)()
	}
	g.emit("up")
}

// update changes an input that does not replace the object, unless the resource has replaceOnChanges.
func (g *generator) update() *node {
	return g.with(func(n *node) bool { return g.canBeReplaced(n) || n.token == site }, func(n *node) {
		switch {
		case n.password != "" && g.oneIn(2):
			n.password = g.fresh("password-secret")
		case n.token != site && n.token != bucketPolicy && g.oneIn(2):
			n.tag = g.input(n)
		default:
			n.value = g.input(n)
		}
	})
}

func (g *generator) replace() *node {
	return g.with(g.canBeReplaced, func(n *node) { n.zone = g.input(n) })
}

func (g *generator) switchProvider() {
	g.with(g.canBeReplaced, func(n *node) { n.explicitProvider = !n.explicitProvider })
}

func (g *generator) toggleOption() {
	g.with((*node).isManaged, func(n *node) {
		option := pick(g, []*bool{&n.retainOnDelete, &n.deleteBeforeReplace})
		*option = !*option
	})
}

// rename usually has an alias. Without one, the resource is deleted and another is made.
func (g *generator) rename() {
	g.with(func(n *node) bool { return n.imports == "" }, func(n *node) {
		n.name = g.fresh("r")
		if g.canBeReplaced(n) && g.oneIn(4) {
			n.formerURN = ""
		}
	})
}

func (g *generator) reparent() {
	g.with(g.canBeReplaced, func(n *node) {
		n.parent = g.before(n, func(other *node) bool { return canBeParent(other) && !other.isProtected() })
	})
}

func (g *generator) remove() {
	g.with(func(n *node) bool { return !slices.ContainsFunc(g.withDependents(n), (*node).isProtected) }, func(first *node) {
		for _, n := range g.withDependents(first) {
			g.nodes = slices.DeleteFunc(g.nodes, func(other *node) bool { return other == n })
			if n.retainOnDelete && n.formerURN != "" && n.imports == "" {
				g.retained = append(g.retained, n)
			}
		}
	})
}

// bringBack adds a resource that has the name of one whose object was retained.
func (g *generator) bringBack() {
	if len(g.retained) > 0 {
		g.nodes = append(g.nodes, &node{name: g.retained[0].name, token: g.retained[0].token, value: input{text: g.fresh("text")}})
		g.retained = g.retained[1:]
	}
}

// targetedStep makes several changes, and applies only one of them, or all but one.
func (g *generator) targetedStep() {
	for _, n := range g.nodes {
		n.waitsFor = []*node{n.value.of, n.zone.of, n.tag.of}
		defer func() { n.waitsFor = nil }()
	}
	changed := slices.DeleteFunc([]*node{g.update(), g.update(), g.replace()}, func(n *node) bool { return n == nil })
	if len(changed) == 0 {
		return
	}
	flag := pick(g, []string{"--target", "--exclude"})
	flags := []string{flag, pick(g, changed).urn()}
	if g.oneIn(3) {
		flags = append(flags, flag+"-dependents")
	}
	g.emit("up", flags...)
}

// failingStep adds a resource whose create fails, one that depends on it, and one that does not.
func (g *generator) failingStep() {
	failing := &node{name: g.fresh("r"), token: pick(g, []string{queue, vpc})}
	g.nodes = append(g.nodes, failing,
		&node{name: g.fresh("r"), token: topic, value: input{of: failing, output: "arn"}},
		&node{name: g.fresh("r"), token: role})
	effect := pick(g, []simcloud.Effect{simcloud.Fail, simcloud.FailInit})
	g.emit("up", "--continue-on-error").faults = []simcloud.Fault{{Method: "Create", Name: failing.name, Effect: effect}}
}

func (g *generator) forcedReplacement() {
	g.with(g.canBeReplaced, func(n *node) { g.emit("up", "--replace", n.urn()) })
}

// protectedRemoval tries a program that lacks a protected resource, which fails in the preview.
func (g *generator) protectedRemoval() {
	n := g.with(func(n *node) bool { return n.protect }, func(n *node) {
		all, removed := g.nodes, g.withDependents(n)
		g.nodes = slices.DeleteFunc(slices.Clone(all), func(other *node) bool { return slices.Contains(removed, other) })
		g.emit("up")
		g.nodes, n.protect = all, false
	})
	if n == nil {
		g.forcedReplacement()
	}
}
