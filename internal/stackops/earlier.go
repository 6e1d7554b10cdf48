package stackops

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/keyring"
	"github.com/plunge-iac/plunge/internal/past"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// This file exports a stack as it was at an earlier point. A run's state comes from the log. That of a time comes from the old
// versions of the records in a bucket, which also show a moment inside a run, and otherwise from the log too.

const (
	// A bucket's timestamps may put two writes in the wrong order, so that a resource seems to be older than one that it
	// depends on. If the state at the time that was asked for is not whole, the export therefore goes back one write at a
	// time. nearby limits how much older than that time a write may be to be stepped over, and stepsBack how many states
	// are tried.
	nearby    = 5 * time.Second
	stepsBack = 20
)

// ExportsEarlierState reports whether the command is a `stack export` of an earlier point, which [Commands.ExportEarlier] has to
// serve.
func (c *Commands) ExportsEarlierState() bool { return !c.store.Settings.At.IsZero() }

// ExportEarlier returns a stack's state as it was at the point in [protocol.Settings.At]. The stack need not exist any more.
func (c *Commands) ExportEarlier(ctx context.Context, name records.Stack) (snapshot *records.Snapshot, err error) {
	if err := c.store.CheckServed(name); err != nil {
		return nil, err
	}
	point := c.store.Settings.At
	if point.Run == 0 {
		snapshot, err = c.exportFromVersions(ctx, name, point.Time)
	}
	if noVersions, _ := errors.AsType[*refusal.Error](err); point.Run > 0 || refusal.Is(err, refusal.NoEarlierState) {
		snapshot, err = c.exportFromLog(ctx, name, point)
		if notLogged, ok := errors.AsType[*refusal.Error](err); ok && noVersions != nil && notLogged.Name == refusal.NoEarlierState {
			err = noVersions.WithFix("%s\nThe log does not help either: %s.\n%s", noVersions.Fix, notLogged.Cause, notLogged.Fix)
		}
	}
	if err != nil || snapshot.Secrets == nil {
		return snapshot, err
	}
	return snapshot, c.store.Job.StackOpened(ctx, name, *snapshot.Secrets)
}

// exportFromLog gives the state's secrets the stack's present key, so that the export can be imported.
func (c *Commands) exportFromLog(ctx context.Context, name records.Stack, point protocol.Point) (*records.Snapshot, error) {
	timeline, err := c.TimelineOf(ctx, name)
	if err != nil {
		return nil, err
	}
	moment, err := timeline.At(ctx, point, time.Now())
	if err != nil {
		return nil, err
	}
	keys := keyring.New(c.store.Job, nil)
	if keys.SecretsProvider, err = c.lastKey(ctx, name); err != nil {
		return nil, err
	}
	state, err := underOneKey(ctx, c.store, moment, keys)
	if err != nil {
		return nil, err
	}
	snapshot, err := wholeSnapshot(name, state, moment.Point)
	if err != nil {
		return nil, err
	}
	if next := moment.Next; next != nil && !next.Started.After(point.Time) {
		c.store.Report.Warn("run %d was under way at that time, and this state has none of its changes that came after the point named below", next.Number)
	}
	if !moment.Entry.HasEnded() && !moment.Point.Before {
		c.store.Report.Warn("run %d was killed or is still at work, and this state has all that it has stored", moment.Entry.Number)
	}
	given := &protocol.Earlier{Stack: name, Point: moment.Point, At: cmp.Or(point.Time, moment.Entry.Ended, moment.Entry.Started)}
	if moment.Point.Before && point.Time.IsZero() {
		given.At = moment.Entry.Started
	}
	c.store.Report.Change(func(outcome *protocol.Outcome) { outcome.Earlier = given })
	snapshot.Secrets, snapshot.Manifest = keys.SecretsProvider, c.store.Manifest()
	snapshot.Manifest.Time = given.At
	return snapshot, nil
}

// lastKey returns a stack's secrets provider, or the one that it had when it was removed or ejected.
func (c *Commands) lastKey(ctx context.Context, name records.Stack) (*apitype.SecretsProvidersV1, error) {
	if record, err := c.store.ReadRecord(ctx, name, records.KindSecrets, ""); err != nil {
		return nil, err
	} else if record != nil {
		return record.Secrets, nil
	}
	for entry, err := range c.store.RunLog(name).Newest(ctx, 1) {
		if err != nil {
			return nil, err
		}
		if entry.Secrets != nil {
			return entry.Secrets, nil
		}
	}
	return nil, nil
}

// exportFromVersions warns if it had to take a slightly earlier state, or if a run seems to have been under way at that time.
func (c *Commands) exportFromVersions(ctx context.Context, name records.Stack, asked time.Time) (*records.Snapshot, error) {
	timeline, err := past.ReadTimeline(ctx, c.store.Backend.Archive(), past.Scope{
		Stack: name.String(), CheckpointKeys: diy.CheckpointKeys(name),
		Prefix: diy.RecordsPrefix + name.Prefix(), Anchor: diy.RecordsPrefix + name.Key(records.KindSecrets, ""),
	}, time.Now())
	if err != nil {
		return nil, err
	}
	snapshot, at, err := nearestWhole(ctx, timeline, name, asked)
	if err != nil {
		return nil, err
	}
	given := &protocol.Earlier{Stack: name, At: at}
	given.Last, given.Next = timeline.Around(at)
	if !at.Equal(asked) {
		c.store.Report.Warn("the records of %s did not form a whole state, so this is the nearest before it that does", past.Format(asked))
	}
	if len(snapshot.Pending) > 0 {
		c.store.Report.Warn("a run was under way at that time, or had been killed: the state has pending operations (%d). "+
			"For a state between runs, choose a run from `plunge log`.", len(snapshot.Pending))
	} else if timeline.Busy(at) {
		c.store.Report.Warn("the records changed just before and just after that time, so a run may have been half done. " +
			"For a state between runs, choose a run from `plunge log`.")
	}
	c.store.Report.Change(func(outcome *protocol.Outcome) { outcome.Earlier = given })
	snapshot.Manifest = c.store.Manifest()
	snapshot.Manifest.Time = given.Last
	return snapshot, nil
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
		return nil, refusal.New(refusal.NoEarlierState, "at %s stack %s was in the middle of a move, and its records may have only part of it", past.Format(at), name).
			About(move.Name).WithFix("Choose a time before that command began, or after it ended.")
	}
	return ledger.Snapshot()
}
