package session_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/resource/stack/snapshot"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

var (
	histories = flag.Int("histories", 600, "how many histories the simulation runs")
	firstSeed = flag.Int("seed", 0, "the first history's seed")
	trace     = flag.Bool("trace", false, "print each history's events")
)

// TestRareHistories plays the seeds that have shown faults which the quick run does not reach: renames
// that a reader saw half of or that were taken over, children that a parent's alias moved onto other
// resources, a call that began in the batch of another's result, and one that was taken for an ended run's.
func TestRareHistories(t *testing.T) {
	t.Parallel()
	for _, seed := range []uint64{10536, 15107, 16231, 18144, 20107, 20234, 29459, 35497, 44502, 44768, 71533, 90330, 92830, 117385} {
		synctest.Test(t, func(t *testing.T) {
			s := newSimulation(t, seed)
			s.play()
			require.Empty(t, s.violations, "seed %d", seed)
		})
	}
}

// TestSimulation runs the real run, claims and records code on a fake clock: several runs of random
// programs at once, with crashes, pauses, lost replies and late writes. It checks the promises after
// each store write and at each provider call.
func TestSimulation(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	tally, count := map[string]int{}, seedsToPlay(*histories)
	workers := runtime.GOMAXPROCS(0)
	// A failure inside the bubble would end its worker, and hide the seeds after it.
	report := t
	var failures atomic.Int32
	t.Run("histories", func(t *testing.T) {
		for worker := range workers {
			t.Run(fmt.Sprint(worker), func(t *testing.T) {
				t.Parallel()
				for seed := *firstSeed + worker; seed < *firstSeed+count && failures.Load() < 10; seed += workers {
					synctest.Test(t, func(t *testing.T) {
						s := newSimulation(t, uint64(seed))
						s.play()
						mu.Lock()
						defer mu.Unlock()
						for event, n := range s.tally {
							tally[event] += n
						}
						if len(s.violations) > 0 {
							failures.Add(1)
							report.Errorf("seed %d: %s", seed, s.violations[0])
						}
					})
				}
			})
		}
	})
	t.Logf("%d histories: %v", count, tally)
	if count >= 500 && !t.Failed() {
		for _, event := range []string{
			"succeeded", "crashed", "paused", "lost reply", "late write", "takeover", "went back", "went back to a run that overlapped",
			string(refusal.RecordConflict), string(refusal.InFlightDependency), string(refusal.DeleteRefused),
		} {
			require.NotZero(t, tally[event], "no history had: %s", event)
		}
	}
}

// simulation is one history.
type simulation struct {
	t     *testing.T
	seed  uint64
	rand  *rand.Rand
	store *memstore.Store
	cloud *cloud
	began time.Time
	// background counts the runs and the late writes.
	background sync.WaitGroup

	mu         sync.Mutex
	violations []string
	tally      map[string]int
	// stored mirrors the resource records, and leases gives each live lease's actor.
	stored      map[string]*records.Record
	leases      map[string]*actor
	endedLeases map[string]bool
	// recorded holds each ID that a record has ever had; calls, the provider calls in flight.
	recorded map[resource.ID]bool
	calls    map[*providerCall]bool
	creates  map[string]*providerCall
	// leftBy has the state after each run that had the stack to itself, by its actor's name.
	leftBy map[string][]string
}

type providerCall struct {
	actor *actor
	urns  []resource.URN
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	return &simulation{
		t: t, seed: seed, rand: rand.New(rand.NewPCG(seed, 3)), store: newStack(t), cloud: newCloud(), began: time.Now(),
		tally: map[string]int{}, stored: map[string]*records.Record{}, leases: map[string]*actor{}, endedLeases: map[string]bool{},
		recorded: map[resource.ID]bool{}, calls: map[*providerCall]bool{}, creates: map[string]*providerCall{}, leftBy: map[string][]string{},
	}
}

// These three need the mutex held.

