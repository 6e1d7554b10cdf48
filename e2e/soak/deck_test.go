package soak

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// This file chooses the faults, and aims them. Left to chance, nearly every fault would strike a job that has not begun to
// change anything. So most wait for a provider call, which the simulated cloud stops until the fault has struck.

// moment is the point in a job at which a fault strikes.
type moment struct {
	name string
	// method and effect say which calls the cloud is to stop, and where. They are empty for a moment at random.
	method string
	effect simcloud.Effect
}

var afterCreate = moment{"after a create, before its reply", "Create", simcloud.HoldReply}

var allMoments = []moment{
	{"before a create", "Create", simcloud.Hold},
	afterCreate,
	{"before an update", "Update", simcloud.Hold},
	{"before a delete", "Delete", simcloud.Hold},
	{"after a delete, before its reply", "Delete", simcloud.HoldReply},
	{name: "at random"},
}

// card is a fault at a moment.
type card struct {
	fault  fault
	moment moment
	// pause is the time before the fault is aimed, and first is the pipeline at which a moment at random begins to look for a job.
	pause time.Duration
	first int
}

// deck deals every kind of fault once, in a random order, before it deals any again.
type deck struct {
	random   *rand.Rand
	faults   []fault
	moments  []moment
	perRound int
	// cards are dealt, and still to strike.
	cards []card
}

func (d *deck) top() card {
	if len(d.cards) == 0 {
		for _, i := range d.random.Perm(len(d.faults)) {
			next := card{fault: d.faults[i], moment: d.moments[d.random.IntN(len(d.moments))], first: d.random.IntN(len(services))}
			if next.moment.method == "" {
				next.pause = time.Duration(d.random.Int64N(int64(5 * time.Second)))
			}
			d.cards = append(d.cards, next)
		}
	}
	return d.cards[0]
}

// play has one round's faults strike, one after another. A card that finds no victim stays for the next round.
func (d *deck) play(s *site, roundOver <-chan struct{}) {
	for played := 0; played < d.perRound; {
		next := d.top()
		v, found := s.aim(next, roundOver)
		if !found {
			return
		}
		s.trace("%s, %s, aimed at %s", next.fault.name, next.moment.name, v.process.log)
		hit := next.fault.strike(s, v)
		v.resume()
		if hit {
			s.say("%s (%s, %s)", next.fault.name, v.service, next.moment.name)
			s.tally.add(faults, next.fault.name)
			s.tally.add(moments, next.moment.name)
			d.cards, played = d.cards[1:], played+1
		}
	}
}

// aim waits for a job that is at the card's moment, unless the round ends first.
func (s *site) aim(c card, roundOver <-chan struct{}) (victim, bool) {
	setRules := func(stops ...simcloud.Fault) { require.NoError(s.t, s.cloud.SetRules(simcloud.Rules{Faults: stops})) }
	resume := func() { setRules() }
	newCalls := func() []simcloud.Call {
		calls, err := s.calls.Next()
		require.NoError(s.t, err)
		return slices.DeleteFunc(calls, func(call simcloud.Call) bool { return call.Method != c.moment.method })
	}
	var stoppedSince time.Time
	stop := func() {
		stoppedSince = time.Now()
		// The calls so far have not met this rule.
		newCalls()
		setRules(simcloud.Fault{Method: c.moment.method, Effect: c.moment.effect})
	}
	stop()
	for wait := c.pause; ; wait = 50 * time.Millisecond {
		select {
		case <-roundOver:
			resume()
			return victim{}, false
		case <-time.After(wait):
		}
		stopped := newCalls()
		for i := range s.pipelines {
			p := s.pipelines[(c.first+i)%len(s.pipelines)]
			job := p.job.Load()
			if job == nil || c.fault.needsDaemon && !p.usesDaemon {
				continue
			}
			if c.moment.method == "" || slices.ContainsFunc(stopped, func(call simcloud.Call) bool { return job.includes(call.Pid) }) {
				if c.moment.effect == simcloud.HoldReply {
					time.Sleep(timeToTakeEffect)
				}
				return victim{p, job, resume}, true
			}
		}
		// Calls of a job that the fault cannot reach are let through. So, now and then, are all others: a call that the last
		// fault stopped may have missed the short time without a rule, and would wait for ever.
		if len(stopped) > 0 || time.Since(stoppedSince) > longestStop {
			resume()
			time.Sleep(timeToTakeEffect)
			stop()
		}
	}
}

// timeToTakeEffect is ample for the simulated cloud to carry out a call that it has logged.
const timeToTakeEffect = 200 * time.Millisecond

// longestStop is how long a rule stays in force without a break.
const longestStop = 10 * time.Second

// neverHappened lists the kinds of fault that have not struck.
func (d *deck) neverHappened(counted *tally) (names []string) {
	for _, f := range d.faults {
		if counted.count(faults, f.name) == 0 {
			names = append(names, f.name)
		}
	}
	return names
}

func TestAFaultThatNeverHappenedIsReported(t *testing.T) {
	d, counted := &deck{faults: allFaults}, &tally{}
	for _, f := range allFaults[1:] {
		counted.add(faults, f.name)
	}
	require.Equal(t, []string{allFaults[0].name}, d.neverHappened(counted))
}
