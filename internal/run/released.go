package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"golang.org/x/sync/errgroup"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// This file notes the objects that keep a stack's markers and are no longer its own: those that it has
// retained, and those that have moved to another stack. They look like lost ones, and must not be bound.
// Nor must a create take one that `plunge release` has left with no markers.

// release is one such object. heir is its URN in another stack, if it has one.
type release struct {
	marked resource.URN
	id     resource.ID
	heir   resource.URN
	// unmarked is set where `plunge release` has taken the markers off. That note has a name of its own, so
	// that it says nothing of the object if the stack marks it again.
	unmarked bool
}

const unmarkedSuffix = " unmarked"

func releasedName(resourceType tokens.Type, id string) string {
	return string(resourceType) + " " + records.CanonicalID(resourceType, id)
}

// noteKeys lists the key that an object's note is written to, and then any other that an earlier release wrote it to.
// That release put an ID in lower case only if it began with "/subscriptions/", spelt just so.
func noteKeys(stack records.Stack, resourceType tokens.Type, id string) []string {
	earlier := id
	if strings.HasPrefix(id, "/subscriptions/") {
		earlier = strings.ToLower(id)
	}
	return slices.Compact([]string{noteKey(stack, resourceType, id), stack.Key(records.KindReleased, string(resourceType)+" "+earlier)})
}

// noteReleased comes before the records let go of the objects. While one still holds its object, the note is not read.
func (s *Session) noteReleased(ctx context.Context, releases []release) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for _, r := range releases {
		if markers.InFamily(r.marked.Type()) {
			group.Go(func() error { return s.putReleased(ctx, r) })
		}
	}
	return group.Wait()
}

func (s *Session) putReleased(ctx context.Context, r release) error {
	record := records.Record{Kind: records.KindReleased, URN: r.marked, MovedTo: r.heir, Name: releasedName(r.marked.Type(), string(r.id))}
	if r.unmarked {
		record.Name += unmarkedSuffix
	}
	store, key := s.backend.Records(), record.KeyIn(stackOf(r.marked))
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
	// If another run has just written it, that will do.
	if err != nil && !errors.Is(err, stores.ErrConflict) && !errors.Is(err, stores.ErrOvertaken) {
		return fmt.Errorf("note that stack %s lets go of %s: %w", r.marked.Stack(), r.id, err)
	}
	return nil
}

// released returns the stack's note of an object, or nil.
func (o *openStack) released(ctx context.Context, resourceType tokens.Type, id string) (*records.Record, error) {
	note, err := o.session.readNote(ctx, o.name, resourceType, id)
	if err != nil || note == nil || note.MovedTo == "" {
		return note, err
	}
	if back, err := o.cameBack(ctx, note.MovedTo, id); back || err != nil {
		return nil, err
	}
	return note, nil
}

func noteKey(stack records.Stack, resourceType tokens.Type, id string) string {
	return stack.Key(records.KindReleased, releasedName(resourceType, id))
}

func (s *Session) readNote(ctx context.Context, stack records.Stack, resourceType tokens.Type, id string) (*records.Record, error) {
	for _, key := range noteKeys(stack, resourceType, id) {
		if note, err := claims.ReadOne(ctx, s.backend.Records(), stack, key); note != nil || err != nil {
			return note, err
		}
	}
	return nil, nil
}

// cameBack reports whether an object that moved to heir has since moved on, through any number of stacks,
// and returned to this one. Its note is then out of date, but removing that can fail, and was once not done.
func (o *openStack) cameBack(ctx context.Context, heir resource.URN, id string) (bool, error) {
	for visited := map[records.Stack]bool{}; heir.IsValid(); {
		stack := stackOf(heir)
		if stack == o.name {
			return true, nil
		}
		if visited[stack] || stack.Check() != nil || !o.session.overseer.Serves(stack) {
			break
		}
		visited[stack] = true
		note, err := o.session.readNote(ctx, stack, heir.Type(), id)
		if note == nil {
			return false, err
		}
		// If the object is there again, it is that stack's note which is out of date.
		if held, err := o.session.holdsObject(ctx, stack, heir.Type(), id); held || err != nil {
			return false, err
		}
		heir = note.MovedTo
	}
	return false, nil //nolint:nilerr // a note that names no valid stack ends the trail
}

func (s *Session) holdsObject(ctx context.Context, stack records.Stack, resourceType tokens.Type, id string) (bool, error) {
	other, err := s.openAs(ctx, &header{name: stack})
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(other.holdings().objects[resourceType], func(state *records.State) bool {
		return releasedName(resourceType, string(state.ID)) == releasedName(resourceType, id)
	}), nil
}

// gaveAway reports whether `plunge release` has taken the stack's markers off an object.
func (o *openStack) gaveAway(ctx context.Context, resourceType tokens.Type, id string) (bool, error) {
	note, err := o.released(ctx, resourceType, id+unmarkedSuffix)
	return note != nil, err
}

// noteTakenOver releases, from other stacks, the objects of the staged records that have their markers.
func (o *openStack) noteTakenOver(ctx context.Context) error {
	var releases []release
	for _, key := range o.ledger.Keys(records.KindResource) {
		next, stored := o.ledger.Next(key), o.ledger.Stored(key)
		if next == nil || stored != nil {
			continue
		}
		for _, former := range next.Ownership.Formerly {
			for _, state := range next.States {
				if o.isForeign(former) && state.Manages() {
					releases = append(releases, release{marked: former, id: state.ID, heir: next.URN})
				}
			}
		}
	}
	return o.session.noteReleased(ctx, releases)
}
