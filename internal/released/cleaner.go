package released

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"golang.org/x/sync/errgroup"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// Cleaner removes a stack's notes once they no longer apply: when a record of the stack has that ID again, or when the object
// is gone and a create is about to use its ID. A note that stayed would keep a later run from binding the stack's own object.
//
// It lists the notes once, so a step on a resource that has none costs no request. A failure is only a warning. It is safe for concurrent use.
type Cleaner struct {
	stack  *stacks.Stack
	listed sync.Once
	// keys holds the key of each note that exists, and notes those of them that have been read.
	keys  parallel.Map[string, bool]
	notes parallel.Map[string, *records.Record]
}

// NewCleaner returns a cleaner for a stack's notes. It makes no request.
func NewCleaner(stack *stacks.Stack) *Cleaner { return &Cleaner{stack: stack} }

// Written tells the cleaner that a note for a state's object has just been written, perhaps since it listed them.
func (c *Cleaner) Written(state *records.State) {
	c.keys.Set(noteKey(c.stack.Name, state.Type, string(state.ID)), true)
}

// RemoveForClaimed removes the notes of objects whose records this run has claimed, so that no other run can be letting go of them.
func (c *Cleaner) RemoveForClaimed(ctx context.Context, states []*records.State) {
	c.removeFor(ctx, states, func(string, *records.State) bool { return true })
}

// RemoveForRecorded removes the chosen notes of all the objects that a stack's records hold.
func RemoveForRecorded(ctx context.Context, stack *stacks.Stack, isChosen func(note *records.Record) bool) {
	c := NewCleaner(stack)
	c.removeFor(ctx, slices.Concat(slices.Collect(maps.Values(stack.Index().Objects))...), func(key string, state *records.State) bool {
		if note := c.read(ctx, key); note == nil || !isChosen(note) {
			return false
		}
		// This command has not claimed the record, so another run may have let go of the object since it was read.
		record, _ := stack.ReadRecord(ctx, state.URN)
		return recorded.HoldsID(record, state.ID) && (record.Claim == nil || !record.Claim.Withdraws)
	})
}

// RemoveForGone comes just before a create that uses a name. It removes the note of each object that had that name and is
// gone. Otherwise, if the create were interrupted, its object would be taken for the one in the note.
func (c *Cleaner) RemoveForGone(ctx context.Context, resourceType tokens.Type, name string, isGone func(id string) bool) {
	c.list(ctx)
	// A key is the readable start of its note's name, a hyphen and a hash.
	typeKey := noteKey(c.stack.Name, resourceType, "")
	typePrefix := typeKey[:strings.LastIndex(typeKey, "-")]
	for key := range c.keys.Copy() {
		if !strings.HasPrefix(key, typePrefix) {
			continue
		}
		note := c.read(ctx, key)
		if note == nil {
			continue
		}
		id, ofThisType := strings.CutPrefix(strings.TrimSuffix(note.Name, unmarkedSuffix), noteName(resourceType, ""))
		if ofThisType && hasNameIn(strings.ToLower(id), strings.ToLower(name)) && isGone(id) {
			c.warnOf(c.remove(ctx, key))
		}
	}
}

func (c *Cleaner) list(ctx context.Context) {
	c.listed.Do(func() {
		entries, err := c.stack.Store.Backend.Records().List(ctx, claims.ReleasedPrefix(c.stack.Name))
		c.warnOf(err)
		for _, entry := range entries {
			c.keys.Set(entry.Key, true)
		}
	})
}

func (c *Cleaner) removeFor(ctx context.Context, states []*records.State, isOutdated func(key string, state *records.State) bool) {
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	for _, state := range states {
		if !recorded.HasObject(state) || !markers.InFamily(state.Type) {
			continue
		}
		c.list(ctx)
		id := string(state.ID)
		for _, key := range append(noteKeys(c.stack.Name, state.Type, id), noteKeys(c.stack.Name, state.Type, id+unmarkedSuffix)...) {
			if exists, _ := c.keys.Get(key); !exists {
				continue
			}
			group.Go(func() error {
				if !isOutdated(key, state) {
					return nil
				}
				return c.remove(ctx, key)
			})
		}
	}
	c.warnOf(group.Wait())
}

func (c *Cleaner) remove(ctx context.Context, key string) error {
	store := c.stack.Store.Backend.Records()
	note, err := store.Get(ctx, key)
	if err == nil {
		err = store.Delete(ctx, key, note.Version)
	}
	// After a conflict, another run has removed the note, or has written a new one.
	if err != nil && !errors.Is(err, stores.ErrNotFound) && !stores.LostRace(err) {
		return err
	}
	c.keys.Delete(key)
	return nil
}

// read returns a note as it was when first read, or nil if it cannot be read. A create that needs a damaged note reports it.
func (c *Cleaner) read(ctx context.Context, key string) *records.Record {
	note, known := c.notes.Get(key)
	if !known {
		note, _ = claims.ReadOne(ctx, c.stack.Store.Backend.Records(), c.stack.Name, key)
		c.notes.Set(key, note)
	}
	return note
}

func (c *Cleaner) warnOf(err error) {
	if err != nil {
		c.stack.Store.Report.Warn("the notes of the objects that stack %s has released could not be brought up to date: %v", c.stack.Name, err)
	}
}

// hasNameIn reports whether an ID is a name, or has it as a whole part, as an ARN, a URL or a path does.
func hasNameIn(id, name string) bool {
	separated := strings.NewReplacer(":", "/", "|", "/", ",", "/")
	return strings.Contains("/"+separated.Replace(id)+"/", "/"+strings.Trim(separated.Replace(name), "/")+"/")
}
