package session_test

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/runlog"
	"github.com/plunge-iac/plunge/stores"
)

var (
	errCrashed = errors.New("the process is dead")
	errTimeout = errors.New("the store did not answer")
)

// actor is one process of a simulation, and its way to the store. Time, crashes and faults happen here.
type actor struct {
	simulation *simulation
	name       string
	faulty     bool
	// These are from its start. Zero is never.
	crashAfter, pauseAfter, pauseFor time.Duration
	// faultOneIn is how often a write goes wrong.
	faultOneIn int

	// The simulation's mutex guards these.
	started   time.Time
	counts    map[string]int
	paused    bool
	mutations int
	outcome   protocol.Outcome
}

func (s *simulation) newActor(name string, faulty bool) *actor {
	a := &actor{simulation: s, name: name, faulty: faulty, counts: map[string]int{}}
	if !faulty {
		return a
	}
	sometime := func() time.Duration { return time.Duration(1+s.rand.IntN(2500)) * time.Millisecond }
	switch s.rand.IntN(5) {
	case 0:
		a.crashAfter = sometime()
	case 1:
		a.pauseAfter, a.pauseFor = sometime(), time.Duration(5+s.rand.IntN(30))*time.Second
	}
	if chance(s.rand, 3) {
		a.faultOneIn = 12
	}
	return a
}

func (a *actor) start() { a.simulation.locked(func() { a.started = time.Now() }) }

func (a *actor) crashed() bool { return a.crashAfter > 0 && time.Since(a.started) >= a.crashAfter }

// dice depends on the seed and on what is being done, and not on the order in which goroutines get here.
func (a *actor) dice(what string) *rand.Rand {
	// A run's ID is random.
	if before, _, isLease := strings.Cut(what, stack.RunsPrefix()); isLease {
		what = before
	}
	hash := fnv.New64a()
	a.simulation.locked(func() {
		a.counts[what]++
		fmt.Fprint(hash, a.name, what, a.counts[what])
	})
	return rand.New(rand.NewPCG(a.simulation.seed, hash.Sum64()))
}

func (a *actor) latency(what string) time.Duration {
	// The requests for the log and for the stack's rules fail like any other, but take no time, so that they do not change how runs meet.
	if !a.faulty || strings.Contains(what, "/"+runlog.Prefix) || strings.HasSuffix(what, stack.ProtectionKey()) {
		return 0
	}
	return time.Millisecond + time.Duration(a.dice(what).Int64N(int64(25*time.Millisecond)))
}

// pass lets time go by for the process, which may be paused meanwhile, or die.
func (a *actor) pass(d time.Duration) error {
	time.Sleep(d)
	if since := time.Since(a.started); a.pauseFor > 0 && since >= a.pauseAfter && since < a.pauseAfter+a.pauseFor {
		a.simulation.locked(func() {
			if !a.paused {
				a.paused = true
				a.simulation.tally["paused"]++
				a.simulation.log(a, "is paused for %s", a.pauseFor)
			}
		})
		time.Sleep(a.pauseAfter + a.pauseFor - since)
	}
	if a.crashed() {
		return errCrashed
	}
	return nil
}

func request[T any](a *actor, what string, do func() (T, error)) (result T, err error) {
	latency := a.latency(what)
	if err := a.pass(latency); err != nil {
		return result, err
	}
	result, err = do()
	if dead := a.pass(latency / 2); dead != nil {
		return *new(T), dead
	}
	return result, err
}

func (a *actor) Get(ctx context.Context, key string) (stores.Object, error) {
	return request(a, "get "+key, func() (stores.Object, error) { return a.simulation.store.Get(ctx, key) })
}

func (a *actor) List(ctx context.Context, prefix string) ([]stores.Entry, error) {
	return request(a, "list "+prefix, func() ([]stores.Entry, error) { return a.simulation.store.List(ctx, prefix) })
}

func (a *actor) Create(ctx context.Context, key string, body []byte) (stores.Version, error) {
	return a.write(key, body, func() (stores.Version, error) { return a.simulation.store.Create(ctx, key, body) })
}

func (a *actor) Update(ctx context.Context, key string, body []byte, seen stores.Version) (stores.Version, error) {
	return a.write(key, body, func() (stores.Version, error) { return a.simulation.store.Update(ctx, key, body, seen) })
}

func (a *actor) Delete(ctx context.Context, key string, seen stores.Version) error {
	_, err := a.write(key, nil, func() (stores.Version, error) { return "", a.simulation.store.Delete(ctx, key, seen) })
	return err
}

func (a *actor) write(key string, body []byte, do func() (stores.Version, error)) (stores.Version, error) {
	s := a.simulation
	land := func() (version stores.Version, err error) {
		s.locked(func() {
			if version, err = do(); err == nil {
				s.wrote(a, key, body)
			}
		})
		return version, err
	}
	note := func(fault string) {
		s.locked(func() {
			s.tally[fault]++
			s.log(a, "has a %s: %s", fault, key)
		})
	}
	return request(a, "write "+key, func() (stores.Version, error) {
		if a.faultOneIn == 0 {
			return land()
		}
		dice := a.dice("fault " + key)
		switch dice.IntN(3 * a.faultOneIn) {
		case 0:
			note("failed write")
		case 1:
			note("lost reply")
			_, _ = land()
		case 2:
			note("late write")
			delay := time.Duration(dice.Int64N(int64([]time.Duration{time.Second, 40 * time.Second}[dice.IntN(2)])))
			s.background.Go(func() {
				time.Sleep(delay)
				_, _ = land()
			})
		default:
			return land()
		}
		return "", errTimeout
	})
}
