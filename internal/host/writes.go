package host

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/runlog"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/stores"
)

// This file lets the job tell the user of a refused command whether anything was changed. An update writes a resource's record
// before it lets a provider touch the object, so one that has written no record has changed nothing in the cloud either.

// bookkeeping begins the keys that a command may write although it changes nothing: its lease, the entry in the log that it
// opens ahead of a change, and the copy of a stack's records that speeds up reads.
var bookkeeping = []string{diy.RecordsPrefix + "runs/", diy.RecordsPrefix + runlog.Prefix, diy.RecordsPrefix + "bundles/"}

// writeCounter counts a session's writes and deletes that may have changed the store, including those still under way.
type writeCounter struct{ writes atomic.Int64 }

func (w *writeCounter) hasWritten() bool { return w.writes.Load() > 0 }

func (w *writeCounter) watch(store stores.Store) stores.Store {
	return storeio.Wrap(store, func(ctx context.Context, request storeio.Request, send func(context.Context) error) error {
		isBookkeeping := slices.ContainsFunc(bookkeeping, func(prefix string) bool { return strings.HasPrefix(request.Key, prefix) })
		if request.Operation == "get" || request.Operation == "list" || isBookkeeping {
			return send(ctx)
		}
		w.writes.Add(1)
		err := send(ctx)
		// After any other error, the write may have landed.
		_, isRefused := errors.AsType[*refusal.Error](err)
		if isRefused || errors.Is(err, stores.ErrConflict) && !errors.Is(err, stores.ErrOvertaken) {
			w.writes.Add(-1)
		}
		return err
	})
}
