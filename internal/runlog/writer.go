package runlog

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// Options are what a [Writer] needs of its command.
type Options struct {
	// Retention is how long the entry is kept. Zero means [DefaultRetention].
	Retention time.Duration
	// Conceal masks the stack's secrets in a text.
	Conceal func(text string) string
	// Hide returns old with each value encrypted that next has as a secret. It returns old itself if there is none.
	Hide func(ctx context.Context, old, next *records.Record) (*records.Record, error)
}

// Writer writes the entry of one run. It is not safe for concurrent use.
type Writer struct {
	// Description may be changed until the run ends.
	Description Description

	log     Log
	options Options
	entry   Entry
	// version is that of the stored entry. It is empty until the entry has been stored under its number.
	version  stores.Version
	hasBegun bool
	// isStale is set while the stored entry has a value in the clear that has become a secret, and isStalled once a write has timed out.
	isStale, isStalled bool
	editions           int
	// parts are those that do not fit in the entry. unwritten has the ones that the store lacks, or has in an older form.
	parts, unwritten []*storedPart
	// saved has the records that the entry has been given, and overwritten those of them that the run may have written over.
	saved, overwritten map[version]bool
	// pairs has, by key, each record that the run has changed.
	pairs map[string]Pair
}

// version names one content of one record.
type version struct{ key, edition string }

func (l Log) versionOf(content *records.Record) version {
	return version{content.KeyIn(l.Stack), content.Edition}
}

// NewWriter returns the writer for a run. It writes nothing until it is told of a change.
func (l Log) NewWriter(description Description, options Options) *Writer {
	return &Writer{
		Description: description, log: l, options: options, entry: Entry{Format: format, ID: strings.ToLower(rand.Text()[:12])},
		saved: map[version]bool{}, overwritten: map[version]bool{}, pairs: map[string]Pair{},
	}
}

// View is a stack as a run sees it.
type View struct {
	// Editions is nil if the stack does not exist, or has only part of its state because it is being moved.
	Editions Editions
	Secrets  *apitype.SecretsProvidersV1
	// IsShared is set if another run is at work on the stack, or has changed it since this one read it.
	IsShared bool
}

func (v View) digest() string {
	if v.Editions == nil {
		return ""
	}
	return v.Editions.Digest()
}

// HasBegun reports whether [Writer.Begin] has been called.
func (w *Writer) HasBegun() bool { return w.hasBegun }

// Number is the run's number in the log. It is 0 until the entry is stored.
func (w *Writer) Number() int { return w.entry.Number }

// Begin notes how the run has found the stack. It writes nothing: [Writer.Save] does.
//
// likely are records that a run of this kind often changes without warning. If they are small, they are saved with the first
// write, so that they need none of their own.
func (w *Writer) Begin(found View, lease string, likely []*records.Record) {
	w.hasBegun, w.entry.Before, w.entry.Secrets, w.entry.Lease = true, found.digest(), found.Secrets, lease
	if sizeOfAll(likely) <= partSize/8 {
		for _, record := range likely {
			w.saved[w.log.versionOf(record)] = true
		}
		w.entry.Replaced = likely
	}
}

// NextEdition returns the edition for a content that the run is about to write.
func (w *Writer) NextEdition() string {
	w.editions++
	return fmt.Sprintf("%s.%d", w.entry.ID, w.editions)
}

// HasSaved reports whether a record with that content, which may be nil, can be written over with no call of [Writer.Save] first.
func (w *Writer) HasSaved(old *records.Record) bool {
	return w.hasBegun && (old == nil || writerOf(old.Edition) == w.entry.ID || w.saved[w.log.versionOf(old)])
}

// SaveAgain has a content saved once more before it is written over, since it has gained something without getting a new edition.
func (w *Writer) SaveAgain(content *records.Record) { w.saved[w.log.versionOf(content)] = false }

// IsBehind reports whether the store lacks something that the writer has been given, because a write has failed.
func (w *Writer) IsBehind() bool {
	return w.hasBegun && w.version == "" || w.isStale || len(w.unwritten) > 0
}

// Save stores the entry, if this is the first call, and the old content of each pair. The new side of a pair is the record that the
// run has in mind, if it has one. What cannot be stored now is tried again by the next call, and at the run's end.
func (w *Writer) Save(ctx context.Context, pairs []Pair) error {
	if err := w.add(ctx, pairs); err != nil {
		return err
	}
	return w.flush(ctx)
}

