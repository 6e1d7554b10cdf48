package stackops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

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

// heirsIn returns the stacks to which a run has given objects. isSameStack is that of the stack whose run it is.
func heirsIn(entry *runlog.Entry, isSameStack bool) (heirs []heir) {
	if entry.RenamedTo != nil {
		heirs = append(heirs, heir{*entry.RenamedTo, isSameStack})
	}
	if entry.MovedTo != nil {
		heirs = append(heirs, heir{*entry.MovedTo, false})
	}
	return heirs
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

// checkNoneHasMoved refuses to record an object that has since gone to another stack, which still has it.
func (c comeback) checkNoneHasMoved(ctx context.Context) error {
	now, err := c.stack.Snapshot()
	if err != nil && !refusal.Is(err, refusal.MissingReference) {
		return err
	}
	held := sameobject.NewIndex(now.Resources)
	returning := slices.DeleteFunc(slices.Clone(c.snapshot.Resources), func(state *records.State) bool { return !state.Manages() || held.HoldsObjectOf(state) })
	if len(returning) == 0 {
		return nil
	}
	if err := c.checkHeirs(ctx, returning); err != nil {
		return err
	}
	// The notes also know of a marked object that has moved by an export and an import.
	refused := c.refuseAsMoved()
	holders, err := released.HeldElsewhere(ctx, c.stack, returning)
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
		WithFix("Nothing was changed, since two stacks must not own one object. Move each back with `plunge move`, " +
			"or first give the other stack a state that does not have them.")
}

// heirsOf returns the stacks to which a stack's runs after a point have given objects. For the zero point, that is all its runs.
func (c comeback) heirsOf(ctx context.Context, giver heir, since protocol.Point) (heirs []heir, _ error) {
	for entry, err := range c.stack.Store.RunLog(giver.name).Newest(ctx, storeio.ParallelReads) {
		if err != nil {
			return nil, err
		}
		if !isAfter(entry, since) {
			break
		}
		heirs = append(heirs, heirsIn(entry, giver.isSameStack)...)
	}
	return heirs, nil
}

// isAfter reports whether a run's changes came after a point, which has to be given by a run's number.
func isAfter(entry *runlog.Entry, point protocol.Point) bool {
	return entry.Number > point.Run || entry.Number == point.Run && point.Before
}

// checkHeirs follows the logs from heir to heir, and refuses at the first that has one of the returning objects.
func (c comeback) checkHeirs(ctx context.Context, returning []*records.State) error {
	visited := map[records.Stack]bool{c.stack.Name: true}
	queue, err := c.heirsOf(ctx, heir{c.stack.Name, true}, c.since)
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
		further, err = c.heirsOf(ctx, next, protocol.Point{})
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
			WithFix("Nothing was changed. Rename it back, give it this state, and rename it again. Begin with: %s", stacks.Renaming(to.name, c.stack.Name).Command)
	}
	return refused
}
