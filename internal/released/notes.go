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

// Notes is one command's view of a stack's notes. It removes those that no longer apply: when a record of the stack has that ID again, or when the
// object is gone and a create is about to use its name. A note that stayed would keep a later run from binding the
// stack's own object.
//
// It lists the notes once, on first use. After that, an object with no note costs no request, and a new note is seen only
// if [Notes.Remember] is told of it. A failure is only a warning, unless a method returns it. It is safe for concurrent use.
type Notes struct {
	stack *stacks.Stack
	// listing is held while the notes are listed, and guards isListed.
	listing  sync.Mutex
	isListed bool
	// keys is the set of the store keys at which a note is known to be.
	keys parallel.Map[string, bool]
	// contents has, by key, the notes that have been read. One that could not be decoded is nil.
	contents parallel.Map[string, *records.Record]
	// others has the records of the stacks that objects have moved to, as they were when first asked for.
	others parallel.Map[records.Stack, recorded.Index]
}

// NotesOf returns a view of a stack's notes. It makes no request.
func NotesOf(stack *stacks.Stack) *Notes { return &Notes{stack: stack} }

// Remember is for when [Write] has stored a note for a state's object, which its listing may have missed. It
// writes nothing itself, and does not cover a note that is [Object.Unmarked].
func (n *Notes) Remember(state *records.State) {
	n.keys.Set(noteKey(n.stack.Name, state.Type, string(state.ID)), true)
}

// RemoveForClaimed removes the notes of the states' objects, with no further check. The caller must have claimed their
// records. A claim keeps other runs from changing a record, so none of them can be letting go of these objects.
func (n *Notes) RemoveForClaimed(ctx context.Context, states []*records.State) {
	n.removeFor(ctx, states, func(string, *records.State) bool { return true })
}