// SaveIfPrompt is [Writer.Save] for a run that goes on without its log. Once a save has timed out, it leaves the rest to [Writer.End].
func (w *Writer) SaveIfPrompt(ctx context.Context, pairs []Pair) error {
	const patience = 30 * time.Second
	if err := w.add(ctx, pairs); err != nil || w.isStalled {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := w.flush(ctx)
	w.isStalled = err != nil && ctx.Err() != nil
	return err
}

// add takes in the old side of each pair. In one that it has already, it hides what the new side makes a secret of.
func (w *Writer) add(ctx context.Context, pairs []Pair) error {
	var olds []*records.Record
	successors := map[version]*records.Record{}
	for _, pair := range pairs {
		if w.HasSaved(pair.Old) {
			if secrecy.WouldHide(pair.Old, pair.New) {
				successors[w.log.versionOf(pair.Old)] = pair.New
			}
			continue
		}
		old, err := w.options.Hide(ctx, pair.Old, pair.New)
		if err != nil {
			return err
		}
		w.saved[w.log.versionOf(old)], olds = true, append(olds, old)
	}
	if w.entry.Number == 0 && sizeOfAll(olds)+sizeOfAll(w.entry.Replaced) <= partSize {
		w.entry.Replaced, olds = append(w.entry.Replaced, olds...), nil
	}
	for _, group := range split(olds) {
		w.addPart(recordParts, &Part{Secrets: w.entry.Secrets, Replaced: group})
	}
	if len(successors) == 0 {
		return nil
	}
	return w.revise(func(old *records.Record) (*records.Record, error) {
		return w.options.Hide(ctx, old, successors[w.log.versionOf(old)])
	})
}

// revise passes each saved record through edit, which may return nil to drop it, and notes what has to be written again.
func (w *Writer) revise(edit func(*records.Record) (*records.Record, error)) error {
	for i, part := range append([]*storedPart{{Part: &w.entry.Part}}, w.parts...) {
		var kept []*records.Record
		for _, old := range part.Replaced {
			edited, err := edit(old)
			if err != nil {
				return err
			}
			if edited != nil {
				kept = append(kept, edited)
			}
		}
		if slices.Equal(kept, part.Replaced) {
			continue
		}
		if part.Replaced = kept; i == 0 {
			w.isStale = true
		} else if !slices.Contains(w.unwritten, part) {
			w.unwritten = append(w.unwritten, part)
		}
	}
	return nil
}

func (w *Writer) addPart(kind string, part *Part) {
	added := &storedPart{Part: part, key: fmt.Sprintf("%s%06d", kind, len(w.parts))}
	w.parts, w.unwritten = append(w.parts, added), append(w.unwritten, added)
}

// flush stores the entry if it has no number yet or is stale, and the parts that are unwritten.
func (w *Writer) flush(ctx context.Context) error {
	if w.version == "" {
		if err := w.takeNumber(ctx); err != nil {
			return err
		}
	} else if w.isStale {
		version, err := w.log.overwrite(ctx, w.log.keyOf(w.entry.Number), w.describe(), w.version)
		if err != nil {
			return err
		}
		w.version = version
	}
	w.isStale = false
	errs := make([]error, len(w.unwritten))
	parallel.Times(storeio.ParallelWrites, len(w.unwritten), func(i int) {
		part := w.unwritten[i]
		part.version, errs[i] = w.log.overwrite(ctx, w.log.partsPrefix(w.entry.Number)+part.key, part.Part, part.version)
	})
	var failed []*storedPart
	for i, err := range errs {
		if err != nil {
			failed = append(failed, w.unwritten[i])
		}
	}
	w.unwritten = failed
	return storeio.FirstError(errs)
}

// describe brings the entry up to date with the run's description.
func (w *Writer) describe() *Entry {
	w.entry.Description = w.Description
	w.entry.Message = w.options.Conceal(w.entry.Message)
	w.entry.Expires = time.Now().UTC().Add(cmp.Or(w.options.Retention, DefaultRetention))
	return &w.entry
}

// takeNumber stores the entry under the first number that no other run has taken.
func (w *Writer) takeNumber(ctx context.Context) error {
	body, err := json.Marshal(w.describe())
	if err != nil {
		return err
	}
	// After a failure the same number is tried again, since that write may have landed.
	if w.entry.Number == 0 {
		last, err := w.log.lastNumber(ctx)
		if err != nil {
			return err
		}
		w.entry.Number = last + 1
	}
	for ; ; w.entry.Number++ {
		key := w.log.keyOf(w.entry.Number)
		if w.version, err = w.log.Store.Create(ctx, key, body); !stores.LostRace(err) {
			return err
		}
		taken, err := w.log.Store.Get(ctx, key)
		if err != nil {
			return err
		}
		if w.log.decode(w.entry.Number, taken.Body).ID == w.entry.ID {
			w.version = taken.Version
			return nil
		}
	}
}

// NoteChange notes that a record's content has been written. Either side may be nil.
func (w *Writer) NoteChange(key string, change Pair) {
	w.NoteUnconfirmed(change.Old)
	if earlier, changed := w.pairs[key]; changed {
		change.Old = earlier.Old
	}
	w.pairs[key] = change
}

// NoteUnconfirmed notes that a write over old, which may be nil, has failed but may have landed.
func (w *Writer) NoteUnconfirmed(old *records.Record) {
	if old != nil {
		w.overwritten[w.log.versionOf(old)] = true
	}
}

// End stores the run's result and its changes. left is the stack as it is now. It does nothing unless the run has begun.
func (w *Writer) End(ctx context.Context, result Result, left View) error {
	if !w.hasBegun {
		return nil
	}
	if w.entry.Secrets == nil || len(w.saved) == 0 {
		w.entry.Secrets = cmp.Or(left.Secrets, w.entry.Secrets)
	}
	changes := changesIn(w.log.Stack, w.pairs)
	if err := w.tidy(ctx, changes); err != nil {
		return err
	}
	var editions Editions
	if left.IsShared {
		editions = left.Editions
	}
	fits := sizeOfAll(w.entry.Replaced)+changeSize*(len(changes)+len(editions)) <= 2*partSize
	if !fits {
		w.addChangeParts(changes, editions)
	}
	// The parts come first, so that an entry which has a result has them all. The entry itself is written just below.
	w.isStale = false
	if err := w.flush(ctx); err != nil {
		return err
	}
	if fits {
		w.entry.Changes, w.entry.Editions = changes, editions
	}
	w.entry.Result, w.entry.Ended, w.entry.After = result, time.Now().UTC(), left.digest()
	w.entry.Overlapped, w.entry.Counts, w.entry.HasMoreParts = left.IsShared, Count(changes), len(w.parts) > 0
	_, err := w.log.overwrite(ctx, w.log.keyOf(w.entry.Number), w.describe(), w.version)
	w.hasBegun = false
	return err
}

// tidy drops the records that were not replaced after all, and hides the values that have become secrets.
func (w *Writer) tidy(ctx context.Context, changes []Change) error {
	renamedTo := map[string]string{}
	for _, change := range changes {
		if change.FormerName != "" {
			renamedTo[w.log.Stack.Key(change.Kind, change.FormerName)] = w.log.Stack.Key(change.Kind, change.Name)
		}
	}
	return w.revise(func(old *records.Record) (*records.Record, error) {
		id := w.log.versionOf(old)
		if !w.overwritten[id] {
			return nil, nil
		}
		return w.options.Hide(ctx, old, w.pairs[cmp.Or(renamedTo[id.key], id.key)].New)
	})
}

func (w *Writer) addChangeParts(changes []Change, editions Editions) {
	for group := range slices.Chunk(changes, partSize/changeSize) {
		w.addPart(changeParts, &Part{Changes: group})
	}
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(editions)), partSize/changeSize) {
		some := Editions{}
		for _, key := range keys {
			some[key] = editions[key]
		}
		w.addPart(changeParts, &Part{Editions: some})
	}
}

// Note stores, with one write, the entry of a command that has changed something other than a record, such as a tag.
func (w *Writer) Note(ctx context.Context) error {
	w.entry.IsNote, w.entry.Result, w.entry.Ended = true, Succeeded, time.Now().UTC()
	return w.takeNumber(ctx)
}
