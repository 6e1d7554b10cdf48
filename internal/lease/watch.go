package lease

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// This file serves commands such as `status` and `audit`, which report on a stack's runs. Nothing here writes, so a
// dead run's lease stays.

// Glance is a patience for [Watch] that is long enough for a healthy run to renew its lease twice.
const Glance = 2*renewEvery + time.Second

// Run is what [Watch] saw of a run that has a lease.
type Run struct {
	ID     string
	Runner records.Runner
	// Exclusive is set if the run needs the stack to itself.
	Exclusive bool
	// Renewed is set if the lease changed while it was watched, which is the only proof that the run is alive.
	Renewed bool
}

// Watch watches the leases of some runs, each until it is renewed or patience has passed. It returns the runs in the
// order of their IDs, without those that have ended.
func Watch(ctx context.Context, store stores.Store, stack records.Stack, ids []string, patience time.Duration) ([]Run, error) {
	runs, errs := make([]*Run, len(ids)), make([]error, len(ids))
	parallel.Times(storeio.ParallelReads, len(ids), func(i int) { runs[i], errs[i] = watch(ctx, store, stack, ids[i], patience) })
	var standing []Run
	for _, run := range runs {
		if run != nil {
			standing = append(standing, *run)
		}
	}
	slices.SortFunc(standing, func(a, b Run) int { return strings.Compare(a.ID, b.ID) })
	return standing, storeio.FirstError(errs)
}

// watch is [Watch] for one run. It returns nil if the run has ended.
func watch(ctx context.Context, store stores.Store, stack records.Stack, id string, patience time.Duration) (*Run, error) {
	first, err := read(ctx, store, stack, id)
	began := time.Now()
	for now := first; now.exists() && err == nil; {
		if renewed := now.writeID != first.writeID; renewed || time.Since(began) >= patience {
			return &Run{ID: id, Runner: now.runner, Exclusive: isExclusive(id), Renewed: renewed}, nil
		}
		if err = storeio.Sleep(ctx, pollEvery); err == nil {
			now, err = read(ctx, store, stack, id)
		}
	}
	return nil, err
}
