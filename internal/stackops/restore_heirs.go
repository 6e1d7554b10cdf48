package stackops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/released"
	"github.com/plunge-iac/plunge/internal/runlog"
	"github.com/plunge-iac/plunge/internal/sameobject"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// This file keeps a restore from recording an object that another stack has been given since. Markers would not be enough to keep
// the two stacks apart: a record-owned object has none, and either stack could delete it.

// heir is a stack that has been given objects of the one that is being restored, directly or by way of others.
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

const moveBack = "Two stacks must not own one object. Move each back with `plunge move`, or restore that stack first."

// checkNoneHasMoved refuses to record an object that has since gone to another stack, which still has it.
func (r *restore) checkNoneHasMoved(ctx context.Context) error {
	now, err := r.stack.Snapshot()
	if err != nil && !refusal.Is(err, refusal.MissingReference) {
		return err
	}
	held := sameobject.NewIndex(now.Resources)
	returning := slices.DeleteFunc(slices.Clone(r.snapshot.Resources), func(state *records.State) bool { return !state.Manages() || held.HoldsObjectOf(state) })
	if len(returning) == 0 {
		return nil
	}
	if err := r.checkHeirs(ctx, returning); err != nil {
		return err
	}
	// The notes also know of a marked object that has moved by an export and an import.
	refused := r.refuseAsMoved()
	holders, err := released.HeldElsewhere(ctx, r.stack, returning)
	for _, urn := range slices.Sorted(maps.Keys(holders)) {
		refused.About(string(urn), "now", string(holders[urn]))
	}
	if err != nil || len(refused.Items) == 0 {
		return err
	}
	return refused
}

func (r *restore) refuseAsMoved() *refusal.Error {
	return refusal.New(refusal.NoEarlierState, "stack %s had objects then that another stack has now", r.stack.Name).WithFix(moveBack)
}

// checkHeirs follows the logs from heir to heir, and refuses at the first that has one of the returning objects.
func (r *restore) checkHeirs(ctx context.Context, returning []*records.State) error {
	visited := map[records.Stack]bool{r.stack.Name: true}
	for queue := slices.Clone(r.heirs); len(queue) > 0; queue = queue[1:] {
		next := queue[0]
		if visited[next.name] {
			continue
		}
		visited[next.name] = true
		if err := r.checkHeir(ctx, next, returning); err != nil {
			return err
		}
		for entry, err := range r.stack.Store.RunLog(next.name).Newest(ctx, 32) {
			if err != nil {
				return err
			}
			queue = append(queue, heirsIn(entry, next.isSameStack)...)
		}
	}
	return nil
}

func (r *restore) checkHeir(ctx context.Context, to heir, returning []*records.State) error {
	other, err := r.stack.Store.Open(ctx, to.name)
	if errors.Is(err, stacks.ErrNotFound) {
		return nil
	} else if err != nil {
		return fmt.Errorf("stack %s has been given objects of %s since, and plunge has to see whether it still has them: %w", to.name, r.stack.Name, err)
	}
	snapshot, err := other.Snapshot()
	if err != nil && !refusal.Is(err, refusal.MissingReference) {
		return err
	}
	held, refused := recorded.NewIndex([]*records.Record{{States: snapshot.Resources}}), r.refuseAsMoved()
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
		return refusal.New(refusal.NoEarlierState, "stack %s has since been renamed to %s, which has its objects now", r.stack.Name, to.name).
			WithFix("Rename it back, restore it, and rename it again. Begin with: %s", stacks.Renaming(to.name, r.stack.Name).Command)
	}
	return refused
}
