package released

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// Find returns the note that a stack has left an object in the cloud, or moved it to another stack. It returns nil if
// there is no such note, or if the object has since moved back. After an error it is not known whether there is a note,
// so the caller must not bind the object.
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

// WasGivenAway reports whether a stack has a note that `plunge release` took its markers off an object.
func WasGivenAway(ctx context.Context, stack *stacks.Stack, resourceType tokens.Type, id string) (bool, error) {
	note, err := Find(ctx, stack, resourceType, id+unmarkedSuffix)
	return note != nil, err
}

// read returns the note that a stack has stored for an object, even if it is out of date, or nil if there is none.
func read(ctx context.Context, store *stacks.Store, stack records.Stack, resourceType tokens.Type, id string) (*records.Record, error) {
	for _, key := range noteKeys(stack, resourceType, id) {
		if note, err := claims.ReadOne(ctx, store.Backend.Records(), stack, key); note != nil || err != nil {
			return note, err
		}
	}
	return nil, nil
}

// cameBack reports whether an object that moved from home to the URN movedTo has since moved back, which puts home's note
// out of date. The move back usually removes that note, but the removal can fail, and plunge's first version did not try.
//
// Each move leaves a note in the stack that the object left, so cameBack follows those from stack to stack. The answer is
// no if the trail ends elsewhere, runs in a circle, or reaches a stack that this command may not read.
func cameBack(ctx context.Context, home *stacks.Stack, movedTo resource.URN, id string) (bool, error) {
	for visited := map[records.Stack]bool{}; movedTo.IsValid(); {
		name := recorded.StackOf(movedTo)
		if name == home.Name {
			return true, nil
		}
		if visited[name] || !isInServedStack(home.Store, movedTo) {
			break
		}
		visited[name] = true
		note, err := read(ctx, home.Store, name, movedTo.Type(), id)
		if note == nil {
			return false, err
		}
		// If that stack has the object again, under any URN, it is that stack's note which is out of date.
		if index, err := readRecords(ctx, home.Store, name); err != nil || len(index.WithID(movedTo.Type(), id)) > 0 {
			return false, err
		}
		movedTo = note.MovedTo
	}
	return false, nil
}
