package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/plunge-iac/plunge/stores"
)

// Use says what a delete of a key has to guard against, where the service ignores its condition.
type Use int

const (
	// Reused keys may be created again. A tombstone stays: removing it could remove its successor.
	Reused Use = iota
	// Once keys are never created again, so their tombstone can go at once.
	Once
	// Shared keys are stock Pulumi's too, which would read a tombstone, and writes with no condition itself.
	Shared
)

// tombstone is the whole body of a key that holds nothing. It is part of the stored format.
const tombstone = `{"plunge":"deleted"}` + "\n"

// tombstones makes a conditional delete out of a conditional update. It always reads them, since a reader
// cannot know what the service's deletes do.
type tombstones struct {
	Service
	use func(key string) Use
	// needed is set once the service has been seen to lack the conditional delete.
	needed atomic.Bool
	// known holds the entries that have been found to be tombstones.
	known sync.Map
}

func (t *tombstones) Get(ctx context.Context, key string) (stores.Object, error) {
	object, err := t.Service.Get(ctx, key)
	if err == nil && string(object.Body) == tombstone {
		t.known.Store(stores.Entry{Key: key, Version: object.Version}, true)
		return stores.Object{}, stores.ErrNotFound
	}
	return object, err
}

func (t *tombstones) Put(ctx context.Context, key string, body []byte, seen stores.Version) (stores.Version, error) {
	version, err := t.Service.Put(ctx, key, body, seen)
	if seen != "" || !errors.Is(err, stores.ErrConflict) {
		return version, err
	}
	now, readErr := t.Service.Get(ctx, key)
	switch {
	case readErr == nil && string(now.Body) == tombstone:
		return t.Service.Put(ctx, key, body, now.Version)
	case readErr != nil && !errors.Is(readErr, stores.ErrNotFound):
		return "", readErr
	}
	return "", err
}

func (t *tombstones) Delete(ctx context.Context, key string, seen stores.Version) error {
	if !t.needed.Load() {
		return t.Service.Delete(ctx, key, seen)
	}
	use := t.use(key)
	if use == Shared {
		now, err := t.Service.Get(ctx, key)
		if errors.Is(err, stores.ErrNotFound) || err == nil && now.Version != seen {
			return stores.ErrConflict
		}
		if err != nil {
			return err
		}
		return t.Service.Delete(ctx, key, "")
	}
	version, err := t.Service.Put(ctx, key, []byte(tombstone), seen)
	if err != nil {
		return err
	}
	t.known.Store(stores.Entry{Key: key, Version: version}, true)
	if use == Once {
		// If this fails, the key still holds nothing.
		_ = t.Service.Delete(ctx, key, "")
	}
	return nil
}

func (t *tombstones) Page(ctx context.Context, prefix, token string) (Page, error) {
	page, err := t.Service.Page(ctx, prefix, token)
	if err != nil {
		return page, err
	}
	var group errgroup.Group
	group.SetLimit(Connections)
	for i, listed := range page.Entries {
		if listed.Size != int64(len(tombstone)) {
			continue
		}
		group.Go(func() error {
			err := stores.ErrNotFound
			if _, known := t.known.Load(listed.Entry); !known || listed.Version == "" {
				_, err = t.Get(ctx, listed.Key)
			}
			if errors.Is(err, stores.ErrNotFound) {
				page.Entries[i].Key = ""
			} else if err != nil {
				return fmt.Errorf("read %s: %w", listed.Key, err)
			}
			return nil
		})
	}
	err = group.Wait()
	page.Entries = slices.DeleteFunc(page.Entries, func(listed Listed) bool { return listed.Key == "" })
	return page, err
}
