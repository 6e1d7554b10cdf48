package run

import (
	"context"
	"errors"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// This file tells a job what it needs to know to put its saved results back into the store that they are for.

// Receipt is for the last batch.
func (u *Update) Receipt() protocol.Receipt {
	receipt := protocol.Receipt{Stored: !u.hasFailed.Load(), Store: protocol.StoreStamp{Location: u.session.backend.LocationID()}}
	if identity := u.session.identity.known.Load(); identity != nil && identity.Stored {
		receipt.Store.ID = identity.ID
	}
	return receipt
}

// IdentifyStore reads the store's ID. The stamp has it whether or not it is stored.
func (s *Session) IdentifyStore(ctx context.Context) (protocol.StoreStamp, error) {
	err := s.loadStoreID(ctx)
	return protocol.StoreStamp{ID: s.storeID(), Location: s.backend.LocationID()}, err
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
