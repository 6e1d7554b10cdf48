package storeio

import (
	"context"

	"github.com/plunge-iac/plunge/stores"
)

// Request describes to an [Around] function the store call that is about to be made.
type Request struct {
	// Operation is "get", "create", "update", "delete" or "list".
	Operation string
	// Key is the key to read, write or delete. For "list", it is the prefix to list.
	Key string
}

// Around is middleware for store requests, for example to log them or to limit their time. It either calls send, which
// makes the request with the context that it is given, or returns an error without sending. The store's caller gets
// the error that Around returns, together with whatever the store returned to send.
type Around func(ctx context.Context, request Request, send func(context.Context) error) error

// Wrap returns a store that has each of its requests pass through around.
func Wrap(store stores.Store, around Around) stores.Store { return wrapped{store, around} }

type wrapped struct {
	store  stores.Store
	around Around
}

// through passes a request that has a result through w.around, which sees only its error.
func through[Result any](ctx context.Context, w wrapped, request Request, send func(context.Context) (Result, error)) (result Result, _ error) {
	err := w.around(ctx, request, func(ctx context.Context) (err error) {
		result, err = send(ctx)
		return err
	})
	return result, err
}

func (w wrapped) Get(ctx context.Context, key string) (stores.Object, error) {
	return through(ctx, w, Request{"get", key}, func(ctx context.Context) (stores.Object, error) { return w.store.Get(ctx, key) })
}

func (w wrapped) Create(ctx context.Context, key string, body []byte) (stores.Version, error) {
	return through(ctx, w, Request{"create", key}, func(ctx context.Context) (stores.Version, error) { return w.store.Create(ctx, key, body) })
}

func (w wrapped) Update(ctx context.Context, key string, body []byte, seen stores.Version) (stores.Version, error) {
	return through(ctx, w, Request{"update", key}, func(ctx context.Context) (stores.Version, error) { return w.store.Update(ctx, key, body, seen) })
}

func (w wrapped) Delete(ctx context.Context, key string, seen stores.Version) error {
	return w.around(ctx, Request{"delete", key}, func(ctx context.Context) error { return w.store.Delete(ctx, key, seen) })
}

func (w wrapped) List(ctx context.Context, prefix string) ([]stores.Entry, error) {
	return through(ctx, w, Request{"list", prefix}, func(ctx context.Context) ([]stores.Entry, error) { return w.store.List(ctx, prefix) })
}