// RemoveForRecorded removes the notes of the objects that a stack's records hold, but only those for which isChosen
// returns true. isChosen may be called from several goroutines at once.
//
// It is for a command that stores a whole state, such as `stack import`, and has not claimed each record. So it keeps a
// note if another run has dropped the record, or has claimed it in order to drop it. It keeps the note of a move too, unless the command has a lease.
func RemoveForRecorded(ctx context.Context, stack *stacks.Stack, isChosen func(note *records.Record) bool) {
	n := NotesOf(stack)
	n.removeFor(ctx, slices.Concat(slices.Collect(maps.Values(stack.Index().Objects))...), func(key string, state *records.State) bool {
		note, _ := n.read(ctx, key)
		if note == nil || !isChosen(note) {
			return false
		}
		// A move writes its notes while the records are still here. Only a command that has a lease knows that none is under way.
		if note.MovedTo != "" && stack.Ledger.Confirm(ctx) != nil {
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
func (n *Notes) RemoveForGone(ctx context.Context, resourceType tokens.Type, name string, isGone func(id string) bool) error {
	if err := n.list(ctx); err != nil {
		return fmt.Errorf("%w; nothing was created, so run the command again", err)
	}
	// A key ends with a short form of its note's name, a hyphen and a hash, and the name begins with the type. So this
	// prefix rules out most notes of other types without reading them. The note's full name rules out the rest.
	typeKey := noteKey(n.stack.Name, resourceType, "")
	typePrefix := typeKey[:strings.LastIndex(typeKey, "-")]
	for key := range n.keys.Copy() {
		if !strings.HasPrefix(key, typePrefix) {
			continue
		}
		note, err := n.read(ctx, key)
		if err != nil {
			return fmt.Errorf("read the note %s, which may be of an earlier object with the same name: %w; nothing was created, so run the command again", key, err)
		} else if note == nil {
			continue
		}
		id, ofThisType := strings.CutPrefix(strings.TrimSuffix(note.Name, unmarkedSuffix), noteName(resourceType, ""))
		if ofThisType && hasNameIn(strings.ToLower(id), strings.ToLower(name)) && isGone(id) {
			if err := n.remove(ctx, key); err != nil {
				return fmt.Errorf("remove the note %s of an earlier object with the same name: %w; nothing was created, so run the command again", key, err)
			}
		}
	}
	return nil
}

// list fills in n.keys. It makes no request once it has succeeded.
func (n *Notes) list(ctx context.Context) error {
	n.listing.Lock()
	defer n.listing.Unlock()
	if n.isListed {
		return nil
	}
	entries, err := n.stack.Store.Backend.Records().List(ctx, claims.ReleasedPrefix(n.stack.Name))
	if err != nil {
		return fmt.Errorf("list the objects that stack %s has let go of: %w", n.stack.Name, err)
	}
	for _, entry := range entries {
		n.keys.Set(entry.Key, true)
	}
	n.isListed = true
	return nil
}

// listedKeys returns the keys at which the listing has a note of an object.
func (n *Notes) listedKeys(resourceType tokens.Type, id string) []string {
	return slices.DeleteFunc(noteKeys(n.stack.Name, resourceType, id), func(key string) bool {
		exists, _ := n.keys.Get(key)
		return !exists
	})
}

// removeFor removes each note of the states' objects that isOutdated agrees to, including those of `plunge release` and
// those at the keys of plunge's first version.
func (n *Notes) removeFor(ctx context.Context, states []*records.State, isOutdated func(key string, state *records.State) bool) {
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	for _, state := range states {
		if !recorded.HasObject(state) || !markers.InFamily(state.Type) {
			continue
		}
		if err := n.list(ctx); err != nil {
			n.warnOf(err)
			break
		}
		id := string(state.ID)
		for _, key := range append(n.listedKeys(state.Type, id), n.listedKeys(state.Type, id+unmarkedSuffix)...) {
			group.Go(func() error {
				if !isOutdated(key, state) {
					return nil
				}
				return n.remove(ctx, key)
			})
		}
	}
	n.warnOf(group.Wait())
}

// remove deletes whichever note is at a key now. It reads the note first because the store deletes only a given version.
func (n *Notes) remove(ctx context.Context, key string) error {
	store := n.stack.Store.Backend.Records()
	note, err := store.Get(ctx, key)
	if err == nil {
		err = store.Delete(ctx, key, note.Version)
	}
	// After a conflict, another run has removed the note, or has written a new one.
	if err != nil && !errors.Is(err, stores.ErrNotFound) && !stores.LostRace(err) {
		return err
	}
	n.keys.Delete(key)
	return nil
}

// read returns a note as it was when first read, or nil if it is gone or cannot be decoded. That is no error here, since [Find]
// reports a damaged note to any create that depends on it.
func (n *Notes) read(ctx context.Context, key string) (*records.Record, error) {
	if note, known := n.contents.Get(key); known {
		return note, nil
	}
	note, err := claims.ReadOne(ctx, n.stack.Store.Backend.Records(), n.stack.Name, key)
	if _, isUndecodable := errors.AsType[*refusal.Error](err); err != nil && !isUndecodable {
		return nil, err
	}
	n.contents.Set(key, note)
	return note, nil
}

func (n *Notes) warnOf(err error) {
	if err != nil {
		n.stack.Store.Report.Warn("the notes of the objects that stack %s has released could not be brought up to date. No record or object is affected, and a later update tries again. The cause: %v", n.stack.Name, err)
	}
}

// hasNameIn reports whether an ID is the name, or has it between separators, as an ARN, a URL or a path does. The name
// "jobs" is in "arn:aws:sqs:us-east-1:1:jobs", but not in "old-jobs".
func hasNameIn(id, name string) bool {
	separated := strings.NewReplacer(":", "/", "|", "/", ",", "/")
	return strings.Contains("/"+separated.Replace(id)+"/", "/"+strings.Trim(separated.Replace(name), "/")+"/")
}