func (s *simulation) log(a *actor, format string, args ...any) {
	if *trace {
		line := fmt.Sprintf("%8.3f %-6s %s", time.Since(s.began).Seconds(), a.name, fmt.Sprintf(format, args...))
		fmt.Println(strings.ReplaceAll(line, "urn:pulumi:dev::shop::", ""))
	}
}

func (s *simulation) violate(a *actor, format string, args ...any) {
	s.log(a, "VIOLATION "+format, args...)
	s.violations = append(s.violations, fmt.Sprintf(format, args...))
}

func (s *simulation) isLive(a *actor) bool {
	return slices.Contains(slices.Collect(maps.Values(s.leases)), a)
}

func (s *simulation) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *simulation) play() {
	r := s.rand
	p := program{}.evolve(r, 2+r.IntN(5), true)
	// A third of the histories race for an empty stack.
	if !chance(r, 3) {
		s.mustSucceed("setup", p, false)
		s.disturb()
	}
	for i := range 2 + r.IntN(2) {
		a := s.newActor(fmt.Sprint("run", i), true)
		own := p.evolve(r, r.IntN(4), true)
		e := a.engine(chance(r, 2), chance(r, 8))
		delay := time.Duration(r.IntN(1500)) * time.Millisecond
		if chance(r, 2) {
			delay /= 20
		}
		s.background.Go(func() {
			time.Sleep(delay)
			_ = a.run(e, own)
		})
		if chance(r, 2) {
			p = own
		}
	}
	s.background.Wait()

	// P5: whatever happened, the next run succeeds with no manual step, and leaves nothing to do.
	for id, object := range s.cloud.objects {
		if object["tampered"] != nil {
			object["tags"] = object["tampered"]
			delete(object, "tampered")
			s.cloud.put(id, object)
		}
	}
	s.checkNoObjectIsLost()
	started := time.Now()
	last := s.mustSucceed("next", p, false)
	if waited := time.Since(started); waited > lease.Timeout+time.Second {
		s.violate(last, "P5: the next run waited %s", waited)
	}
	if chance(r, 2) {
		s.mustSucceed("last", p, true)
	} else if again := s.mustSucceed("again", p, false); again.mutations > 0 {
		s.violate(again, "P5: a finished step was repeated")
	}
	s.checkNoObjectIsLost()
	s.checkLog(last)
}

// checkLog goes back to each run. It wants the state that a run on its own has left, or for any other run a whole one, unless the
// log refuses.
func (s *simulation) checkLog(blamed *actor) {
	for entry, err := range sessionOn(s.store).Store.RunLog(stack).Newest(context.Background(), 8) {
		require.NoError(s.t, err)
		then, err := stateAt(s.store, protocol.Point{Run: entry.Number})
		want, ranAlone := s.leftBy[entry.Runner.User]
		switch {
		case refusal.Is(err, refusal.NoEarlierState):
			s.tally["cannot go back"]++
		case err != nil:
			s.violate(blamed, "going back to run %d: %v", entry.Number, err)
		case ranAlone && !slices.Equal(want, then):
			s.violate(blamed, "the log gives another state for run %d than it left:\n%q\n%q", entry.Number, then, want)
		case entry.Overlapped:
			s.tally["went back to a run that overlapped"]++
		default:
			s.tally["went back"]++
		}
	}
}

// disturb deletes an object behind the stack's back, or gives it to another stack.
func (s *simulation) disturb() {
	ids := slices.Sorted(maps.Keys(s.cloud.objects))
	if len(ids) == 0 || !chance(s.rand, 3) {
		return
	}
	id := ids[s.rand.IntN(len(ids))]
	if object := s.cloud.get(id); chance(s.rand, 2) {
		object["tampered"], object["tags"] = object["tags"], map[string]any{"plunge-stack": "other/dev", "plunge-urn": "x::y"}
		s.cloud.put(id, object)
	} else {
		s.cloud.put(id, nil)
	}
}

