package simulation

import (
	"fmt"
	"time"
)

// This file steers some seeds at races that random programs seldom have. Their flags, faults and timing are still random.

// aims has the races, by the remainder of a seed's division by aimEvery.
var aims = map[uint64]func(*generator){
	2: (*generator).crossDependencies, 5: (*generator).recreateDuringACommand, 8: (*generator).createBesideARename,
}

const aimEvery = 32

// crossDependencies has two runs make two resources depend on each other.
func (g *generator) crossDependencies() {
	var both [2]declared
	for i, letter := range g.letters[:2] {
		both[i] = declared{letter: letter, name: string(letter)}
	}
	g.last = program{resources: both[:]}
	g.addToSetup("first", g.last)
	for i, dependent := range both {
		dependent.dependsOn, dependent.value = both[1-i].letter, g.IntN(2)
		g.addToRace(&command{
			name: fmt.Sprint("run", i+1), verb: up, at: mainStack, delay: g.upTo(200 * time.Millisecond),
			program: program{resources: []declared{both[1-i], dependent}},
		})
	}
}

// recreateDuringACommand has a run create an object again, while a command wants the stack to itself.
func (g *generator) recreateDuringACommand() {
	letter := g.letter()
	g.last = program{resources: []declared{{letter: letter, name: string(letter)}}}
	g.addToSetup("first", g.last)
	if g.happens("someone %s of %c", deleteObject, letter) {
		g.meddlings = append(g.meddlings, meddling{kind: deleteObject, letter: letter})
	}
	for i, v := range []verb{[]verb{stackImport, restore, changeKey}[g.IntN(3)], up} {
		g.addToRace(&command{
			name: fmt.Sprint("run", i+1), verb: v, at: mainStack, delay: g.upTo(300 * time.Millisecond), program: g.last, choice: g.IntN(100),
		})
	}
}

// createBesideARename has two runs give a resource the same new name. Only one has an alias, so the other creates a different resource there.
func (g *generator) createBesideARename() {
	letter := g.letter()
	g.addToSetup("first", program{resources: []declared{{letter: letter, name: string(letter)}}})
	renamed := declared{letter: letter, name: string(letter) + "0", value: g.IntN(2), zone: g.IntN(2), deletesFirst: g.oneIn(3)}
	for i := range 2 {
		renamed.lacksAliases = i == 1
		g.addToRace(&command{name: fmt.Sprint("run", i+1), verb: up, at: mainStack, delay: g.sometime(), program: program{resources: []declared{renamed}}})
	}
	g.last = program{resources: []declared{renamed}}
}
