package simulation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/session"
	"github.com/plunge-iac/plunge/records"
)

var errKilled = errors.New("the process is dead")

// process is one command at work: plunge, the CLI and the providers. A killed one goes on until it returns, but each of its requests fails.
type process struct {
	*command
	world *world
	ctx   context.Context
	// isRacing is unset for a command that runs on its own. Its requests to the store take no time.
	isRacing bool
	started  time.Time

	// The world's mutex guards the rest.
	rolls                    map[string]uint64
	moments, providerMoments int
	isKilled                 bool
	pausedFrom, pausedUntil  time.Time
	cutOffUntil              time.Time
	// told is all that the user has been shown.
	told    []string
	outcome protocol.Outcome
	trail   trail
}

func (w *world) newProcess(c *command, isRacing bool) *process {
	p := &process{command: c, world: w, isRacing: isRacing, started: time.Now(), rolls: map[string]uint64{}, trail: newTrail()}
	p.ctx = lease.WithClock(context.Background(), p.now)
	return p
}

// now is the time on the process's own clock.
func (p *process) now() time.Time {
	now := time.Now()
	return now.Add(p.faults.clockOffset + time.Duration(p.faults.clockDrift*float64(now.Sub(p.started))))
}

// newSession starts the host for the process. interrupt may be nil if it runs no engine.
func (p *process) newSession(settings protocol.Settings, interrupt func(context.Context)) *session.Session {
	settings.Runner, settings.Command = records.Runner{User: p.name, Started: p.now()}, string(p.verb)
	return session.New(session.Options{
		Backend: diy.New(network{p, p.world.stores[p.at.store]}).WithLocation(locationOf(p.at.store)), Settings: settings,
		Job: job{p}, Plugins: job{p}, Interrupt: interrupt, Log: slog.New(branches{p}),
	})
}

func locationOf(store int) string { return fmt.Sprint("store ", store) }

// dice is a random number that follows from the seed, the process, and what is being decided for which time. It does not depend on the
// order in which goroutines ask, so a history stays the same when it is played again, and nearly so when an event is left out.
type dice uint64

func (p *process) roll(what, about string) dice {
	const prime = 1099511628211
	key := what + about
	p.world.mu.Lock()
	p.rolls[key]++
	d := dice(p.world.seed*prime + p.rolls[key])
	p.world.mu.Unlock()
	d.next()
	for _, text := range [...]string{p.name, key} {
		for i := range len(text) {
			d = (d ^ dice(text[i])) * prime
		}
	}
	return d
}

// next is the SplitMix64 generator.
func (d *dice) next() uint64 {
	*d += 0x9e3779b97f4a7c15
	x := uint64(*d)
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func (d *dice) below(n int) int { return int(d.next() % uint64(n)) }

func (d *dice) oneIn(n int) bool { return d.below(n) == 0 }

func (d *dice) upTo(limit time.Duration) time.Duration { return 1 + time.Duration(d.below(int(limit))) }

// wait lets time go by for the process, and more if it is paused. It fails if the process is dead by then.
func (p *process) wait(d time.Duration) error {
	for {
		time.Sleep(d)
		p.world.mu.Lock()
		paused, isKilled := time.Until(p.pausedUntil), p.isKilled
		p.world.mu.Unlock()
		if isKilled {
			return errKilled
		}
		if paused <= 0 {
			return nil
		}
		// The process's goroutines wake in an order that follows from the seed.
		d = paused + d%time.Millisecond + 1
	}
}

// moment counts one of the moments by which faults are set, and starts those that are due. It needs the mutex.
func (p *process) moment() {
	p.moments++
	if f := p.faults; p.moments == f.killedAt {
		p.isKilled = true
		p.fault("killed")
	} else if p.moments == f.pausedAt && !p.isKilled {
		p.pausedFrom, p.pausedUntil = time.Now(), time.Now().Add(f.pausedFor)
		p.fault("paused")
	} else if p.moments == f.cutOffAt && !p.isKilled {
		p.cutOffUntil = time.Now().Add(f.cutOffFor)
		p.fault("cut off from the store")
	}
}

// fault counts a fault. It needs the mutex.
func (p *process) fault(name string) {
	p.world.reach(faultGroup, name)
	p.trace("FAULT: %s", name)
}

// pausedSince returns for how long the process has been paused since then. It needs the mutex.
func (p *process) pausedSince(then time.Time) time.Duration {
	if p.pausedUntil.Before(then) {
		return 0
	}
	return p.pausedUntil.Sub(p.pausedFrom)
}
