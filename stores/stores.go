// Package stores defines [Store], the interface to the place where plunge keeps its records: bytes under keys, where
// every write has a condition. Each kind of store is a sub-package, and must pass the suite in
// [github.com/plunge-iac/plunge/stores/storetest].
//
// A store must not know what the bytes mean, and imports nothing of Pulumi's.
package stores

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
)

var (
	// ErrNotFound reports a Get of a key that holds nothing.
	ErrNotFound = errors.New("no such key")
	// ErrConflict reports a write whose condition did not hold. That attempt changed nothing.
	ErrConflict = errors.New("the key is not at the version that was read")
	// ErrNotDurable reports a write that readers can see, but that may not survive a crash.
	ErrNotDurable = errors.New("the write is not durable")
	// ErrOvertaken reports a write whose reply was lost, to a key that another writer has changed since.
	// It may have landed before that, and cannot land any more.
	ErrOvertaken = errors.New("the reply to a write was lost, and another writer has changed the key")
	// ErrTooLarge reports a body that the store cannot hold. That attempt changed nothing.
	ErrTooLarge = errors.New("the body is too large for the store")
)

// LostRace reports whether a write has failed because another writer changed the key: err is [ErrConflict] or
// [ErrOvertaken]. To learn what the key holds now, read it again.
func LostRace(err error) bool { return errors.Is(err, ErrConflict) || errors.Is(err, ErrOvertaken) }

// Version identifies one content of a key, as an ETag does. It is opaque and never empty. A store may derive it from
// the bytes, so a writer that must tell its own write from an equal one puts a unique value in them.
type Version string

// Object is what a key holds.
type Object struct {
	Body    []byte
	Version Version
}

// Entry is one key in a listing.
type Entry struct {
	Key string
	// Version is empty where the store's listing does not give one.
	Version Version
}

// Store holds objects under slash-separated keys, and is safe for concurrent use.
//
// A write that returns nil is durable. After any error but [ErrConflict] it may or may not have
// landed. A store whose bucket is missing fails every call; it never looks empty.
// No key is the folder of another: "a" and "a/b" cannot both be used.
type Store interface {
	// Get returns ErrNotFound if the key holds nothing.
	Get(ctx context.Context, key string) (Object, error)
	// Create returns ErrConflict if the key holds something.
	Create(ctx context.Context, key string, body []byte) (Version, error)
	// Update returns ErrConflict unless the key is at seen.
	Update(ctx context.Context, key string, body []byte, seen Version) (Version, error)
	// Delete returns ErrConflict unless the key is at seen.
	Delete(ctx context.Context, key string, seen Version) error
	// List returns the keys that begin with prefix, in byte order. It is not a snapshot:
	// a key that is created or deleted during the call may or may not appear.
	List(ctx context.Context, prefix string) ([]Entry, error)
}

// CheckKey rejects a key that no store accepts: one with an empty, "." or ".." segment.
func CheckKey(key string) error {
	if key == "." || !fs.ValidPath(key) {
		return fmt.Errorf("invalid store key %q", key)
	}
	return nil
}

// Within returns a view of the keys that begin with prefix, in which they have that prefix taken off. prefix ends in a
// slash.
func Within(store Store, prefix string) Store { return within{store, prefix} }

type within struct {
	store  Store
	prefix string
}

func (w within) Get(ctx context.Context, key string) (Object, error) {
	return w.store.Get(ctx, w.prefix+key)
}

func (w within) Create(ctx context.Context, key string, body []byte) (Version, error) {
	return w.store.Create(ctx, w.prefix+key, body)
}

func (w within) Update(ctx context.Context, key string, body []byte, seen Version) (Version, error) {
	return w.store.Update(ctx, w.prefix+key, body, seen)
}

func (w within) Delete(ctx context.Context, key string, seen Version) error {
	return w.store.Delete(ctx, w.prefix+key, seen)
}

func (w within) List(ctx context.Context, prefix string) ([]Entry, error) {
	entries, err := w.store.List(ctx, w.prefix+prefix)
	for i := range entries {
		entries[i].Key = entries[i].Key[len(w.prefix):]
	}
	return entries, err
}
