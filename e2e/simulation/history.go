package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/records"
)

// This file turns a seed into a history. A history is made of numbered events, and any of them can be left out without changing the random
// choices for the others. That is how a failing history is cut down.

// place is a stack in one of the two stores.
type place struct {
	store int
	stack records.Stack
}

var (
	mainStack    = place{0, records.Stack{Project: "shop", Name: "dev"}}
	renamedStack = place{0, records.Stack{Project: "shop", Name: "next"}}
	otherStack   = place{0, records.Stack{Project: "shop", Name: "prod"}}
	// namesake has the main stack's name, in another store.
	namesake = place{1, mainStack.stack}
)

func (p place) String() string {
	if p.store == 0 {
		return p.stack.Name
	}
	return p.stack.Name + " in the other store"
}

// verb is the name of a command.
type verb string

const (
	up          verb = "up"
	preview     verb = "preview"
	refresh     verb = "refresh"
	destroy     verb = "destroy"
	stackImport verb = "stack import"
	stateDelete verb = "state delete"
	stackRename verb = "stack rename"
	claim       verb = "claim"
	release     verb = "release"
	move        verb = "move"
	restore     verb = "restore"
	changeKey   verb = "stack change-secrets-provider"
	stackInit   verb = "stack init"
	recoverRun  verb = "stack recover"
)

var stackVerbs = []verb{stackImport, stateDelete, stackRename, claim, release, move, restore, changeKey}

// command is one command line, and all that befalls its process.
type command struct {
	name    string
	verb    verb
	at      place
	program program
	// delay is how long after the start of the race it starts. prompt is how long it waits between showing its plan and acting on it.
	delay, prompt time.Duration

	previews, refreshes, skipsDefaultRefresh, continuesOnError bool
	// target is the resource for --target, and subject that of a command such as `release`.
	target, subject byte
	// choice picks the run to restore.
	choice int
	// urn and point are what the command has taken its subject and its choice to mean. It keeps them when it is run again.
	urn   resource.URN
	point protocol.Point
	// saved are the results for `stack recover`.
	saved *protocol.Unstored

	faults faults
}

// faults are what goes wrong for one process. A moment is counted each time that the process is about to write to the store or to change
// the cloud, and each time that it has done so and has yet to hear of it. Faults are set by moments, and not by the time, because it is
// between those that they matter. Zero is never.
type faults struct {
	killedAt, pausedAt, cutOffAt int
	pausedFor, cutOffFor         time.Duration
	// providerDiesAt counts only the moments of the provider's calls.
	providerDiesAt int
	// With a flaky store, requests fail, lose their replies and land late. With a flaky cloud, calls fail.
	flakyStore, flakyCloud bool
	// A slow cloud takes up to a minute to answer a change, and a slow store up to a second.
	slowCloud, slowStore bool
	// clockOffset is how far the process's clock is off, and clockDrift how much faster it goes, as a fraction.
	clockOffset time.Duration
	clockDrift  float64
}

// meddling is a change that someone makes in the cloud by hand.
type meddling struct {
	kind   meddlingKind
	letter byte
	delay  time.Duration
}

type meddlingKind string

const (
	deleteObject meddlingKind = "deletes the object"
	changeValue  meddlingKind = "changes the value"
	takeObject   meddlingKind = "puts another stack's markers on the object"
	stripMarkers meddlingKind = "takes the markers off the object"
)

// history is all that happens for one seed: commands in turn, a race, and then the commands that have to succeed.
type history struct {
	seed uint64
	// events describes, in order, those that have not been left out.
	events []event

	setup, race []*command
	meddlings   []meddling
	// last is the program of the runs after the race.
	last                          program
	recovers, destroys, checksLog bool
}

type event struct {
	number int
	text   string
}

type generator struct {
	*rand.Rand
	history
	without []int
	count   int
	// letters are the resources that the history is about. With few of them, runs meet more often.
	letters       []byte
	hasFixedNames bool
	// shifts moves the moments and the waits a little. It is nil unless the history is a variant.
	shifts *rand.Rand
}

