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

// Use says how a key is used. That decides how it is deleted on a service that ignores the condition of a delete.
type Use int

const (
	// Reused keys, such as a resource's record, may be created again. The tombstone stays, since deleting it with no
	// condition could delete a new value that has replaced it.
	Reused Use = iota
	// Once keys, such as a run's lease, are never created again, so the tombstone can be deleted right after it is
	// written.
	Once
	// Shared keys are the DIY backend's files. Stock Pulumi uses them too, and would read a tombstone as content. So
	// the version is checked by a read, and the key is then deleted with no condition, as stock Pulumi deletes it.
	Shared
)

// tombstone is the body that marks a key as deleted. It is part of the stored format.
const tombstone = `{"plunge":"deleted"}` + "\n"

// tombstones wraps a service to give it a conditional delete: it overwrites the key with a tombstone, by a conditional
// update. Reads and listings always treat a tombstone as an absent key, since another process may have written one.
type tombstones struct {
	Service
	use func(key string) Use
	// needed is set once the service has been seen to lack the conditional delete.
	needed atomic.Bool
	// traced is [Bucket.NeedsTombstones]. A tombstone is then written before a record is deleted, even if the service has a
	// conditional delete.
	traced bool
	// known holds the keys and versions that are known to be tombstones, so that a listing need not read them again.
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

// Put lets a create replace a tombstone.
func (t *tombstones) Put(ctx context.Context, key string, body []byte, seen stores.Version) (stores.Version, error) {
	version, err := t.Service.Put(ctx, key, body, seen)
	if seen != "" || !errors.Is(err, stores.ErrConflict) {
		return version, err
	}
	now, readErr := t.Service.Get(ctx, key)
	switch {
	case readErr != nil && !errors.Is(readErr, stores.ErrNotFound):
		return "", readErr
	case readErr == nil && string(now.Body) != tombstone:
		return "", err
	case readErr == nil:
		version, err = t.Service.Put(ctx, key, body, now.Version)
	}
	if t.traced && errors.Is(err, stores.ErrConflict) {
		// What stood in the way may have been a tombstone, which its writer has removed since.
		return t.Service.Put(ctx, key, body, "")
	}
	return version, err
}

func (t *tombstones) Delete(ctx context.Context, key string, seen stores.Version) error {
	use, needed := t.use(key), t.needed.Load()
	if !needed && (!t.traced || use != Reused) {
		return t.Service.Delete(ctx, key, seen)
	}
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
	// The tombstone has already deleted the key for every reader. So if removing the tombstone fails, no harm is done.
	switch {
	case !needed:
		_ = t.Service.Delete(ctx, key, version)
	case use == Once:
		_ = t.Service.Delete(ctx, key, "")
	default:
		t.known.Store(stores.Entry{Key: key, Version: version}, true)
	}
	return nil
}

// Page leaves out the tombstones. It reads each key that has a tombstone's size to find them.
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
