package diy

import (
	"context"
	"errors"
	"fmt"

	"github.com/plunge-iac/plunge/stores"
)

// put creates the key if seen is empty.
func (b Backend) put(ctx context.Context, key string, body []byte, seen stores.Version) (err error) {
	if seen == "" {
		_, err = b.store.Create(ctx, key, body)
	} else if _, err = b.store.Update(ctx, key, body, seen); err == nil && !b.inBucket {
		err = b.removeOne(ctx, key+attributesSuffix)
	}
	if errors.Is(err, stores.ErrOvertaken) {
		// Whether or not it landed first, the file is now the other writer's.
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

// attributesSuffix names the file in which DIY on a disk keeps the checksum of another.
const attributesSuffix = ".attrs"

func (b Backend) remove(ctx context.Context, keys ...string) error {
	for _, key := range keys {
		if err := errors.Join(b.removeOne(ctx, key), b.removeOne(ctx, key+attributesSuffix)); err != nil {
			return fmt.Errorf("remove %s: %w", key, err)
		}
	}
	return nil
}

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
