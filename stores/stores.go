// Package stores defines [Store], the interface to the place where plunge keeps the state of stacks: a directory, a
// bucket, a PostgreSQL table or a Kubernetes namespace. A store holds bytes under keys, and every write is conditional on
// what the key holds, so that no writer overwrites a change that it has not read. Each kind of store is a sub-package, and
// must pass the suite in [github.com/plunge-iac/plunge/stores/storetest].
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
	// ErrConflict reports a write whose condition did not hold. The call has changed nothing.
	ErrConflict = errors.New("the key is not at the version that was read")
	// ErrNotDurable reports a write that readers can see, but that may not survive a crash.
	ErrNotDurable = errors.New("the write is not durable")
	// ErrOvertaken reports a write whose reply was lost, to a key that another writer has changed since.
	// The write may have taken effect before that change, but it cannot take effect any more.
	ErrOvertaken = errors.New("the reply to a write was lost, and another writer has changed the key")
	// ErrTooLarge reports a body that the store cannot hold. The call has changed nothing.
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
// A write that returns nil is durable. After [ErrConflict] or [ErrTooLarge] it has changed nothing, and after
// [ErrNotDurable] it has taken effect. After any other error it may or may not have taken effect.
//
// A store whose bucket is missing fails every call; it never looks empty.
//
// Callers must not use a key that is the folder of another, such as "a" beside "a/b": a directory cannot hold both.
type Store interface {
	// Get returns ErrNotFound if the key holds nothing.
	Get(ctx context.Context, key string) (Object, error)
	// Create writes a new key and returns its version. It returns ErrConflict if the key holds something.
	Create(ctx context.Context, key string, body []byte) (Version, error)
	// Update replaces the key's body and returns its new version. seen is the version that the caller last read or
	// wrote. It returns ErrConflict if the key is at another version or holds nothing, or if seen is empty.
	Update(ctx context.Context, key string, body []byte, seen Version) (Version, error)
	// Delete removes the key. It returns ErrConflict in the same cases as Update, so also if the key is already gone.
	Delete(ctx context.Context, key string, seen Version) error
	// List returns the keys that begin with prefix, at any depth, in byte order. prefix need not end at a slash:
	// "p/dev" also matches "p/dev2/a". The listing is not a snapshot: a key that is created or deleted during the call
	// may or may not appear.
	List(ctx context.Context, prefix string) ([]Entry, error)
}

// CheckKey rejects a key that no store accepts: one that has an empty, "." or ".." segment, or is not valid UTF-8.
// Stores call it on the keys that they are given.
func CheckKey(key string) error {
	if key == "." || !fs.ValidPath(key) {
		return fmt.Errorf("invalid store key %q", key)
	}
	return nil
}

// Within returns a view of the keys that begin with prefix, in which they have that prefix taken off. prefix must end
// in a slash, which is not checked.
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
