package released

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"golang.org/x/sync/errgroup"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// Cleaner removes a stack's notes once they no longer apply: when a record of the stack has that ID again, or when the
// object is gone and a create is about to use its name. A note that stayed would keep a later run from binding the
// stack's own object.
//
// It lists the notes once, on first use. After that, an object with no note costs no request, and a new note is seen only
// if [Cleaner.Remember] is told of it. A failure is only a warning, unless a method returns it. It is safe for concurrent use.
type Cleaner struct {
	stack  *stacks.Stack
	listed sync.Once
	// keys is the set of the store keys at which a note is known to be.
	keys parallel.Map[string, bool]
	// notes has, by key, the notes that have been read. One that could not be decoded is nil.
	notes parallel.Map[string, *records.Record]
	// heirs has the records of the stacks that [Cleaner.HeirOf] has read.
	heirs parallel.Map[records.Stack, recorded.Index]
}

// NewCleaner returns a cleaner for a stack's notes. It makes no request.
func NewCleaner(stack *stacks.Stack) *Cleaner { return &Cleaner{stack: stack} }

// Remember tells the cleaner that [Write] has stored a note for a state's object, which its listing may have missed. It
// writes nothing itself, and does not cover a note that is [Object.Unmarked].
func (c *Cleaner) Remember(state *records.State) {
	c.keys.Set(noteKey(c.stack.Name, state.Type, string(state.ID)), true)
}

// RemoveForClaimed removes the notes of the states' objects, with no further check. The caller must have claimed their
// records. A claim keeps other runs from changing a record, so none of them can be letting go of these objects.
func (c *Cleaner) RemoveForClaimed(ctx context.Context, states []*records.State) {
	c.removeFor(ctx, states, func(string, *records.State) bool { return true })
}

// RemoveForRecorded removes the notes of the objects that a stack's records hold, but only those for which isChosen
// returns true. isChosen may be called from several goroutines at once.
//
// It is for a command that stores a whole state, such as `stack import`, and has not claimed each record. So it keeps a
// note if another run has dropped the record, or has claimed it in order to drop it.
func RemoveForRecorded(ctx context.Context, stack *stacks.Stack, isChosen func(note *records.Record) bool) {
	c := NewCleaner(stack)
	c.removeFor(ctx, slices.Concat(slices.Collect(maps.Values(stack.Index().Objects))...), func(key string, state *records.State) bool {
		if note, _ := c.read(ctx, key); note == nil || !isChosen(note) {
			return false
		}
		// The record is read again, since another run may have let go of the object after the stack was opened. A claim that
		// withdraws is that of a run which is about to delete, replace or rename the resource. If the read fails, the note stays.
		record, _ := stack.ReadRecord(ctx, state.URN)
		return recorded.HoldsID(record, state.ID) && (record.Claim == nil || !record.Claim.Withdraws)
	})
}

// RemoveForGone removes the note of each object of a type that had a physical name and no longer exists. Call it just
// before a create that uses that name. The new object may get the old one's ID, and if the create were then interrupted,
// the note would keep the next run from binding it.
//
// A note has only an ID, so isGone is asked about each ID that has the name in it, in any letter case. It must return
// true only if the object is known to be gone. After an error such a note may still be there, and the create must not go ahead.
func (c *Cleaner) RemoveForGone(ctx context.Context, resourceType tokens.Type, name string, isGone func(id string) bool) error {
	c.list(ctx)
	// A key ends with a short form of its note's name, a hyphen and a hash, and the name begins with the type. So this
	// prefix rules out most notes of other types without reading them. The note's full name rules out the rest.
	typeKey := noteKey(c.stack.Name, resourceType, "")
	typePrefix := typeKey[:strings.LastIndex(typeKey, "-")]
	for key := range c.keys.Copy() {
		if !strings.HasPrefix(key, typePrefix) {
			continue
		}
		note, err := c.read(ctx, key)
		if err != nil {
			return fmt.Errorf("read the note %s, which may be of an earlier object with the same name: %w; nothing was created, so run the command again", key, err)
		} else if note == nil {
			continue
		}
		id, ofThisType := strings.CutPrefix(strings.TrimSuffix(note.Name, unmarkedSuffix), noteName(resourceType, ""))
		if ofThisType && hasNameIn(strings.ToLower(id), strings.ToLower(name)) && isGone(id) {
			if err := c.remove(ctx, key); err != nil {
				return fmt.Errorf("remove the note %s of an earlier object with the same name: %w; nothing was created, so run the command again", key, err)
			}
		}
	}
	return nil
}

// list fills in c.keys on its first call. It does not try again after a failure.
func (c *Cleaner) list(ctx context.Context) {
	c.listed.Do(func() {
		entries, err := c.stack.Store.Backend.Records().List(ctx, claims.ReleasedPrefix(c.stack.Name))
		c.warnOf(err)
		for _, entry := range entries {
			c.keys.Set(entry.Key, true)
		}
	})
}

// removeFor removes each note of the states' objects that isOutdated agrees to, including those of `plunge release` and
// those at the keys of plunge's first version.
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

// remove deletes whichever note is at a key now. It reads the note first because the store deletes only a given version.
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

// read returns a note as it was when first read, or nil if it is gone or cannot be decoded. That is no error here, since [Find]
// reports a damaged note to any create that depends on it.
func (c *Cleaner) read(ctx context.Context, key string) (*records.Record, error) {
	if note, known := c.notes.Get(key); known {
		return note, nil
	}
	note, err := claims.ReadOne(ctx, c.stack.Store.Backend.Records(), c.stack.Name, key)
	if _, isUndecodable := errors.AsType[*refusal.Error](err); err != nil && !isUndecodable {
		return nil, err
	}
	c.notes.Set(key, note)
	return note, nil
}

func (c *Cleaner) warnOf(err error) {
	if err != nil {
		c.stack.Store.Report.Warn("the notes of the objects that stack %s has released could not be brought up to date. No record or object is affected, and a later update tries again. The cause: %v", c.stack.Name, err)
	}
}

// hasNameIn reports whether an ID is the name, or has it between separators, as an ARN, a URL or a path does. The name
// "jobs" is in "arn:aws:sqs:us-east-1:1:jobs", but not in "old-jobs".
func hasNameIn(id, name string) bool {
	separated := strings.NewReplacer(":", "/", "|", "/", ",", "/")
	return strings.Contains("/"+separated.Replace(id)+"/", "/"+strings.Trim(separated.Replace(name), "/")+"/")
}
