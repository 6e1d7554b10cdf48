package runlog

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"path"
	"slices"
	"strconv"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// This file lays a log out in the store, and reads it.
//
// A store's listing has no limit and no order but that of the keys. So entries are kept in blocks of a hundred, each a folder,
// and the first entry of each block lies apart, in the folder "firsts". A listing of that shows which blocks there are, and a
// listing of the last block then gives the newest entry. Nothing else has to be kept up to date.

const (
	// Prefix begins the key of everything in any stack's log.
	Prefix    = "log/"
	blockSize = 100
)

// Log is one stack's log. The stack need not exist.
type Log struct {
	Store stores.Store
	Stack records.Stack
}

func (l Log) prefix() string { return Prefix + l.Stack.String() + "/" }

func (l Log) blockPrefix(block int) string { return fmt.Sprintf("%s%06d/", l.prefix(), block) }

func (l Log) keyOf(number int) string {
	if number%blockSize == 0 {
		return fmt.Sprintf("%sfirsts/%08d", l.prefix(), number)
	}
	return fmt.Sprintf("%s%08d", l.blockPrefix(number/blockSize), number)
}

// The two kinds of part that do not fit in an entry. They are apart so that a run's changes can be read without its records.
const recordParts, changeParts = "records-", "changes-"

func (l Log) partsPrefix(number int) string { return fmt.Sprintf("%sparts/%08d/", l.prefix(), number) }

// numbersUnder lists the numbers of the entries in one folder, lowest first.
func (l Log) numbersUnder(ctx context.Context, prefix string) (numbers []int, _ error) {
	listed, err := l.Store.List(ctx, prefix)
	if err != nil {
		return nil, fmt.Errorf("list the log of stack %s: %w", l.Stack, err)
	}
	for _, entry := range listed {
		if number, err := strconv.Atoi(path.Base(entry.Key)); err == nil && number > 0 && l.keyOf(number) == entry.Key {
			numbers = append(numbers, number)
		}
	}
	return numbers, nil
}

// order is the order in which the log is gone through.
type order bool

const newestFirst, oldestFirst order = true, false

// blocks yields the numbers of each block's entries. It lists a block only when that is reached.
func (l Log) blocks(ctx context.Context, in order) iter.Seq2[[]int, error] {
	return func(yield func([]int, error) bool) {
		firsts, err := l.numbersUnder(ctx, l.prefix()+"firsts/")
		if err != nil {
			yield(nil, err)
			return
		}
		// Numbers begin at 1, so the lowest block has no first entry.
		firsts = slices.Insert(firsts, 0, 0)
		if in == newestFirst {
			slices.Reverse(firsts)
		}
		for _, first := range firsts {
			numbers, err := l.numbersUnder(ctx, l.blockPrefix(first/blockSize))
			if first > 0 {
				numbers = slices.Insert(numbers, 0, first)
			}
			if in == newestFirst {
				slices.Reverse(numbers)
			}
			if !yield(numbers, err) || err != nil {
				return
			}
		}
	}
}

// lastNumber returns the highest number that has been given out, or 0.
func (l Log) lastNumber(ctx context.Context) (int, error) {
	for numbers, err := range l.blocks(ctx, newestFirst) {
		if err != nil {
			return 0, err
		}
		if len(numbers) > 0 {
			return numbers[0], nil
		}
	}
	return 0, nil
}

// Newest yields the entries, newest first, including those that have expired. It reads atOnce of them at a time.
func (l Log) Newest(ctx context.Context, atOnce int) iter.Seq2[*Entry, error] {
	return l.entries(ctx, newestFirst, atOnce, func(int) bool { return true })
}

func (l Log) entries(ctx context.Context, in order, atOnce int, isWanted func(number int) bool) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		for numbers, err := range l.blocks(ctx, in) {
			if err != nil {
				yield(nil, err)
				return
			}
			for entry, err := range l.read(ctx, slices.DeleteFunc(numbers, func(n int) bool { return !isWanted(n) }), atOnce) {
				if !yield(entry, err) || err != nil {
					return
				}
			}
		}
	}
}

