package diy

import (
	"context"
	"errors"
	"fmt"

	"github.com/plunge-iac/plunge/stores"
)

// put writes one of DIY's files, on condition that it is at the version seen. An empty version means that it must not
// exist.
func (b Backend) put(ctx context.Context, key string, body []byte, seen stores.Version) (err error) {
	if seen == "" {
		_, err = b.store.Create(ctx, key, body)
	} else if _, err = b.store.Update(ctx, key, body, seen); err == nil && !b.inBucket {
		err = b.removeOne(ctx, key+attributesSuffix)
	}
	if errors.Is(err, stores.ErrOvertaken) {
		// This write may have landed first, but the file now has the other writer's content.
		err = stores.ErrConflict
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", key, err)
	}
	return nil
}

func (b Backend) createIfAbsent(ctx context.Context, key string, body []byte) error {
	if err := b.put(ctx, key, body, ""); !errors.Is(err, stores.ErrConflict) {
		return err
	}
	return nil
}

// attributesSuffix ends the name of the file in which the DIY backend on a disk keeps another file's checksum. It has
// to be removed when that file changes, or stock Pulumi would find a wrong checksum.
const attributesSuffix = ".attrs"

func (b Backend) remove(ctx context.Context, keys ...string) error {
	for _, key := range keys {
		if err := errors.Join(b.removeOne(ctx, key), b.removeOne(ctx, key+attributesSuffix)); err != nil {
			return fmt.Errorf("remove %s: %w", key, err)
		}
	}
	return nil
}

// removeOne deletes a key at whatever version it has. A key that does not exist is no error.
func (b Backend) removeOne(ctx context.Context, key string) error {
	for {
		object, err := b.store.Get(ctx, key)
		if errors.Is(err, stores.ErrNotFound) {
			return nil
		}
		if err == nil {
			err = b.store.Delete(ctx, key, object.Version)
		}
		if !stores.LostRace(err) {
			return err
		}
	}
}
