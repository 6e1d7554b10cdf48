// Package claims reads a stack's records, and writes changes to them conditionally, in an order that
// leaves a whole snapshot after each write.
package claims

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

const (
	// parallelism bounds the store requests that one ledger has in flight.
	parallelism = 32
	// rereads bounds how often a listing that does not assemble is taken again.
	rereads = 3
)

// stored is a record at the version that this ledger last read or wrote.
type stored struct {
	record  *records.Record
	version stores.Version
}

// Ledger is one run's view of a stack's records, and the changes that it has yet to write.
// It is not safe for concurrent use.
type Ledger struct {
	store   stores.Store
	stack   records.Stack
	decrypt records.Decrypt

	stored map[string]stored
	// holders and referrers count, for each reference, the stored records that provide and need it.
	holders, referrers map[records.Reference]int

	// staged maps a key to its next content, or to nil for its removal.
	staged map[string]*records.Record
	// moves maps the old key of each staged rename to the new one.
	moves map[string]string
	// lost holds the keys that another run has written since we read them.
	lost map[string]bool
	// unsure holds, for each key, the bodies of our writes that failed but may land yet.
	unsure map[string][][]byte
	writes int
}

// Read loads a stack's records. store is rooted where the keys begin.
func Read(ctx context.Context, store stores.Store, stack records.Stack, decrypt records.Decrypt) (*Ledger, error) {
	l := &Ledger{
		store: store, stack: stack, decrypt: decrypt,
		staged: map[string]*records.Record{}, moves: map[string]string{},
		lost: map[string]bool{}, unsure: map[string][][]byte{},
	}
	// A listing is not atomic, so a reference may dangle only because another run was writing.
	for range rereads {
		before := l.stored
		if err := l.load(ctx); err != nil {
			return nil, err
		}
		_, err := l.Snapshot()
		if err == nil || maps.EqualFunc(before, l.stored, func(a, b stored) bool { return a.version == b.version }) {
			break
		}
	}
	return l, nil
}

func (l *Ledger) load(ctx context.Context) error {
	entries, err := l.store.List(ctx, l.stack.Prefix())
	if err != nil {
		return fmt.Errorf("list the records of stack %s: %w", l.stack, err)
	}
	entries = slices.DeleteFunc(entries, func(entry stores.Entry) bool { return isLitter(entry.Key) })
	read := make([]stored, len(entries))
	errs := make([]error, len(entries))
	var group errgroup.Group
	group.SetLimit(parallelism)
	for i, entry := range entries {
		group.Go(func() error {
			read[i], errs[i] = l.get(ctx, entry.Key)
			return nil
		})
	}
	_ = group.Wait()
	if err := firstKind(errs); err != nil {
		return err
	}
	l.stored = make(map[string]stored, len(entries))
	l.holders, l.referrers = map[records.Reference]int{}, map[records.Reference]int{}
	for i, entry := range entries {
		l.remember(entry.Key, read[i])
	}
	return nil
}

// isLitter reports whether a file manager or an editor left the key. No record's key looks so.
func isLitter(key string) bool {
	name := path.Base(key)
	return strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~")
}

// firstKind returns the first error. If it is a refusal, it gains the items of the others of its name.
func firstKind(errs []error) error {
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	if len(errs) == 0 {
		return nil
	}
	first, ok := errors.AsType[*refusal.Error](errs[0])
	if !ok {
		return errs[0]
	}
	for _, err := range errs[1:] {
		if other, ok := errors.AsType[*refusal.Error](err); ok && other.Name == first.Name {
			first.Items = append(first.Items, other.Items...)
		}
	}
	return first
}

// get returns the zero value for a key that holds nothing.
func (l *Ledger) get(ctx context.Context, key string) (stored, error) {
	object, err := l.store.Get(ctx, key)
	if errors.Is(err, stores.ErrNotFound) {
		return stored{}, nil
	}
	if err != nil {
		return stored{}, fmt.Errorf("read record %s: %w", key, err)
	}
	record, err := records.Decode(l.stack, key, object.Body)
	return stored{record: record, version: object.Version}, err
}

func (l *Ledger) remember(key string, now stored) {
	l.count(l.stored[key].record, -1)
	l.count(now.record, +1)
	if now.record == nil {
		delete(l.stored, key)
	} else {
		l.stored[key] = now
	}
}

func (l *Ledger) count(record *records.Record, by int) {
	for reference := range provides(record) {
		l.holders[reference] += by
	}
	for reference := range l.needs(record) {
		l.referrers[reference] += by
	}
}

// Snapshot assembles the stored records. See [records.Assemble] for its error.
func (l *Ledger) Snapshot() (*records.Snapshot, error) {
	all := make([]*records.Record, 0, len(l.stored))
	for _, s := range l.stored {
		all = append(all, s.record)
	}
	return records.Assemble(l.stack, all)
}

// Stored returns the record that a key held when last read or written, or nil.
func (l *Ledger) Stored(key string) *records.Record { return l.stored[key].record }

// Next returns what a key will hold once the staged changes are written, or nil.
func (l *Ledger) Next(key string) *records.Record {
	if record, ok := l.staged[key]; ok {
		return record
	}
	return l.Stored(key)
}

// Keys lists the keys that hold, or will hold, a record of one of those kinds.
func (l *Ledger) Keys(kinds ...records.Kind) []string {
	var keys []string
	for key, record := range l.all() {
		if slices.Contains(kinds, record.Kind) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (l *Ledger) all() iter.Seq2[string, *records.Record] {
	return func(yield func(string, *records.Record) bool) {
		for key, s := range l.stored {
			if !yield(key, s.record) {
				return
			}
		}
		for key, record := range l.staged {
			if record != nil && l.Stored(key) == nil && !yield(key, record) {
				return
			}
		}
	}
}

// Writes counts the writes that this ledger has made.
func (l *Ledger) Writes() int { return l.writes }

// Stage sets what a key is to hold; nil removes it. A record that tells nothing new is not written.
func (l *Ledger) Stage(key string, record *records.Record) {
	if l.Unchanged(key, record) {
		delete(l.staged, key)
	} else {
		l.staged[key] = record
	}
}

// Unchanged reports whether the key surely holds all that record would tell.
func (l *Ledger) Unchanged(key string, record *records.Record) bool {
	return len(l.unsure[key]) == 0 && records.Same(l.Stored(key), record, l.decrypt)
}

// StageMove notes that the states at one key continue at another. Both keys' contents must be staged too.
func (l *Ledger) StageMove(from, to string) { l.moves[from] = to }

// ReadOne reads one of a stack's records, or returns nil if the key holds none.
func ReadOne(ctx context.Context, store stores.Store, stack records.Stack, key string) (*records.Record, error) {
	read, err := (&Ledger{store: store, stack: stack}).get(ctx, key)
	return read.record, err
}

// CountResources counts a stack's resource records, without reading them.
func CountResources(ctx context.Context, store stores.Store, stack records.Stack) (int, error) {
	entries, err := store.List(ctx, stack.Prefix()+"resources/")
	return len(slices.DeleteFunc(entries, func(entry stores.Entry) bool { return isLitter(entry.Key) })), err
}
