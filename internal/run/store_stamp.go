package run

import (
	"context"
	"errors"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// This file tells a job what it needs to know to put its saved results back into the store that they are for.

// StoreStamp identifies a store.
type StoreStamp struct {
	// ID is the store's ID. It is empty if a run did not need to read it, or found none stored.
	ID string `json:"storeID,omitempty"`
	// Location is the ID that the store's location alone gives. It is known without a request.
	Location string `json:"location,omitempty"`
}

// Receipt answers a batch of journal entries. The CLI ignores it, and the job reads it on the way.
type Receipt struct {
	// Stored is false once the update has failed. A batch may then be acknowledged only so that the CLI does not
	// panic, so the job keeps its results until the host has reported on the whole run.
	Stored bool `json:"stored"`
	// Store comes with each receipt, since the store or the host may be gone by the time that the job saves a result.
	Store StoreStamp `json:"store"`
}

// Receipt is for the last batch.
func (u *Update) Receipt() Receipt {
	u.mu.Lock()
	defer u.mu.Unlock()
	receipt := Receipt{Stored: u.failed == nil, Store: StoreStamp{Location: u.session.backend.LocationID()}}
	if identity := u.session.identity.known.Load(); identity != nil && identity.Stored {
		receipt.Store.ID = identity.ID
	}
	return receipt
}

// IdentifyStore reads the store's ID. The stamp has it whether or not it is stored.
func (s *Session) IdentifyStore(ctx context.Context) (StoreStamp, error) {
	err := s.loadStoreID(ctx)
	return StoreStamp{ID: s.storeID(), Location: s.backend.LocationID()}, err
}

// CanRecover is false for a stack that [Session.Recover] would refuse whatever the results are, such as one that
// stock Pulumi has written, or that is in the middle of a move.
func (s *Session) CanRecover(ctx context.Context, name records.Stack) (bool, error) {
	o, err := s.openWithoutKey(ctx, name)
	if err == nil {
		err = o.checkOurs()
	}
	if _, refused := errors.AsType[*refusal.Error](err); refused || errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}
