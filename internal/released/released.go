// Package released keeps notes, in the store, of the objects that a stack has let go of: those that it has left in the cloud
// when it deleted their resources, those that have moved to another stack, and those that `plunge release` has given away.
//
// An object of the first two kinds still has the stack's markers and no record, just like one whose record was lost. The note is
// what keeps a later create from binding it. An object of the third kind has no markers, and the note keeps a create from taking it.
//
// The package must not know any provider or the steps of an update.
package released

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"golang.org/x/sync/errgroup"

	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// Object is one object that a stack lets go of.
type Object struct {
	// MarkedAs is the URN that its markers name. The note goes into that URN's stack.
	MarkedAs resource.URN
	ID       resource.ID
	// MovedTo is its URN in another stack, if it has one.
	MovedTo resource.URN
	// Unmarked is set where `plunge release` has taken the markers off. That note has a name of its own, so that it says
	// nothing of the object if the stack marks it again.
	Unmarked bool
}

const unmarkedSuffix = " unmarked"

func noteName(resourceType tokens.Type, id string) string {
	return string(resourceType) + " " + records.CanonicalID(resourceType, id)
}

func noteKey(stack records.Stack, resourceType tokens.Type, id string) string {
	return stack.Key(records.KindReleased, noteName(resourceType, id))
}

// noteKeys lists the key that an object's note is written to, and then any other that the first release wrote it to.
// That release put an ID in lower case only if it began with "/subscriptions/", spelt just so.
func noteKeys(stack records.Stack, resourceType tokens.Type, id string) []string {
	earlier := id
	if strings.HasPrefix(id, "/subscriptions/") {
		earlier = strings.ToLower(id)
	}
	return slices.Compact([]string{noteKey(stack, resourceType, id), stack.Key(records.KindReleased, string(resourceType)+" "+earlier)})
}

// Write stores a note that each object is no longer its stack's. Call it before dropping the records, or a crash in between
// would let the next run bind the objects again. While a record still holds its object, the note has no effect.
func Write(ctx context.Context, store *stacks.Store, objects []Object) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for _, object := range objects {
		if markers.InFamily(object.MarkedAs.Type()) {
			group.Go(func() error { return write(ctx, store.Backend.Records(), object) })
		}
	}
	return group.Wait()
}

const parallelRequests = 16

func write(ctx context.Context, store stores.Store, object Object) error {
	record := records.Record{
		Kind: records.KindReleased, URN: object.MarkedAs, MovedTo: object.MovedTo, Name: noteName(object.MarkedAs.Type(), string(object.ID)),
	}
	if object.Unmarked {
		record.Name += unmarkedSuffix
	}
	key := record.KeyIn(recorded.StackOf(object.MarkedAs))
	body, err := record.Encode()
	if err != nil {
		return err
	}
	if _, err = store.Create(ctx, key, body); errors.Is(err, stores.ErrConflict) {
		var earlier stores.Object
		if earlier, err = store.Get(ctx, key); err == nil {
			_, err = store.Update(ctx, key, body, earlier.Version)
		}
	}
	// If another run has just written the note, that will do.
	if err != nil && !stores.LostRace(err) {
		return fmt.Errorf("note that stack %s lets go of %s: %w", object.MarkedAs.Stack(), object.ID, err)
	}
	return nil
}

// WriteForMovedIn writes a note into each other stack from which one of this stack's newly staged records has its object.
func WriteForMovedIn(ctx context.Context, stack *stacks.Stack) error {
	var moved []Object
	for _, key := range stack.Ledger.Keys(records.KindResource) {
		next := stack.Ledger.Next(key)
		if next == nil || stack.Ledger.Stored(key) != nil {
			continue
		}
		for _, former := range next.Ownership.Formerly {
			for _, state := range next.States {
				if stack.Owners().IsForeign(former) && state.Manages() {
					moved = append(moved, Object{MarkedAs: former, ID: state.ID, MovedTo: next.URN})
				}
			}
		}
	}
	return Write(ctx, stack.Store, moved)
}
