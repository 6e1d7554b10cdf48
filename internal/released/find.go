package released

import (
	"context"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// Find returns a stack's note that it has let go of an object which still has its markers, or nil.
func Find(ctx context.Context, stack *stacks.Stack, resourceType tokens.Type, id string) (*records.Record, error) {
	note, err := read(ctx, stack.Store, stack.Name, resourceType, id)
	if err != nil || note == nil || note.MovedTo == "" {
		return note, err
	}
	if back, err := cameBack(ctx, stack, note.MovedTo, id); back || err != nil {
		return nil, err
	}
	return note, nil
}

// WasGivenAway reports whether `plunge release` has taken the stack's markers off an object.
func WasGivenAway(ctx context.Context, stack *stacks.Stack, resourceType tokens.Type, id string) (bool, error) {
	note, err := Find(ctx, stack, resourceType, id+unmarkedSuffix)
	return note != nil, err
}

func read(ctx context.Context, store *stacks.Store, stack records.Stack, resourceType tokens.Type, id string) (*records.Record, error) {
	for _, key := range noteKeys(stack, resourceType, id) {
		if note, err := claims.ReadOne(ctx, store.Backend.Records(), stack, key); note != nil || err != nil {
			return note, err
		}
	}
	return nil, nil
}

// cameBack follows the notes from stack to stack, and reports whether an object that moved away has since returned. Its
// note is then out of date. Such a note is usually removed, but that can fail, and the first release left it.
func cameBack(ctx context.Context, home *stacks.Stack, movedTo resource.URN, id string) (bool, error) {
	for visited := map[records.Stack]bool{}; movedTo.IsValid(); {
		name := recorded.StackOf(movedTo)
		if name == home.Name {
			return true, nil
		}
		if visited[name] || name.Check() != nil || !home.Store.Serves(name) {
			break
		}
		visited[name] = true
		note, err := read(ctx, home.Store, name, movedTo.Type(), id)
		if note == nil {
			return false, err
		}
		// If that stack has the object again, it is that stack's note which is out of date.
		if held, err := holdsObject(ctx, home.Store, name, movedTo, id); held || err != nil {
			return false, err
		}
		movedTo = note.MovedTo
	}
	return false, nil //nolint:nilerr // a note that names no valid stack ends the trail
}

func holdsObject(ctx context.Context, store *stacks.Store, name records.Stack, urn resource.URN, id string) (bool, error) {
	other, err := store.OpenAs(ctx, &stacks.Header{Name: name})
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(other.Index().Objects[urn.Type()], func(state *records.State) bool {
		return recorded.SameID(urn, string(state.ID), id)
	}), nil
}
