package lease

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// stored is a lease as it was read. The zero value is a run that has none.
type stored struct {
	version stores.Version
	writeID string
	runner  records.Runner
}

func (s stored) exists() bool { return s.version != "" }

// read reads one run's lease.
func read(ctx context.Context, store stores.Store, stack records.Stack, id string) (stored, error) {
	key := stack.Key(records.KindRun, id)
	object, err := store.Get(ctx, key)
	if errors.Is(err, stores.ErrNotFound) {
		return stored{}, nil
	}
	if err != nil {
		return stored{}, fmt.Errorf("read record %s: %w", key, err)
	}
	record, err := records.Decode(stack, key, object.Body)
	if err != nil {
		return stored{}, err
	}
	return stored{version: object.Version, writeID: record.WriteID, runner: *record.Runner}, nil
}

// readAll reads every lease of a stack, by its run's ID. With an error, it returns those that it could read.
func readAll(ctx context.Context, store stores.Store, stack records.Stack) (map[string]stored, error) {
	ids, err := RunIDs(ctx, store, stack)
	if err != nil {
		return nil, err
	}
	found, errs := make([]stored, len(ids)), make([]error, len(ids))
	parallel.Times(storeio.ParallelReads, len(ids), func(i int) { found[i], errs[i] = read(ctx, store, stack, ids[i]) })
	leases := map[string]stored{}
	for i, id := range ids {
		if found[i].exists() {
			leases[id] = found[i]
		}
	}
	return leases, storeio.FirstError(errs)
}

// RunIDs lists the IDs of the runs that have a lease, without reading the leases. Some of those runs may have died.
// It skips files that an editor or a file manager left among the leases, such as .DS_Store.
func RunIDs(ctx context.Context, store stores.Store, stack records.Stack) (ids []string, err error) {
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