// read yields the entries with those numbers, in that order, without any that has been deleted.
func (l Log) read(ctx context.Context, numbers []int, atOnce int) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		for batch := range slices.Chunk(numbers, max(1, atOnce)) {
			read, errs := make([]*Entry, len(batch)), make([]error, len(batch))
			parallel.Times(storeio.ParallelReads, len(batch), func(i int) { read[i], errs[i] = l.Entry(ctx, batch[i]) })
			for i, entry := range read {
				if (entry != nil || errs[i] != nil) && !yield(entry, errs[i]) {
					return
				}
			}
		}
	}
}

// Entry reads one entry. It returns nil if there is none with that number.
func (l Log) Entry(ctx context.Context, number int) (*Entry, error) {
	object, err := l.Store.Get(ctx, l.keyOf(number))
	if errors.Is(err, stores.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read run %d in the log of stack %s: %w", number, l.Stack, err)
	}
	return l.decode(number, object.Body), nil
}

func (l Log) decode(number int, body []byte) *Entry {
	entry := &Entry{}
	if json.Unmarshal(body, entry) != nil || entry.Format != format || !l.isSound(&entry.Part) {
		entry = &Entry{Result: Unreadable}
	}
	entry.Number = number
	return entry
}

func (l Log) isSound(part *Part) bool {
	return !slices.ContainsFunc(part.Replaced, func(record *records.Record) bool { return record == nil || record.CheckContent(l.Stack) != nil })
}

// storedPart is a part that has a key of its own.
type storedPart struct {
	*Part
	key     string
	version stores.Version
}

// moreParts reads an entry's parts of one kind, besides the one that is in the entry. It leaves out any that is damaged, since a
// state that lacks something for that reason is refused anyway.
func (l Log) moreParts(ctx context.Context, entry *Entry, kind string) ([]storedPart, error) {
	if entry.HasEnded() && !entry.HasMoreParts {
		return nil, nil
	}
	listed, err := l.Store.List(ctx, l.partsPrefix(entry.Number)+kind)
	parts, errs := make([]storedPart, len(listed)), make([]error, len(listed))
	parallel.Times(storeio.ParallelWrites, len(listed), func(i int) {
		var object stores.Object
		part := &Part{}
		if object, errs[i] = l.Store.Get(ctx, listed[i].Key); errs[i] == nil && json.Unmarshal(object.Body, part) == nil && l.isSound(part) {
			parts[i] = storedPart{part, listed[i].Key, object.Version}
		}
	})
	if err := storeio.FirstError(append(errs, err)); err != nil {
		return nil, fmt.Errorf("read run %d in the log of stack %s: %w", entry.Number, l.Stack, err)
	}
	return slices.DeleteFunc(parts, func(part storedPart) bool { return part.Part == nil }), nil
}

// overwrite stores value as JSON at a key that no other run writes. seen is its last known version, or empty.
func (l Log) overwrite(ctx context.Context, key string, value any, seen stores.Version) (version stores.Version, _ error) {
	body, err := json.Marshal(value)
	if err != nil {
		return seen, err
	}
	for range 3 {
		if seen == "" {
			version, err = l.Store.Create(ctx, key, body)
		} else {
			version, err = l.Store.Update(ctx, key, body, seen)
		}
		if !stores.LostRace(err) {
			break
		}
		// An earlier write whose reply was lost has landed.
		now, err := l.Store.Get(ctx, key)
		if err != nil && !errors.Is(err, stores.ErrNotFound) {
			return "", err
		}
		seen = now.Version
	}
	return version, err
}

// Stacks lists the stacks that have a log in a store, whether or not they still exist. It lists every entry of each.
func Stacks(ctx context.Context, store stores.Store) (found []records.Stack, _ error) {
	listed, err := store.List(ctx, Prefix)
	for _, entry := range listed {
		if folders := strings.Split(entry.Key, "/"); len(folders) > 3 {
			found = append(found, records.Stack{Project: folders[1], Name: folders[2]})
		}
	}
	return slices.Compact(found), err
}
