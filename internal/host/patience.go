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
	// secondChance is how long the store gets for a request soon after it has let one time out.
	secondChance = time.Second
)

var errStoppedWaiting = errors.New("the run was told to stop, and the store did not answer")

// patience keeps a run that has been told to stop, as by Ctrl-C, from waiting out an outage of the store. Until then it sets no
// limit.
//
// From then on a request gets stoppingPatience. If that times out, the next gets secondChance. If that times out too, further
// requests fail at once, and the run ends like any whose store has failed. The shorter limits last only until a request succeeds,
// or for stoppingPatience after the last timeout. A create may go on for minutes, and the store may be back in time to take its
// result.
type patience struct {
	// stopping is done once runIsStopping has been called.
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

// limit returns the store with these time limits on its requests.
func (p *patience) limit(store stores.Store) stores.Store { return storeio.Wrap(store, p.around) }

// allowance is how long the store gets for a request that begins now. The time counts only once the run has been told to stop. Zero
// means that the request is not to be sent.
func (p *patience) allowance() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Now().Before(p.reducedUntil) {
		return p.reduced
	}
	return stoppingPatience
}

// missed notes that a request has timed out, and lowers the allowance: from stoppingPatience to secondChance, and from that to
// zero.
func (p *patience) missed(allowed time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reduced, p.reducedUntil = 0, time.Now().Add(stoppingPatience); allowed == stoppingPatience {
		p.reduced = secondChance
	}
}

// answered restores the full allowance.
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
