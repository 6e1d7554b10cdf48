package released

import (
	"context"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
)

// This file looks in the stacks that objects have moved to.

// HeirOf returns the resource of another stack that would take a new object of urn's for its own, if that had this ID. That is one which
// has moved there with an earlier object of that ID, and still accepts urn in its markers. It returns "" if there is none, or if
// that stack is not served to this command. An ID with no note costs no request.
func (n *Notes) HeirOf(ctx context.Context, urn resource.URN, id string) (resource.URN, error) {
	if err := n.list(ctx); err != nil || len(n.listedKeys(urn.Type(), id)) == 0 {
		return "", err
	}
	note, err := Find(ctx, n.stack, urn.Type(), id)
	if note == nil || !isInServedStack(n.stack.Store, note.MovedTo) {
		return "", err
	}
	index, err := n.recordsOf(ctx, recorded.StackOf(note.MovedTo))
	if err != nil {
		return "", err
	}
	acceptsOldMarkers := func(state *records.State) bool { return slices.Contains(index.Ownership(state.URN).Formerly, urn) }
	holders := index.WithID(urn.Type(), id)
	if i := slices.IndexFunc(holders, acceptsOldMarkers); i >= 0 {
		return holders[i].URN, nil
	}
	return "", nil
}

// HeldElsewhere returns, by the URN of each of the states whose object has been moved to another stack that still has it, the URN
// that it was given there.
func (n *Notes) HeldElsewhere(ctx context.Context, states []*records.State) (map[resource.URN]resource.URN, error) {
	if err := n.list(ctx); err != nil {
		return nil, err
	}
	notes, errs := make([]*records.Record, len(states)), make([]error, len(states))
	parallel.Times(storeio.ParallelReads, len(states), func(i int) {
		if id := string(states[i].ID); len(n.listedKeys(states[i].Type, id)) > 0 {
			notes[i], errs[i] = read(ctx, n.stack.Store, n.stack.Name, states[i].Type, id)
		}
	})
	held := map[resource.URN]resource.URN{}
	for i, note := range notes {
		if note == nil || !note.MovedTo.IsValid() || recorded.StackOf(note.MovedTo) == n.stack.Name {
			continue
		}
		index, err := n.recordsOf(ctx, recorded.StackOf(note.MovedTo))
		if err != nil {
			return nil, err
		}
		if len(index.WithID(states[i].Type, string(states[i].ID))) > 0 {
			held[states[i].URN] = note.MovedTo
		}
	}
	return held, storeio.FirstError(errs)
}

// recordsOf is [readRecords], but reads each stack once. A rename leaves a note of each object, and they all name one stack.
func (n *Notes) recordsOf(ctx context.Context, name records.Stack) (recorded.Index, error) {
	if index, isRead := n.others.Get(name); isRead {
		return index, nil
	}
	index, err := readRecords(ctx, n.stack.Store, name)
	if err == nil {
		n.others.Set(name, index)
	}
	return index, err
}

// readRecords reads the records of another stack's resources. There are none if that stack does not exist.
func readRecords(ctx context.Context, store *stacks.Store, name records.Stack) (recorded.Index, error) {
	other, err := store.OpenWithHeader(ctx, &stacks.Header{Name: name})
	if err != nil {
		return recorded.Index{}, err
	}
	return other.Index(), nil
}

// isInServedStack reports whether a URN from a note names a valid stack, which the command may read.
func isInServedStack(store *stacks.Store, urn resource.URN) bool {
	return urn.IsValid() && recorded.StackOf(urn).Check() == nil && store.Serves(recorded.StackOf(urn))
}
