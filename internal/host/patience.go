package host

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/plunge-iac/plunge/stores"
)

// stoppingPatience is how long a store gets to answer a run that has been told to stop. A CI runner sends its
// kill some ten seconds after the first signal.
const stoppingPatience = 3 * time.Second

var errStoppedWaiting = errors.New("the run was told to stop, and the store did not answer")

// patience keeps a run that has been told to stop from waiting out a store's outage. Once the store has failed to
// answer one request in time, all others fail at once, and the run ends as any does whose store has failed.
type patience struct {
	stopping      context.Context
	runIsStopping context.CancelFunc
	exhausted     atomic.Bool
}

func newPatience() *patience {
	p := &patience{}
	p.stopping, p.runIsStopping = context.WithCancel(context.Background())
	return p
}

func (p *patience) limit(store stores.Store) stores.Store { return impatientStore{store, p} }

func within[Result any](ctx context.Context, p *patience, request func(context.Context) (Result, error)) (result Result, err error) {
	if p.exhausted.Load() {
		return result, errStoppedWaiting
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(p.stopping, func() {
		select {
		case <-ctx.Done():
		case <-time.After(stoppingPatience):
			cancel(errStoppedWaiting)
		}
	})()
	if result, err = request(ctx); err != nil && errors.Is(context.Cause(ctx), errStoppedWaiting) {
		p.exhausted.Store(true)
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
