package provider

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"golang.org/x/sync/semaphore"
)

// This file reads objects by IDs that may be wrong. A provider can crash on an ID that it does not expect, which would fail all that its
// process is doing for the engine. So such reads go to a process of their own, which is started again after a crash.

const (
	// guessLimit ends a read by a guessed ID. A cloud may answer such an ID with an error that the provider would retry for an hour.
	guessLimit = time.Minute
	// guesserIdleLimit is how long that process is kept once it has nothing to do.
	guesserIdleLimit = 30 * time.Second
	// allTurns is more than there are ever reads at once.
	allTurns = math.MaxInt32
)

// ErrWrongID is in the error of a read whose ID the provider or the cloud does not accept as one of the type's, or on which the provider
// crashes. Such an error says nothing about any object.
var ErrWrongID = errors.New("the ID was not accepted")

// guesser is an instance's process for [Instance.ReadGuess].
type guesser struct {
	// turns has one turn for each read. A read that is repeated after a crash takes them all, to see whether it was the cause.
	turns *semaphore.Weighted

	mu sync.Mutex
	// running is nil while there is no process.
	running *guessProcess
}

type guessProcess struct {
	connect Connect
	stop    context.CancelFunc
	idle    *time.Timer
}

// ReadGuess is [ReadByID] for an ID that the provider may not expect. It does not use the engine's process.
func (p *Instance) ReadGuess(ctx context.Context, urn resource.URN, id string) (*rpc.ReadResponse, error) {
	live, err := p.readInGuesser(ctx, 1, urn, id)
	if !HasEnded(err) {
		return live, err
	}
	if live, err = p.readInGuesser(ctx, allTurns, urn, id); HasEnded(err) {
		return nil, fmt.Errorf("%w: the provider crashed on %q", ErrWrongID, id)
	}
	return live, err
}

// readInGuesser waits for that many turns, and then reads.
func (p *Instance) readInGuesser(ctx context.Context, turns int64, urn resource.URN, id string) (*rpc.ReadResponse, error) {
	if err := p.guesser.turns.Acquire(ctx, turns); err != nil {
		return nil, err
	}
	defer p.guesser.turns.Release(turns)
	process := p.guessProcess()
	// The time that the process takes to start does not count against the read.
	if _, err := process.connect(); err != nil {
		p.guesser.end(process)
		return nil, errors.New(Message(err))
	}
	process.idle.Reset(guessLimit + guesserIdleLimit)
	ctx, cancel := context.WithTimeout(ctx, guessLimit)
	defer cancel()
	live, err := ReadByID(ctx, process.connect, urn, id)
	if HasEnded(err) {
		p.guesser.end(process)
	}
	return live, err
}

// guessProcess returns the process that is running, or a new one that starts at its first call.
func (p *Instance) guessProcess() *guessProcess {
	g := &p.guesser
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.running == nil {
		ctx, stop := context.WithCancel(p.cancelled)
		process := &guessProcess{connect: p.SecondProcess(ctx), stop: stop}
		process.idle, g.running = time.AfterFunc(guessLimit+guesserIdleLimit, func() { g.end(process) }), process
	}
	return g.running
}

func (g *guesser) end(process *guessProcess) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if process.stop(); g.running == process {
		g.running = nil
	}
}
