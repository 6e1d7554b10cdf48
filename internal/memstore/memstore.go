// Package memstore is a store in memory, for tests. It has a hook with which a test can make writes fail. Like every
// store, it must not know what it holds.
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

// Store implements [stores.Store].
type Store struct {
	// AroundWrite, if set, wraps each write: it may fail before or after calling apply.
	AroundWrite func(key string, apply func() error) error

	mu      sync.Mutex
	objects map[string]stores.Object
	writes  int
}

// New returns an empty store.
func New() *Store { return &Store{objects: map[string]stores.Object{}} }

// Writes counts the writes that have landed.
func (s *Store) Writes() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writes
}

// Clone copies the present contents.
func (s *Store) Clone() *Store {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &Store{objects: maps.Clone(s.objects), writes: s.writes}
}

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
	for _, key := range slices.Sorted(maps.Keys(s.objects)) {
		if strings.HasPrefix(key, prefix) {
			entries = append(entries, stores.Entry{Key: key, Version: s.objects[key].Version})
		}
	}
	return entries, ctx.Err()
}

// write deletes if body is nil, and creates if seen is nil.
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
