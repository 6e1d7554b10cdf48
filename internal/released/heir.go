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
// the command may not read that stack. An ID with no note costs no request.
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
	other, err := c.stack.Store.OpenWithHeader(ctx, &stacks.Header{Name: name})
	if err != nil {
		return "", err
	}
	index := other.Index()
	acceptsOldMarkers := func(state *records.State) bool { return slices.Contains(index.Ownership(state.URN).Formerly, urn) }
	holders := index.WithID(urn.Type(), id)
	if i := slices.IndexFunc(holders, acceptsOldMarkers); i >= 0 {
		return holders[i].URN, nil
	}
	return "", nil
}
