package stacks

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/singleflight"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/protocol"
)

// This file reads and stores the store's ID. The ID goes into a marker on each object, so that a stack of the same name
// in another store does not take the object for its own. Until an ID is stored, it is derived from the store's
// location. Once it is stored, it stays the same even if the store is moved.

// identity is the ID of the store, once something has needed it.
type identity struct {
	// requests lets many callers share one request to the store.
	requests singleflight.Group
	known    atomic.Pointer[diy.Identity]
}

// fetch calls request and remembers its answer, unless isKnown accepts what is remembered already. Concurrent callers
// with the same operation wait for one request. If that fails, only the caller that made it gets the error, and the
// others try again, since the cause may be that caller's cancelled context.
func (i *identity) fetch(operation string, isKnown func(*diy.Identity) bool, request func() (diy.Identity, error)) error {
	for !isKnown(i.known.Load()) {
		var ranHere bool
		_, err, _ := i.requests.Do(operation, func() (any, error) {
			if ranHere = true; isKnown(i.known.Load()) {
				return nil, nil
			}
			found, err := request()
			if err == nil {
				i.known.Store(&found)
			}
			return nil, err
		})
		if ranHere {
			return err
		}
	}
	return nil
}

// LoadID reads the store's ID, or derives one if none is stored. Call it before any marker is judged or made. It writes
// nothing, and makes no request once it has succeeded.
func (s *Store) LoadID(ctx context.Context) error {
	return s.identity.fetch("read", func(known *diy.Identity) bool { return known != nil },
		func() (diy.Identity, error) { return s.Backend.Identity(ctx) })
}

// SaveID writes the ID to the store, unless one is stored already. Call it before the ID is put on an object. If
// another run has stored a different ID first, [Store.ID] returns that one from then on.
func (s *Store) SaveID(ctx context.Context) error {
	if err := s.LoadID(ctx); err != nil {
		return err
	}
	return s.identity.fetch("write", func(known *diy.Identity) bool { return known.Stored },
		func() (diy.Identity, error) { return s.Backend.StoreIdentity(ctx, s.ID()) })
}

// ID returns the store's ID. It is empty until [Store.LoadID] has succeeded, and any marker that names a store then
// seems to name another one.
func (s *Store) ID() string {
	if identity := s.identity.known.Load(); identity != nil {
		return identity.ID
	}
	return ""
}

// Stamp identifies the store as far as that is known without a request: by its location, and by its ID if that is known
// to be stored. The job saves it with any results that could not be stored, so that they are later recovered into the
// right store.
func (s *Store) Stamp() protocol.StoreStamp {
	stamp := protocol.StoreStamp{Location: s.Backend.LocationID()}
	if known := s.identity.known.Load(); known != nil && known.Stored {
		stamp.ID = known.ID
	}
	return stamp
}
