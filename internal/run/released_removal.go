package run

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// This file removes the note of a released object once it no longer applies: when a record of the stack holds
// that ID again, or when the object is gone and a create is about to use its ID. A note that stayed would
// keep a later run from binding the stack's own object. A failure here is only a warning.

// releaseNotes lists a stack's notes, once, so that a step on a resource which has none costs no request.
// The zero value is ready to use.
type releaseNotes struct {
	listed sync.Once
	keys   syncMap[string, bool]
	notes  syncMap[string, *records.Record]
}

func (n *releaseNotes) load(ctx context.Context, o *openStack) {
	n.listed.Do(func() {
		entries, err := o.session.backend.Records().List(ctx, claims.ReleasedPrefix(o.name))
		o.warnOfNoteFailure(err)
		for _, entry := range entries {
			n.keys.set(entry.Key, true)
		}
	})
}

// removeFor removes those notes of the states' objects that outdated accepts.
func (n *releaseNotes) removeFor(ctx context.Context, o *openStack, states []*records.State, outdated func(key string, state *records.State) bool) {
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for _, state := range states {
		if !state.Manages() || state.PendingReplacement || !markers.InFamily(state.Type) {
			continue
		}
		n.load(ctx, o)
		id := string(state.ID)
		for _, key := range append(noteKeys(o.name, state.Type, id), noteKeys(o.name, state.Type, id+unmarkedSuffix)...) {
			if !n.keys.has(key) {
				continue
			}
			group.Go(func() error {
				if !outdated(key, state) {
					return nil
				}
				return n.remove(ctx, o, key)
			})
		}
	}
	o.warnOfNoteFailure(group.Wait())
}

func (n *releaseNotes) remove(ctx context.Context, o *openStack, key string) error {
	store := o.session.backend.Records()
	note, err := store.Get(ctx, key)
	if err == nil {
		err = store.Delete(ctx, key, note.Version)
	}
	// After a conflict, another run has removed the note, or has written a new one.
	if err != nil && !errors.Is(err, stores.ErrNotFound) && !errors.Is(err, stores.ErrConflict) && !errors.Is(err, stores.ErrOvertaken) {
		return err
	}
	n.keys.delete(key)
	return nil
}

func (o *openStack) warnOfNoteFailure(err error) {
	if err != nil {
		o.session.warn("the notes of the objects that stack %s has released could not be brought up to date: %v", o.name, err)
	}
}

// removeNotesOfAllHeld removes the chosen notes of all the objects that the records hold.
func (o *openStack) removeNotesOfAllHeld(ctx context.Context, chosen func(note *records.Record) bool) {
	var held []*records.State
	for _, states := range o.holdings().objects {
		held = append(held, states...)
	}
	var notes releaseNotes
	notes.removeFor(ctx, o, held, func(key string, state *records.State) bool {
		note := notes.read(ctx, o, key)
		if note == nil || !chosen(note) {
			return false
		}
		// This command has not claimed the record, so another run may have let go of the object since it was read.
		record, _ := claims.ReadOne(ctx, o.session.backend.Records(), o.name, o.resourceKey(state.URN))
		return holdsID(record, state.ID) && (record.Claim == nil || !record.Claim.Withdraws)
	})
}

// removeNotesOfHeld removes the notes of the objects that a stored batch has made, changed or is about to
// delete. This run has claimed their records, so no other run can be letting go of them.
func (u *Update) removeNotesOfHeld(ctx context.Context, entries []*journal.Entry) {
	var held []*records.State
	for _, entry := range entries {
		if journal.Check(entry) != nil {
			continue
		}
		if entry.Begins() && entry.Operation.Type == apitype.OperationTypeDeleting {
			if state := entry.Operation.Resource; u.table.object(keyOf(state)).notedRetained {
				// Vetting has just written this note.
				u.releaseNotes.keys.set(noteKey(u.name, state.Type, string(state.ID)), true)
			} else {
				held = append(held, state)
			}
		} else if operation, running := u.runningSteps[entry.OperationID]; running && entry.Kind == apitype.JournalEntryKindSuccess {
			if record := u.ledger.Stored(u.resourceKey(operation.Resource.URN)); record != nil && len(record.States) > 0 && !record.States[0].Delete {
				held = append(held, record.States[0])
			}
		}
	}
	u.releaseNotes.removeFor(ctx, u.openStack, held, func(string, *records.State) bool { return true })
}

// removeNotesOfGone comes just before a create. It removes the note of each object that had the name which
// the create uses, and is gone. Otherwise, if the create were interrupted, its object would pass for that one.
func (u *Update) removeNotesOfGone(ctx context.Context, p *Provider, urn resource.URN, inputs *structpb.Struct) {
	c := u.table.row(urn).checked
	if !c.marked {
		return
	}
	// An object that only the cloud names never gets an earlier one's ID.
	name := strings.ToLower(props.Text(inputs, c.described.Name.Path))
	if name == "" {
		return
	}
	u.releaseNotes.load(ctx, u.openStack)
	// A key is the readable start of its note's name, a hyphen and a hash.
	typeKey := noteKey(u.name, urn.Type(), "")
	typePrefix := typeKey[:strings.LastIndex(typeKey, "-")]
	for _, key := range u.releaseNotes.keys.keys() {
		if !strings.HasPrefix(key, typePrefix) {
			continue
		}
		note := u.releaseNotes.read(ctx, u.openStack, key)
		if note == nil {
			continue
		}
		id, ofThisType := strings.CutPrefix(strings.TrimSuffix(note.Name, unmarkedSuffix), releasedName(urn.Type(), ""))
		if !ofThisType || !hasNameIn(strings.ToLower(id), name) {
			continue
		}
		if live, err := p.newSearch(u, c, urn, inputs).read(ctx, id); err == nil && readResultOf(urn, live).gone {
			u.warnOfNoteFailure(u.releaseNotes.remove(ctx, u.openStack, key))
		}
	}
}

// read returns a note as it was when first read, or nil if it cannot be read.
func (n *releaseNotes) read(ctx context.Context, o *openStack, key string) *records.Record {
	note, known := n.notes.get(key)
	if !known {
		// A search that needs a damaged note reports it.
		note, _ = claims.ReadOne(ctx, o.session.backend.Records(), o.name, key)
		n.notes.set(key, note)
	}
	return note
}

// hasNameIn reports whether an ID is a name, or has it as a whole part, as an ARN, a URL or a path does.
func hasNameIn(id, name string) bool {
	separated := strings.NewReplacer(":", "/", "|", "/", ",", "/")
	return strings.Contains("/"+separated.Replace(id)+"/", "/"+strings.Trim(separated.Replace(name), "/")+"/")
}
