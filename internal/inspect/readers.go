package inspect

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/readers"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/records"
)

// This file shows the index of readers, and makes it again.

// StatusWithReaders is [Inspector.Status], with the stacks that the index has as the stack's readers.
func (c *Inspector) StatusWithReaders(ctx context.Context, name records.Stack) (report.Status, error) {
	status, err := c.Status(ctx, name)
	if err != nil {
		return status, err
	}
	entries, err := c.store.Readers(ctx, name)
	if err != nil {
		c.store.Report.Notify(ctx, fmt.Sprintf("warning: not all the stacks that use stack %s can be listed: %v\nTo repair that, run: plunge reindex", name, err))
	}
	for _, entry := range entries {
		status.Readers = append(status.Readers, report.Reader{Stack: entry.Reader.String(), Usage: usageIn(entry)})
	}
	return status, nil
}

func usageIn(entry readers.Entry) report.Usage {
	usage := report.Usage{Outputs: []string{}}
	for _, use := range entry.Uses {
		usage.Resources = append(usage.Resources, use.Resource)
		usage.Outputs, usage.MayUseAny = lists.AppendNew(usage.Outputs, use.Outputs...), usage.MayUseAny || use.MayUseAny
	}
	slices.Sort(usage.Outputs)
	return usage
}

// Reindex carries out `plunge reindex`: it brings the index of readers in line with every stack's records. It leaves the entries of a
// reader that it cannot read, or may not. A stack that stock Pulumi keeps gets none, since its runs would not keep them right.
func (c *Inspector) Reindex(ctx context.Context) (result report.Reindexed, _ error) {
	names, err := c.Names(ctx)
	if err != nil {
		return result, err
	}
	result.Stacks = len(names)
	listed := make([][]records.Stack, len(names))
	unlisted, err := c.eachStack(ctx, "reading the index", names, func(i int) (err error) {
		listed[i], err = c.store.ListReaders(ctx, names[i])
		return err
	})
	if err != nil {
		return result, err
	}
	// The index may name readers that have been removed since.
	all, indexed := slices.Clone(names), map[records.Stack][]records.Stack{}
	for i, name := range names {
		for _, reader := range listed[i] {
			if c.store.Serves(reader) {
				all, indexed[reader] = lists.AppendNew(all, reader), append(indexed[reader], name)
			}
		}
	}
	var changed atomic.Int64
	failures, err := c.eachStack(ctx, "indexing stacks", all, func(i int) error {
		states, keptByStock, err := c.statesOf(ctx, all[i])
		if err != nil {
			return err
		}
		if keptByStock {
			states = nil
		}
		written, err := c.store.IndexReader(ctx, all[i], indexed[all[i]], readers.Of(all[i], states, nil))
		changed.Add(int64(written))
		return err
	})
	result.Changed, result.Failures = int(changed.Load()), append(unlisted, failures...)
	return result, err
}
