// Package released keeps notes, in the store, of the cloud objects that a stack has let go of, so that a later create
// does not take them back.
//
// It must not know any provider, or the steps of an update.
//
// # Why notes are needed
//
// plunge keeps each resource's state in a record. It also puts markers on the resource's object: tags or labels that
// name the stack and the URN. If a create finds an object that has its markers and no record, it assumes that the record
// was lost, and binds the object, that is, records it instead of creating another. That is wrong for an object that was
//
//   - left in the cloud when its resource was deleted, as with retainOnDelete, or
//   - moved to another stack, by `state move` or `stack rename`.
//
// Only a note tells such an object from one whose record was lost. An object that `plunge release` has given away gets a
// note too. It has no markers any more, and its note keeps a create that uses the same name from taking it over.
//
// # The life of a note
//
// A note is a record of its own, named by the object's type and ID, and it outlives its stack. [Write] stores it before
// the resource's record is dropped. A create asks [Find] or [WasGivenAway] before it accepts an object that exists.
// [Notes] removes the note once the stack has the object again, or the object is gone.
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
	// MarkedAs is the URN that the object's markers name, or named until they were taken off. It gives the object's type,
	// and the stack that gets the note.
	MarkedAs resource.URN
	ID       resource.ID
	// MovedTo is the resource's new URN, if it has moved to another stack.
	MovedTo resource.URN
	// Unmarked is set if `plunge release` is taking the markers off. Only [WasGivenAway] sees such a note. [Find] does
	// not, so if the stack later marks the object again, the note does not keep it from being bound.
	Unmarked bool
}

// unmarkedSuffix ends the name of the note of an object that is [Object.Unmarked].
const unmarkedSuffix = " unmarked"

func noteName(resourceType tokens.Type, id string) string {
	return string(resourceType) + " " + records.CanonicalID(resourceType, id)
}

func noteKey(stack records.Stack, resourceType tokens.Type, id string) string {
	return stack.Key(records.KindReleased, noteName(resourceType, id))
}

// noteKeys lists the keys at which an object's note may be: the one that it is written to now, and then the one that
// plunge's first version used, if that differs. That version put an ID in lower case only if it began with exactly
// "/subscriptions/", whereas [records.CanonicalID] does so for every Azure path.
func noteKeys(stack records.Stack, resourceType tokens.Type, id string) []string {
	earlier := id
	if strings.HasPrefix(id, "/subscriptions/") {
		earlier = strings.ToLower(id)
	}
	return slices.Compact([]string{noteKey(stack, resourceType, id), stack.Key(records.KindReleased, string(resourceType)+" "+earlier)})
}

// Write stores a note for each object, in place of any earlier one. It skips the objects of providers that plunge does
// not mark, since those are never bound.
//
// Call it before dropping the objects' records. In the other order, a crash in between would let the next run bind the
// objects again. A note that is written early does no harm, since a create passes over any object that a record holds.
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

// parallelRequests limits how many notes one call writes or removes at a time.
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
	// A lost race is taken to mean that another writer has just stored a note of the same object, which will do.
	if err != nil && !stores.LostRace(err) {
		return fmt.Errorf("note that stack %s lets go of %s: %w", object.MarkedAs.Stack(), object.ID, err)
	}
	return nil
}

// WriteForMovedIn writes the notes for resources that are moving into a stack, as by `state move` or `stack rename`.
// Their objects still have the markers of the stacks that they come from, so it is those stacks that get the notes.
//
// Call it after staging the new records in the stack's ledger, and before committing them. A resource counts as moving
// in if it has no stored record here yet, and one of its former URNs is in another stack.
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
