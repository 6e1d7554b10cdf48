package stackops

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/past"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// This file exports a stack as it was at an earlier time, from the old versions of its records in a bucket that has
// versioning.

const (
	// A bucket's timestamps may put two writes in the wrong order, so that a resource seems to be older than one that it
	// depends on. If the state at the time that was asked for is not whole, the export therefore goes back one write at a
	// time. nearby limits how much older than that time a write may be to be stepped over, and stepsBack how many states
	// are tried.
	nearby    = 5 * time.Second
	stepsBack = 20
)

// ExportsEarlierState reports whether the command is a `stack export` of an earlier time, which [Commands.ExportEarlier] has to
// serve.
func (c *Commands) ExportsEarlierState() bool { return !c.store.Settings.At.IsZero() }

// ExportEarlier returns a stack's state as it was at the time in [protocol.Settings.At]. The stack need not exist any
// more. It warns if it had to take a slightly earlier state, or if a run seems to have been under way then.
func (c *Commands) ExportEarlier(ctx context.Context, name records.Stack) (*records.Snapshot, error) {
	if err := c.store.CheckServed(name); err != nil {
		return nil, err
	}
	timeline, err := past.ReadTimeline(ctx, c.store.Backend.Archive(), past.Scope{
		Stack: name.String(), CheckpointKeys: diy.CheckpointKeys(name),
		Prefix: diy.RecordsPrefix + name.Prefix(), Anchor: diy.RecordsPrefix + name.Key(records.KindSecrets, ""),
	}, time.Now())
	if err != nil {
		return nil, err
	}
	snapshot, at, err := nearestWhole(ctx, timeline, name, c.store.Settings.At)
	if err != nil {
		return nil, err
	}
	given := &protocol.Earlier{Stack: name, At: at}
	given.Last, given.Next = timeline.Around(at)
	if !at.Equal(c.store.Settings.At) {
		c.store.Report.Warn("the records of %s did not form a whole state, so this is the nearest before it that does", past.Format(c.store.Settings.At))
	}
	if len(snapshot.Pending) > 0 {
		c.store.Report.Warn("a run was under way at that time, or had been killed: the state has pending operations (%d)", len(snapshot.Pending))
	} else if timeline.Busy(at) {
		c.store.Report.Warn("the records changed just before and just after that time, so a run may have been half done")
	}
	c.store.Report.Change(func(outcome *protocol.Outcome) { outcome.Earlier = given })
	snapshot.Manifest = c.store.Manifest()
	snapshot.Manifest.Time = given.Last
	if snapshot.Secrets == nil {
		return snapshot, nil
	}
	return snapshot, c.store.Job.StackOpened(ctx, name, *snapshot.Secrets)
}

// nearestWhole returns the state at the time that was asked for or, if that has a missing reference, the last whole
// state shortly before. It also returns the time of the state that it chose.
func nearestWhole(ctx context.Context, timeline *past.Timeline, name records.Stack, asked time.Time) (*records.Snapshot, time.Time, error) {
	var broken *refusal.Error
	at := asked
	for range stepsBack {
		snapshot, err := snapshotAt(ctx, timeline, name, at)
		refused, ok := errors.AsType[*refusal.Error](err)
		if !ok || broken == nil && refused.Name != refusal.MissingReference {
			return snapshot, at, err
		}
		broken = cmp.Or(broken, refused)
		last, _ := timeline.Around(at)
		if asked.Sub(last) > nearby {
			break
		}
		at = last.Add(-time.Microsecond)
	}
	refused := refusal.New(refusal.NoEarlierState, "the bucket's versions of stack %s do not form a whole state at %s, or shortly before", name, past.Format(asked))
	refused.Items = broken.Items
	return nil, at, refused.WithFix("The stack was broken then, or some versions have been removed since. Choose another time.")
}

// snapshotAt assembles the state from the versions that the records had at a time. It refuses a time in the middle of a
// move.
func snapshotAt(ctx context.Context, timeline *past.Timeline, name records.Stack, at time.Time) (*records.Snapshot, error) {
	view, err := timeline.At(at)
	if err != nil {
		return nil, err
	}
	// The view has no leases, so a run that was under way at that time looks as if it had been killed, and its operations
	// are pending.
	ledger, err := claims.Read(ctx, stores.Within(view, diy.RecordsPrefix), name, claims.Options{})
	if err != nil {
		return nil, err
	}
	if move := ledger.Stored(name.Key(records.KindHandover, "")); move != nil {
		return nil, refusal.New(refusal.NoEarlierState, "at %s stack %s was in the middle of a move, and its records may hold only part of it", past.Format(at), name).
			About(move.Name).WithFix("Choose a time before that command began, or after it ended.")
	}
	return ledger.Snapshot()
}
