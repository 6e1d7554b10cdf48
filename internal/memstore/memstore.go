// Package memstore is a [stores.Store] in memory. In tests it stands in for the directory or bucket that holds the state
// of stacks, and [Store.AroundWrite] lets a test make its writes fail. Like every store, it must not know what its keys
// and bytes mean.
package memstore

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/plunge-iac/plunge/stores"
)

// Store implements [stores.Store]. Make one with [New]; the zero value cannot be written to.
type Store struct {
	// AroundWrite, if set, is called for each Create, Update and Delete, and its error is what that call returns.
	// apply checks the write's condition and makes the change. An error without a call of apply imitates an outage or
	// a crash; an error after apply imitates a write that took effect but whose reply was lost.
	//
	// No lock is held while AroundWrite runs, so it may block or use the store, and concurrent writes call it
	// concurrently. Do not assign the field while another goroutine may be writing.
	AroundWrite func(key string, apply func() error) error

	mu      sync.Mutex
	objects map[string]stores.Object
	writes  int
}

// New returns an empty store.
func New() *Store { return &Store{objects: map[string]stores.Object{}} }

// Writes returns how many creates, updates and deletes have taken effect, including those for which AroundWrite then
// returned an error.
func (s *Store) Writes() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writes
}

// Clone returns a separate store that starts with the same objects, versions and count of writes, and has no
// AroundWrite.
func (s *Store) Clone() *Store {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &Store{objects: maps.Clone(s.objects), writes: s.writes}
}

// Get returns the stored body itself, not a copy. Changing its bytes would change them in this store and in its clones.
func (s *Store) Get(ctx context.Context, key string) (stores.Object, error) {
	if err := ctx.Err(); err != nil {
		return stores.Object{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	object, ok := s.objects[key]
	if !ok {
		return object, stores.ErrNotFound
	}
	return object, nil
}

func (s *Store) Create(ctx context.Context, key string, body []byte) (stores.Version, error) {
	return s.write(ctx, key, &body, nil)
}

func (s *Store) Update(ctx context.Context, key string, body []byte, seen stores.Version) (stores.Version, error) {
	return s.write(ctx, key, &body, &seen)
}

func (s *Store) Delete(ctx context.Context, key string, seen stores.Version) error {
	_, err := s.write(ctx, key, nil, &seen)
	return err
}

func (s *Store) List(ctx context.Context, prefix string) ([]stores.Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var entries []stores.Entry
	for key, object := range s.objects {
		if strings.HasPrefix(key, prefix) {
			entries = append(entries, stores.Entry{Key: key, Version: object.Version})
		}
	}
	slices.SortFunc(entries, func(a, b stores.Entry) int { return strings.Compare(a.Key, b.Key) })
	return entries, ctx.Err()
}

// write carries out Create (seen is nil, and the key must not exist), Update, and Delete (body is nil). The new version
// is the count of writes to the whole store, so a key that is deleted and created again never repeats a version.
func (s *Store) write(ctx context.Context, key string, body *[]byte, seen *stores.Version) (stores.Version, error) {
	if err := errors.Join(ctx.Err(), stores.CheckKey(key)); err != nil {
		return "", err
	}
	var version stores.Version
	apply := func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		current, exists := s.objects[key]
		if exists != (seen != nil) || exists && current.Version != *seen {
			return stores.ErrConflict
		}
		s.writes++
		if body == nil {
			delete(s.objects, key)
			return nil
		}
		version = stores.Version(strconv.Itoa(s.writes))
		s.objects[key] = stores.Object{Body: slices.Clone(*body), Version: version}
		return nil
	}
	var err error
	if s.AroundWrite != nil {
		err = s.AroundWrite(key, apply)
	} else {
		err = apply()
	}
	if err != nil {
		return "", err
	}
	return version, nil
}