// variantStep is the distance from a seed to its next variant. A variant has the same programs, commands and kinds of fault, with slightly
// different timing. The variants of a seed that has found a fault often find its relatives.
const variantStep = 1 << 32

// happens numbers the next event, and reports whether it is in the history.
func (g *generator) happens(format string, args ...any) bool {
	if g.count++; slices.Contains(g.without, g.count) {
		return false
	}
	g.events = append(g.events, event{g.count, fmt.Sprintf(format, args...)})
	return true
}

func (g *generator) oneIn(n int) bool { return oneIn(g.Rand, n) }

func (g *generator) letter() byte { return g.letters[g.IntN(len(g.letters))] }

func (g *generator) upTo(limit time.Duration) time.Duration {
	return time.Duration(g.Int64N(int64(limit))).Truncate(time.Millisecond) + time.Millisecond
}

// sometime returns a wait that is most often short, and now and then outlasts a lease.
func (g *generator) sometime() time.Duration {
	wait := g.upTo([]time.Duration{50 * time.Millisecond, 50 * time.Millisecond, 500 * time.Millisecond, 2 * time.Second, 2 * time.Second, 35 * time.Second}[g.IntN(6)])
	return time.Duration(g.shifted(int(wait.Milliseconds()), 100)) * time.Millisecond
}

// shifted returns a positive number as it is, or for a variant one that is off by up to limit.
func (g *generator) shifted(n, limit int) int {
	if g.shifts == nil {
		return n
	}
	return max(1, n+g.shifts.IntN(2*limit+1)-limit)
}

func generate(seed uint64, without []int) *history {
	g := &generator{Rand: rand.New(rand.NewPCG(seed%variantStep, 1)), history: history{seed: seed}, without: without, letters: []byte(letters)}
	if seed >= variantStep {
		g.shifts = rand.New(rand.NewPCG(seed, 3))
	}
	g.Shuffle(len(g.letters), func(i, j int) { g.letters[i], g.letters[j] = g.letters[j], g.letters[i] })
	g.letters = g.letters[:2+g.IntN(4)]
	if aim := aims[seed%aimEvery]; aim != nil {
		aim(g)
		return g.ending()
	}
	var rival place
	var commands int
	switch theme := g.IntN(20); {
	case theme < 2:
		rival = namesake
	case theme < 3:
		rival, g.hasFixedNames = otherStack, true
	case theme < 11:
		commands = 1 + g.IntN(5)/4
	}

	p := g.edit(program{}, 1+g.IntN(len(g.letters)+1), "")
	// The other histories race for an empty stack.
	if commands > 0 || !g.oneIn(4) {
		g.addToSetup("first", p)
		if commands > 0 && g.oneIn(2) {
			p = g.edit(p, 1+g.IntN(3), "")
			g.addToSetup("second", p)
		}
	}
	for i := range max(2+g.IntN(2), commands+1) {
		c := &command{name: fmt.Sprint("run", i+1), at: mainStack, delay: g.sometime(), subject: g.letter(), choice: g.IntN(100)}
		if i < commands {
			c.verb = stackVerbs[g.IntN(len(stackVerbs))]
		} else {
			c.verb = []verb{up, up, up, up, up, up, up, up, up, destroy, refresh, preview}[g.IntN(12)]
			if c.program = g.edit(p, g.IntN(4), " for "+c.name); g.oneIn(2) {
				p = c.program
			}
		}
		if i == 0 && rival != (place{}) {
			c.at = rival
		} else if i >= commands && g.oneIn(3) {
			c.at = g.destinationOfRace()
		}
		g.addToRace(c)
	}
	for g.oneIn(4) {
		m := meddling{kind: []meddlingKind{deleteObject, deleteObject, changeValue, takeObject, takeObject, stripMarkers}[g.IntN(6)], letter: g.letter()}
		if g.oneIn(2) {
			m.delay = g.sometime()
		}
		if g.happens("after %s, someone %s of %c", m.delay, m.kind, m.letter) {
			g.meddlings = append(g.meddlings, m)
		}
	}
	g.last = p
	return g.ending()
}

