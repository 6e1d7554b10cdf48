package stacks

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/singleflight"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/protocol"
)

// This file keeps the store's ID. It goes into a marker on each object, so that a stack of the same name in another
// store does not take the object for its own.

// identity is the ID of the store, once something has needed it.
type identity struct {
	// requests lets many callers share one request to the store.
	requests singleflight.Group
	known    atomic.Pointer[diy.Identity]
}

// fetch makes a request for the ID, unless isKnown finds that an earlier one has answered. A caller shares another's request only if
// that succeeds, since it may have failed because its own caller was cancelled.
func (i *identity) fetch(kind string, isKnown func(*diy.Identity) bool, request func() (diy.Identity, error)) error {
	for !isKnown(i.known.Load()) {
		var wasOwn bool
		_, err, _ := i.requests.Do(kind, func() (any, error) {
			if wasOwn = true; isKnown(i.known.Load()) {
				return nil, nil
			}
			found, err := request()
			if err == nil {
				i.known.Store(&found)
			}
			return nil, err
		})
		if wasOwn {
			return err
		}
	}
	return nil
}

// LoadID has to come before any marker is judged or made. It writes nothing.
func (s *Store) LoadID(ctx context.Context) error {
	return s.identity.fetch("read", func(known *diy.Identity) bool { return known != nil },
		func() (diy.Identity, error) { return s.Backend.Identity(ctx) })
}

// KeepID stores the ID if it is only derived so far. It has to come before the ID is put on an object.
func (s *Store) KeepID(ctx context.Context) error {
	if err := s.LoadID(ctx); err != nil {
		return err
	}
	return s.identity.fetch("write", func(known *diy.Identity) bool { return known.Stored },
		func() (diy.Identity, error) { return s.Backend.StoreIdentity(ctx, s.ID()) })
}

// ID is empty until [Store.LoadID] has succeeded. Every store marker then counts as another store's.
func (s *Store) ID() string {
	if identity := s.identity.known.Load(); identity != nil {
		return identity.ID
	}
	return ""
}

// Stamp identifies the store, as far as that is known without a request. It has the ID only if that is stored.
func (s *Store) Stamp() protocol.StoreStamp {
	stamp := protocol.StoreStamp{Location: s.Backend.LocationID()}
	if known := s.identity.known.Load(); known != nil && known.Stored {
		stamp.ID = known.ID
	}
	return stamp
}
