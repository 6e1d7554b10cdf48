package stackops

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/runlog"
	"github.com/plunge-iac/plunge/records"
)

// PruneLog carries out `plunge log prune`.
func (c *Commands) PruneLog(ctx context.Context, request protocol.PruneRequest) (pruned []protocol.Pruned, err error) {
	names := []records.Stack{request.Stack}
	if request.Stack == (records.Stack{}) {
		if names, err = runlog.Stacks(ctx, c.store.Backend.Records()); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		if err := name.Check(); err != nil {
			return pruned, err
		}
		// An interrupted restore needs its entries to be finished or undone, and a live run has yet to finish its own.
		handover, err := c.store.ReadRecord(ctx, name, records.KindHandover, "")
		if err != nil {
			return pruned, err
		}
		live, err := lease.RunIDs(ctx, c.store.Backend.Records(), name)
		if err != nil {
			return pruned, err
		}
		goes := func(entry *runlog.Entry) bool {
			isOld := entry.Started.Before(request.Before) && entry.Ended.Before(request.Before) && !slices.Contains(live, entry.Lease)
			return handover == nil && (isOld || entry.HasExpired(time.Now()))
		}
		count, err := c.store.RunLog(name).Prune(ctx, goes, request.DryRun)
		if err != nil {
			return pruned, err
		}
		if count > 0 {
			pruned = append(pruned, protocol.Pruned{Stack: name, Entries: count})
		}
		if count > 0 && !request.DryRun && !request.Before.IsZero() {
			c.store.NoteInLog(ctx, name, "log prune", fmt.Sprintf("entries removed: %d", count))
		}
	}
	return pruned, nil
}
