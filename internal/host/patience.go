package host

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/stores"
)

const (
	// stoppingPatience is how long a store gets to answer a run that has been told to stop. A CI runner sends its
	// kill some ten seconds after the first signal.
	stoppingPatience = 3 * time.Second
	// secondChance is how long it gets for the request after one that it has not answered.
	secondChance = time.Second
)

var errStoppedWaiting = errors.New("the run was told to stop, and the store did not answer")

// patience keeps a run that has been told to stop from waiting out a store's outage. Once the store has missed a
// request and its second chance, the others fail at once, and the run ends as any does whose store has failed.
// That is soon forgotten, since a create may go on for minutes, and the store may then take its result.
type patience struct {
	stopping      context.Context
	runIsStopping context.CancelFunc

	mu sync.Mutex
	// reduced is how long a request gets until reducedUntil.
	reduced      time.Duration
	reducedUntil time.Time
}

func newPatience() *patience {
	p := &patience{}
	p.stopping, p.runIsStopping = context.WithCancel(context.Background())
	return p
}

func (p *patience) limit(store stores.Store) stores.Store { return storeio.Wrap(store, p.around) }

// allowance is how long the store gets for a request that begins now, counted from when the run is told to stop.
func (p *patience) allowance() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Now().Before(p.reducedUntil) {
		return p.reduced
	}
	return stoppingPatience
}

// missed notes that the store has not answered within an allowance.
func (p *patience) missed(allowed time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reduced, p.reducedUntil = 0, time.Now().Add(stoppingPatience); allowed == stoppingPatience {
		p.reduced = secondChance
	}
}

func (p *patience) answered() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reducedUntil = time.Time{}
}

// around gives a request to the store only its allowance, once the run has been told to stop.
func (p *patience) around(ctx context.Context, _ storeio.Request, send func(context.Context) error) error {
	allowed := p.allowance()
	if allowed == 0 {
		return errStoppedWaiting
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(p.stopping, func() {
		select {
		case <-ctx.Done():
		case <-time.After(allowed):
			cancel(errStoppedWaiting)
		}
	})()
	err := send(ctx)
	if err == nil {
		p.answered()
	} else if errors.Is(context.Cause(ctx), errStoppedWaiting) {
		p.missed(allowed)
		return errStoppedWaiting
	}
	return err
}