func (s *simulation) mustSucceed(name string, p program, destroy bool) *actor {
	a := s.newActor(name, false)
	if err := a.run(a.engine(!destroy, destroy), p); err != nil {
		s.violate(a, "P5: a run on its own failed: %v", err)
	}
	s.leftBy[name], _ = stateAt(s.store, protocol.Point{})
	return a
}

// wrote checks P1 and P3, just after a write has landed.
func (s *simulation) wrote(a *actor, key string, body []byte) {
	key = strings.TrimPrefix(key, ".pulumi/records/")
	if id, isLease := strings.CutPrefix(key, stack.RunsPrefix()); isLease {
		switch owner := s.leases[id]; {
		case s.endedLeases[id]:
			// A late write has brought back the lease of a run that is over.
		case body != nil:
			s.leases[id] = a
		case owner != a:
			s.tally["takeover"]++
			fallthrough
		default:
			s.log(a, "removes the lease of %s", owner.name)
			delete(s.leases, id)
			s.endedLeases[id] = true
		}
		return
	}
	if !strings.Contains(key, "/resources/") {
		return
	}
	s.tally["writes"]++
	old := s.stored[key]
	if old != nil && old.Claim != nil && s.leases[old.Claim.Run] != nil && s.leases[old.Claim.Run] != a {
		s.violate(a, "P1: %s was written under a live run's claim", old.URN)
	}
	if delete(s.stored, key); body == nil {
		s.log(a, "removes %s", old.URN)
	} else {
		record, err := records.Decode(stack, key, body)
		require.NoError(s.t, err)
		s.stored[key] = record
		for _, state := range record.States {
			s.recorded[state.ID] = true
		}
		if *trace {
			s.log(a, "writes %s", describeRecord(record))
		}
	}
	if _, err := s.states(); err != nil {
		s.violate(a, "P3: %v", err)
	}
}

func describeRecord(record *records.Record) string {
	text := string(record.URN)
	for _, state := range record.States {
		text += fmt.Sprintf(" [%s delete=%v replacing=%v needs %v]", state.ID, state.Delete, state.PendingReplacement, state.Needs())
	}
	for _, operation := range record.Pending {
		text += " " + string(operation.Type)
	}
	if record.Claim != nil {
		text += fmt.Sprintf(" claim(withdraws=%v needs %v)", record.Claim.Withdraws, record.Claim.Needs)
	}
	return text + " " + string(record.MovedTo)
}

func (s *simulation) states() ([]*records.State, error) {
	assembled, err := records.Assemble(stack, slices.Collect(maps.Values(s.stored)))
	deployment := &apitype.DeploymentV3{}
	for _, state := range assembled.Resources {
		deployment.Resources = append(deployment.Resources, state.ResourceV3)
	}
	return assembled.Resources, errors.Join(err, snapshot.VerifyIntegrity(deployment))
}

// calling checks P2 and P8, as a provider call starts.
func (s *simulation) calling(a *actor, method string, old, state *records.State) *providerCall {
	s.log(a, "calls %s %s %s", method, state.URN, state.ID)
	s.tally["provider calls"]++
	a.mutations++
	call := &providerCall{actor: a, urns: []resource.URN{state.URN}}
	if old != nil {
		call.urns = append(call.urns, old.URN)
	}
	if !s.isLive(a) {
		s.violate(a, "P2: a run with no lease started a call for %s", state.URN)
	}
	for other := range s.calls {
		if other.actor != a && s.isLive(other.actor) && slices.ContainsFunc(other.urns, func(urn resource.URN) bool { return slices.Contains(call.urns, urn) }) {
			s.violate(a, "P2: two live runs are in calls for %s", state.URN)
		}
	}
	s.calls[call] = true

	// Nor may a run act on a picture that another's finished call has outdated.
	all, _ := s.states()
	holders := slices.DeleteFunc(slices.Clone(all), func(stored *records.State) bool { return old == nil || stored.ID != old.ID })
	if old != nil && (len(holders) == 0 || !slices.ContainsFunc(holders, func(h *records.State) bool { return h.Inputs["value"] == old.Inputs["value"] })) {
		s.violate(a, "P2: %s of %s, which another run has changed since", method, state.URN)
	}
	for _, stored := range all {
		if method == "Create" && stored.URN == state.URN && !stored.Delete && (old == nil || stored.ID != old.ID) && s.cloud.get(string(stored.ID)) != nil {
			s.violate(a, "P2: a second create of %s", state.URN)
		}
	}
	if object := s.cloud.get(string(state.ID)); method == "Delete" && (object["tampered"] != nil || len(holders) > 1) {
		s.violate(a, "P8: %s was deleted, though it is another's or still held", state.ID)
	}
	return call
}

