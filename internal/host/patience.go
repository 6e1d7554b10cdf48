package host

import (
	"context"
	"errors"
	"sync"
	"time"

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

func (p *patience) limit(store stores.Store) stores.Store { return impatientStore{store, p} }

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

func within[Result any](ctx context.Context, p *patience, request func(context.Context) (Result, error)) (result Result, err error) {
	allowed := p.allowance()
	if allowed == 0 {
		return result, errStoppedWaiting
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
	if result, err = request(ctx); err == nil {
		p.answered()
	} else if errors.Is(context.Cause(ctx), errStoppedWaiting) {
		p.missed(allowed)
		return result, errStoppedWaiting
	}
	return result, err
}

type impatientStore struct {
	store    stores.Store
	patience *patience
}

func (s impatientStore) Get(ctx context.Context, key string) (stores.Object, error) {
	return within(ctx, s.patience, func(ctx context.Context) (stores.Object, error) { return s.store.Get(ctx, key) })
}

func (s impatientStore) Create(ctx context.Context, key string, body []byte) (stores.Version, error) {
	return within(ctx, s.patience, func(ctx context.Context) (stores.Version, error) { return s.store.Create(ctx, key, body) })
}

func (s impatientStore) Update(ctx context.Context, key string, body []byte, seen stores.Version) (stores.Version, error) {
	return within(ctx, s.patience, func(ctx context.Context) (stores.Version, error) { return s.store.Update(ctx, key, body, seen) })
}

func (s impatientStore) Delete(ctx context.Context, key string, seen stores.Version) error {
	_, err := within(ctx, s.patience, func(ctx context.Context) (struct{}, error) { return struct{}{}, s.store.Delete(ctx, key, seen) })
	return err
}

func (s impatientStore) List(ctx context.Context, prefix string) ([]stores.Entry, error) {
	return within(ctx, s.patience, func(ctx context.Context) ([]stores.Entry, error) { return s.store.List(ctx, prefix) })
}
