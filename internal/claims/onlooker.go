package claims

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// This file is for those who report on a stack's runs, and take no part in them. Nothing here writes.

// Glance is long enough for a healthy run to renew its lease twice.
const Glance = 2*renewEvery + time.Second

// Run is a run that has a lease.
type Run struct {
	ID        string
	Runner    records.Runner
	Exclusive bool
	// Renewed is set if the lease changed while it was watched. Nothing else shows that its run is alive.
	Renewed bool
}

// Claimed returns the resources' records as they were read, with their claims and every run's operations.
func (l *Ledger) Claimed() (all []*records.Record) {
	for _, key := range sorted(l.stored) {
		if raw := l.stored[key].raw; raw.Kind == records.KindResource {
			all = append(all, raw)
		}
	}
	return all
}

// Leased lists the IDs of the runs that have a lease.
func Leased(ctx context.Context, store stores.Store, stack records.Stack) (ids []string, err error) {
	entries, err := store.List(ctx, stack.RunsPrefix())
	if err != nil {
		return nil, fmt.Errorf("list the runs of stack %s: %w", stack, err)
	}
	for _, entry := range entries {
		if !storeio.IsLitter(entry.Key) {
			ids = append(ids, strings.TrimPrefix(entry.Key, stack.RunsPrefix()))
		}
	}
	return ids, nil
}

// Watch looks at the leases of some runs until each is renewed or patience is out. It leaves out the runs that have ended.
func Watch(ctx context.Context, store stores.Store, stack records.Stack, ids []string, patience time.Duration) ([]Run, error) {
	runs, errs := make([]*Run, len(ids)), make([]error, len(ids))
	storeio.InParallel(storeio.ParallelReads, len(ids), func(i int) { runs[i], errs[i] = watch(ctx, store, stack, ids[i], patience) })
	var standing []Run
	for _, run := range runs {
		if run != nil {
			standing = append(standing, *run)
		}
	}
	slices.SortFunc(standing, func(a, b Run) int { return strings.Compare(a.ID, b.ID) })
	return standing, storeio.FirstError(errs)
}

func watch(ctx context.Context, store stores.Store, stack records.Stack, id string, patience time.Duration) (*Run, error) {
	key := stack.Key(records.KindRun, id)
	first, err := ReadOne(ctx, store, stack, key)
	began := time.Now()
	for now := first; now != nil && err == nil; {
		if renewed := now.WriteID != first.WriteID; renewed || time.Since(began) >= patience {
			return &Run{ID: id, Runner: *now.Runner, Exclusive: strings.HasPrefix(id, exclusivePrefix), Renewed: renewed}, nil
		}
		if err = storeio.Sleep(ctx, pollEvery); err == nil {
			now, err = ReadOne(ctx, store, stack, key)
		}
	}
	return nil, err
}