// acknowledged checks P4.
func (s *simulation) acknowledged(a *actor, batch []*journal.Entry) {
	for _, entry := range batch {
		if entry.Kind == apitype.JournalEntryKindSuccess && entry.State != nil && entry.State.Manages() && !s.recorded[entry.State.ID] {
			s.violate(a, "P4: %s was acknowledged, and is not stored", entry.State.ID)
		}
	}
}

// checkNoObjectIsLost wants each object in a record, or in its run's report, or marked by an open create.
func (s *simulation) checkNoObjectIsLost() {
	all, _ := s.states()
	for id := range s.cloud.objects {
		create := s.creates[id]
		if slices.ContainsFunc(all, func(state *records.State) bool { return string(state.ID) == id }) {
			continue
		}
		record := s.stored[stack.Key(records.KindResource, string(create.urns[0]))]
		open := record != nil && slices.ContainsFunc(record.Pending, func(o records.Operation) bool { return o.Type == apitype.OperationTypeCreating })
		reported := !create.actor.crashed() && strings.Contains(create.actor.outcome.Failure, id)
		if s.recorded[resource.ID(id)] || !open && !reported {
			s.violate(create.actor, "P5: %s of %s exists, and nothing says so", id, create.urns[0])
		}
	}
}

func (a *actor) engine(refresh, destroy bool) *engine {
	s := a.simulation
	e := &engine{
		ctx: context.Background(), rand: rand.New(rand.NewPCG(s.seed, s.rand.Uint64())), cloud: s.cloud,
		session: newSession(a, protocol.Settings{Runner: records.Runner{User: a.name}}), refresh: refresh, destroy: destroy,
	}
	if a.faulty {
		e.failOneIn = 15
	}
	e.sent = func(batch []*journal.Entry, err error) {
		if err == nil {
			s.locked(func() { s.acknowledged(a, batch) })
		}
	}
	e.mutate = func(method string, old, state *records.State, do func() string) error {
		if a.crashed() {
			return errCrashed
		}
		var call *providerCall
		s.locked(func() { call = s.calling(a, method, old, state) })
		// The cloud carries on with a call, whatever becomes of its caller.
		duration := a.latency("call "+string(state.URN)) * 10
		time.Sleep(duration)
		s.locked(func() {
			if id := do(); method == "Create" {
				s.creates[id] = call
			}
			delete(s.calls, call)
		})
		return a.pass(duration)
	}
	return e
}

func (a *actor) run(e *engine, p program) error {
	a.start()
	a.simulation.locked(func() { a.simulation.log(a, "starts, refresh=%v destroy=%v: %+v", e.refresh, e.destroy, p) })
	err := e.run(p)
	a.outcome = e.session.Close(e.ctx)
	event := "failed"
	if refused, ok := errors.AsType[*refusal.Error](err); a.crashed() {
		event = "crashed"
	} else if ok {
		event = string(refused.Name)
	} else if err == nil {
		event = "succeeded"
	}
	a.simulation.locked(func() {
		a.simulation.log(a, "ends: %s: %v", event, err)
		if a.faulty {
			a.simulation.tally[event]++
		}
	})
	return err
}

// seedsToPlay returns how many of a property test's seeds to play: all of them, or a tenth under -short.
func seedsToPlay(all int) int {
	if testing.Short() {
		return max(1, all/10)
	}
	return all
}