func (g *generator) ending() *history {
	g.recovers = g.oneIn(2) && g.happens("saved results are recovered")
	g.destroys = g.oneIn(2) && g.happens("the stack is destroyed in the end")
	g.checksLog = g.oneIn(4) && g.happens("each run in the log is exported")
	return &g.history
}

// destinationOfRace returns the stack that an earlier command of the race gives resources to, or else the main one.
func (g *generator) destinationOfRace() place {
	for _, c := range g.race {
		switch c.verb {
		case stackRename:
			return renamedStack
		case move:
			return otherStack
		default:
		}
	}
	return mainStack
}

func (g *generator) edit(p program, times int, forWhom string) program {
	for range times {
		edited, what := p.edited(g.letter(), rand.New(rand.NewPCG(g.Uint64(), 2)), g.hasFixedNames)
		if g.happens("edit%s: %s", forWhom, what) {
			p = edited
		}
	}
	return p
}

func (g *generator) addToSetup(name string, p program) {
	if g.happens("%s: up, on its own", name) {
		g.setup = append(g.setup, &command{name: name, verb: up, at: mainStack, program: p})
	}
}

func (g *generator) addToRace(c *command) {
	runs := g.happens("%s: after %s, %s on %s", c.name, c.delay, c.line(), c.at)
	// has draws a flag or a fault. Those of a command that is left out are drawn all the same, so that the numbers stay.
	has := func(chance int, format string, args ...any) bool {
		if !g.oneIn(chance) {
			return false
		}
		if !runs {
			g.count++
			return false
		}
		return g.happens(c.name+" "+format, args...)
	}
	if wait := g.sometime(); c.verb == up || c.verb == destroy {
		if c.previews = has(2, "previews, and waits %s at the prompt", wait); c.previews {
			c.prompt = wait
		}
		c.continuesOnError = has(6, "has --continue-on-error")
		if letter := g.letter(); has(8, "has --target %c --target-dependents", letter) {
			c.target = letter
		}
		c.refreshes = has(5, "has --refresh")
		c.skipsDefaultRefresh = has(6, "has no default refresh")
	} else if slices.Contains(stackVerbs, c.verb) && has(2, "waits %s at its prompt", wait) {
		c.prompt = wait
	}

	f := &c.faults
	moment := func() int { return g.shifted(1+g.IntN(4+g.IntN(50)), 5) }
	if at := moment(); has(4, "is killed at moment %d", at) {
		f.killedAt = at
	}
	if at, d := moment(), 5*time.Second+g.upTo(40*time.Second); has(4, "is paused at moment %d for %s", at, d) {
		f.pausedAt, f.pausedFor = at, d
	}
	if at, d := moment(), g.sometime(); has(10, "loses the store at moment %d for %s", at, d) {
		f.cutOffAt, f.cutOffFor = at, d
	}
	if at := 1 + g.IntN(4); has(6, "has its provider die at moment %d of its calls", at) {
		f.providerDiesAt = at
	}
	f.flakyStore = has(3, "has a flaky store")
	f.slowStore = has(10, "has a slow store")
	f.flakyCloud = has(4, "has a flaky cloud")
	f.slowCloud = has(10, "has a slow cloud")
	if offset, drift := g.upTo(48*time.Hour)-24*time.Hour, float64(g.IntN(41)-20)/100; has(3, "has a clock that is %s off and drifts by %+.0f%%", offset, 100*drift) {
		f.clockOffset, f.clockDrift = offset, drift
	}
	if runs {
		g.race = append(g.race, c)
	}
}

// line returns the command's words, for the list of events.
func (c *command) line() string {
	if c.verb == stateDelete || c.verb == release || c.verb == move {
		return fmt.Sprintf("%s %c", c.verb, c.subject)
	}
	return string(c.verb)
}
