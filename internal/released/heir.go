package released

import (
	"context"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// HeirOf returns the resource of another stack that would take a new object of urn's for its own, if that had this ID. That is one which
// has moved there with an earlier object of that ID, and still accepts urn in its markers. It returns "" if there is none, or if
// that stack is not served to this command. An ID with no note costs no request.
func (c *Cleaner) HeirOf(ctx context.Context, urn resource.URN, id string) (resource.URN, error) {
	c.list(ctx)
	if !slices.ContainsFunc(noteKeys(c.stack.Name, urn.Type(), id), func(key string) bool { isListed, _ := c.keys.Get(key); return isListed }) {
		return "", nil
	}
	note, err := Find(ctx, c.stack, urn.Type(), id)
	if note == nil || !note.MovedTo.IsValid() {
		return "", err
	}
	name := recorded.StackOf(note.MovedTo)
	if name.Check() != nil || !c.stack.Store.Serves(name) {
		return "", nil //nolint:nilerr // a note that names no valid stack has no heir
	}
	index, err := c.recordsOf(ctx, name)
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

// recordsOf returns another stack's records as they were when first asked for. A rename leaves a note of each object, and they all name one stack.
func (c *Cleaner) recordsOf(ctx context.Context, name records.Stack) (recorded.Index, error) {
	if index, isRead := c.heirs.Get(name); isRead {
		return index, nil
	}
	other, err := c.stack.Store.OpenWithHeader(ctx, &stacks.Header{Name: name})
	if err != nil {
		return recorded.Index{}, err
	}
	index := other.Index()
	c.heirs.Set(name, index)
	return index, nil
}
