// Package soak runs four pipelines of the stock Pulumi CLI against one stack, while it kills their processes and cuts off
// their store. `make soak` runs it, and docs/concurrency.md has its method and its figures.
//
// It sees only what a user can see: exit codes, output, the cloud, and plunge's own commands. It never runs a command
// that unlocks or repairs anything, so a stack that needs one fails the soak.
package soak

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/e2e/sandbox"
)

var (
	duration = flag.Duration("duration", 0, "how long TestSoak goes on; without this, it plays one round with one fault")
	seed     = flag.Uint64("seed", 1, "the seed of the programs, the commands and the faults; the processes' timing is not fixed by it")
	stores   = flag.String("stores", "postgres", "the servers of rig.Stores to soak at the same time, separated by commas")
	cores    = flag.Float64("cores", 0.3, "the share of a core that the jobs of each store may use on average")
	logs     = flag.String("logs", "", "a folder in which to keep the output of every process, even if the soak passes")
)

var binaries sandbox.Binaries

func TestMain(m *testing.M) { binaries.RunTests(m, "./cmd/...", "./e2e/simcloud/provider") }

func TestSoak(t *testing.T) {
	for _, store := range strings.Split(*stores, ",") {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			require.Contains(t, rig.Stores, store)
			s := &soak{site: newSite(t, store, rig.Stores[store](t)), random: rand.New(rand.NewPCG(*seed, 0))}
			s.deck = &deck{random: rand.New(rand.NewPCG(*seed, 1)), faults: allFaults, moments: allMoments, perRound: 3}
			if *duration == 0 {
				// This one round keeps the soak itself working. Its fault is one after which nobody waits for a lease.
				s.deck.faults, s.deck.moments, s.deck.perRound = []fault{killProvider}, []moment{afterCreate}, 1
			}
			s.run()
		})
	}
}

// soak is one store's soak. It goes in rounds, each of which deploys a new release of the program.
type soak struct {
	*site
	random *rand.Rand
	deck   *deck
}

func (s *soak) run() {
	defer s.printTally()
	s.say("seed %d, for %s", *seed, *duration)
	current := firstRelease()
	s.create(current)
	before := s.observe(current)
	for over := false; !over; over = time.Since(s.began) >= *duration {
		next := current.next(s.random)
		s.deploy(next)
		after := s.observe(next)
		require.Empty(s.t, slices.Concat(after.disagreements(), after.needlessLosses(before)), "after round %d", next.number)
		s.tally.add(checks, "rounds after which the cloud and the state agreed")
		s.say("round %d is done: %d jobs and %d faults so far", next.number, s.tally.total(outcomes), s.tally.total(faults))
		current, before = next, after
		time.Sleep(min(s.restNeeded(), *duration-time.Since(s.began)))
	}
	s.finish(current)
	require.Empty(s.t, s.deck.neverHappened(&s.tally), "these kinds of fault never happened, so soak for longer")
}

// deploy has every pipeline run one job for the release, all at about the same time, while the faults strike. A job that
// fails is retried once. If no whole `up` has passed by then, one more runs alone and undisturbed, and has to pass.
//
// The next release waits for that, since plunge refuses to bind the object of an interrupted create to a program that
// would replace it, and keeps such a create pending while the program lacks its resource. Both need a person.
func (s *soak) deploy(r release) {
	var running sync.WaitGroup
	passed := make([]bool, len(s.pipelines))
	for i, p := range s.pipelines {
		command, delay := pickCommand(s.random, p.service), time.Duration(s.random.Int64N(int64(2*time.Second)))
		running.Go(func() {
			for range 2 {
				time.Sleep(delay)
				if p.runJob(r.program(p.service), command).outcome == succeeded {
					passed[i] = command.deploysAll
					return
				}
			}
		})
	}
	roundOver := make(chan struct{})
	go func() {
		running.Wait()
		close(roundOver)
	}()
	s.deck.play(s.site, roundOver)
	<-roundOver
	if !slices.Contains(passed, true) {
		s.pipelines[r.number%len(s.pipelines)].mustPass(r.program(""), up)
	}
}

// restNeeded is how long to wait for the jobs' average use of the processor to fall to what is allowed.
func (s *soak) restNeeded() time.Duration {
	return time.Duration(float64(s.cpu.Load()) / *cores) - time.Since(s.began)
}

// finish checks that no pipeline is stuck, that the ending is sound, and that the stack can be taken down.
func (s *soak) finish(r release) {
	for _, p := range s.pipelines {
		p.mustPass(r.program(""), up)
	}
	last := s.observeEnding(r)
	require.Empty(s.t, last.flaws(), "at the end")
	s.say("the cloud and the state agree on %d objects, nothing is pending, and the preview is empty", len(last.objects))
	s.inspector.mustRun("destroy", "--yes")
	s.inspector.mustRun("stack", "rm", "--yes")
	require.Empty(s.t, s.objects(), "after the destroy")
}

func (s *soak) printTally() {
	s.say("the jobs used %.2f cores on average\n%s", float64(s.cpu.Load())/float64(time.Since(s.began)), &s.tally)
}

// command is what a job asks of Pulumi.
type command struct {
	args []string
	// waits has plunge wait after a conflict, and run Pulumi again.
	waits bool
	// deploysAll is set if a success means that the whole program is deployed.
	deploysAll bool
}

var up = command{args: []string{"up", "--yes"}, deploysAll: true}

func pickCommand(random *rand.Rand, service string) command {
	ownService := command{args: []string{"up", "--yes", "--target", fmt.Sprintf("**::%s-*", service)}}
	choices := []command{
		up, up, up, ownService, ownService, ownService,
		{args: []string{"up", "--yes", "--skip-preview"}, deploysAll: true},
		{args: []string{"refresh", "--yes"}},
	}
	picked := choices[random.IntN(len(choices))]
	picked.waits = random.IntN(3) == 0
	return picked
}
