package stackops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/released"
	"github.com/plunge-iac/plunge/internal/runlog"
	"github.com/plunge-iac/plunge/internal/sameobject"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
)

// This file keeps an earlier state, from a restore, an import or an adoption, from recording an object that another stack has been given
// since. Markers would not be enough to keep the two stacks apart: a record-owned object has none, and either stack could delete it.

// heir is a stack that has been given objects of the one that is to get an earlier state, directly or by way of others.
type heir struct {
	name records.Stack
	// isSameStack is set if only renames lead to it.
	isSameStack bool
}

// mayHaveMoved reports whether a move may have taken one of the wanted objects out of the stack. saved are the records that its entry
// in the log has kept. It is false only if those show that each resource which went had other objects.
func mayHaveMoved(move *runlog.Entry, saved []*records.Record, wanted recorded.Index) bool {
	// A move that has failed may have made a change that it does not list, and an entry lists none if they are too many to fit in it.
	if move.Result != runlog.Succeeded || len(move.Changes) == 0 {
		return true
	}
	before := recorded.NewIndex(saved)
	isWanted := func(state *records.State) bool { return len(wanted.WithID(state.Type, string(state.ID))) > 0 }
	return slices.ContainsFunc(move.Changes, func(change runlog.Change) bool {
		record := before.Records[resource.URN(change.Name)]
		return change.Operation == runlog.Delete && change.Kind == records.KindResource && (record == nil || slices.ContainsFunc(record.States, isWanted))
	})
}

// comeback is a state that is about to be given to a stack.
type comeback struct {
	stack    *stacks.Stack
	snapshot *records.Snapshot
	// since is the point in the stack's log that the state is from. It is zero if that is not known.
	since protocol.Point
	// refusal is the error for a state that may not be stored.
	refusal refusal.Name
}

// returning lists the states whose objects the stack does not have now.
func (c comeback) returning() []*records.State {
	// Only the records count. The checkpoint of a stack that stock Pulumi keeps may be the very state that is to be adopted.
	// The snapshot is complete even if it has a dangling reference.
	now, _ := c.stack.Ledger.Snapshot()
	held := sameobject.NewIndex(now.Resources)
	return slices.DeleteFunc(slices.Clone(c.snapshot.Resources), func(state *records.State) bool { return !state.Manages() || held.HoldsObjectOf(state) })
}

// checkNoneHasMoved refuses to record an object that has since gone to another stack, which still has it.
func (c comeback) checkNoneHasMoved(ctx context.Context) error {
	return c.checkReturning(ctx, c.returning())
}

// checkReturning is [comeback.checkNoneHasMoved] for a caller that has the result of [comeback.returning].
func (c comeback) checkReturning(ctx context.Context, returning []*records.State) error {
	if len(returning) == 0 {
		return nil
	}
	if err := c.checkHeirs(ctx, returning); err != nil {
		return err
	}
	// The notes also know of a marked object that has moved by an export and an import.
	refused := c.refuseAsMoved()
	holders, err := released.NotesOf(c.stack).HeldElsewhere(ctx, returning)
	for _, urn := range slices.Sorted(maps.Keys(holders)) {
		refused.About(string(urn), "now", string(holders[urn]))
	}
	if err != nil || len(refused.Items) == 0 {
		return err
	}
	return refused
}

func (c comeback) refuseAsMoved() *refusal.Error {
	return refusal.New(c.refusal, "this state would give stack %s objects that another stack has now", c.stack.Name).
		WithFix("Nothing was changed. Two stacks must not own one object. Move each back with `plunge move`, " +
			"or first give the other stack a state that does not have them.")
}

// heirsOf returns the stacks to which a stack's runs after a point may have given a wanted object. For the zero point, that is all
// its runs.
func (c comeback) heirsOf(ctx context.Context, giver heir, since protocol.Point, wanted recorded.Index) (heirs []heir, _ error) {
	log := c.stack.Store.RunLog(giver.name)
	for entry, err := range log.Newest(ctx, storeio.ParallelReads) {
		if err != nil {
			return nil, err
		}
		if !isAfter(entry, since) {
			break
		}
		if entry.RenamedTo != nil {
			heirs = append(heirs, heir{*entry.RenamedTo, giver.isSameStack})
		}
		if entry.MovedTo == nil {
			continue
		}
		// A move of other objects is passed over, since the command may have no right to read the stack that they went to.
		saved, err := log.Replaced(ctx, entry)
		if err != nil {
			return nil, err
		}
		if mayHaveMoved(entry, saved, wanted) {
			heirs = append(heirs, heir{*entry.MovedTo, false})
		}
	}
	return heirs, nil
}

// isAfter reports whether a run's changes came after a point, which has to be given by a run's number.
func isAfter(entry *runlog.Entry, point protocol.Point) bool {
	return entry.Number > point.Run || entry.Number == point.Run && point.Before
}

// checkHeirs follows the logs from heir to heir, and refuses at the first that has one of the returning objects.
func (c comeback) checkHeirs(ctx context.Context, returning []*records.State) error {
	visited, wanted := map[records.Stack]bool{c.stack.Name: true}, recorded.NewIndex([]*records.Record{{States: returning}})
	queue, err := c.heirsOf(ctx, heir{c.stack.Name, true}, c.since, wanted)
	for ; err == nil && len(queue) > 0; queue = queue[1:] {
		next := queue[0]
		if visited[next.name] {
			continue
		}
		visited[next.name] = true
		if err := c.checkHeir(ctx, next, returning); err != nil {
			return err
		}
		var further []heir
		further, err = c.heirsOf(ctx, next, protocol.Point{}, wanted)
		queue = append(queue, further...)
	}
	return err
}

func (c comeback) checkHeir(ctx context.Context, to heir, returning []*records.State) error {
	other, err := c.stack.Store.Open(ctx, to.name)
	if errors.Is(err, stacks.ErrNotFound) {
		return nil
	} else if err != nil {
		return fmt.Errorf("stack %s has been given objects of %s since, and plunge has to see whether it still has them: %w", to.name, c.stack.Name, err)
	}
	snapshot, err := other.Snapshot()
	if err != nil && !refusal.Is(err, refusal.MissingReference) {
		return err
	}
	held, refused := recorded.NewIndex([]*records.Record{{States: snapshot.Resources}}), c.refuseAsMoved()
	for _, state := range returning {
		isSame := func(other *records.State) bool {
			return sameobject.AfterRename(state, other) || sameobject.Certainly(state, other)
		}
		if slices.ContainsFunc(held.WithID(state.Type, string(state.ID)), isSame) {
			refused.About(string(state.URN), "now in", to.name.String())
		}
	}
	switch {
	case len(refused.Items) == 0:
		return nil
	case to.isSameStack:
		return refusal.New(c.refusal, "stack %s has since been renamed to %s, which has its objects now", c.stack.Name, to.name).
			WithFix("Nothing was changed. Rename it back, give it this state, and rename it again. If there is a new stack of the old name, "+
				"remove that first. To rename it back: %s", stacks.Renaming(to.name, c.stack.Name).Command)
	}
	return refused
}
