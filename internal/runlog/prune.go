package runlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/stores"
)

// This file deletes old entries. It goes oldest first and stops at the first that stays, since an earlier state needs every entry
// after it.
//
// The newest entry, and the first of a block that has others, are emptied and not deleted. They keep numbers from being given out
// twice, and blocks from being overlooked.

func (e *Entry) isEmptied() bool { return e.ID == "" && e.Result != Unreadable }

// PruneIfDue deletes the entries that have expired, once the oldest has been so for a tenth of its life. Most runs thus delete none.
func (l Log) PruneIfDue(ctx context.Context, now time.Time) error {
	for oldest, err := range l.entries(ctx, oldestFirst, 1, func(int) bool { return true }) {
		if err != nil {
			return err
		}
		if oldest.isEmptied() || oldest.Result == Unreadable {
			continue
		}
		if now.After(oldest.Expires.Add(oldest.Expires.Sub(oldest.Started) / 10)) {
			_, err = l.Prune(ctx, func(entry *Entry) bool { return entry.HasExpired(now) }, false)
		}
		return err
	}
	return nil
}

// choose returns the oldest entries for which goes is true, and those among and before them that have been emptied already.
// next is the number of the first entry that stays, or else of the newest.
func (l Log) choose(ctx context.Context, goes func(*Entry) bool) (going, emptied []int, next int, _ error) {
	// An entry that cannot be read has no time of its own, and goes with the next that does.
	var unreadable []int
	for entry, err := range l.entries(ctx, oldestFirst, 32, func(int) bool { return true }) {
		switch {
		case err != nil:
			return nil, nil, 0, err
		case entry.isEmptied():
			emptied = append(emptied, entry.Number)
		case entry.Result == Unreadable:
			unreadable = append(unreadable, entry.Number)
		case goes(entry):
			going, unreadable = append(append(going, unreadable...), entry.Number), nil
		default:
			return going, emptied, append(unreadable, entry.Number)[0], nil
		}
		next = entry.Number
	}
	return going, emptied, append(unreadable, next)[0], nil
}

// Prune removes the oldest entries, for as long as goes is true of them, and returns how many. With dryRun it only counts them.
func (l Log) Prune(ctx context.Context, goes func(*Entry) bool, dryRun bool) (int, error) {
	going, emptied, next, err := l.choose(ctx, goes)
	if err != nil || len(going) == 0 || dryRun {
		return len(going), err
	}
	isFirst := func(number int) bool { return number%blockSize == 0 }
	stays := func(number int) bool { return number == next || isFirst(number) && next < number+blockSize }
	all := slices.Concat(going, slices.DeleteFunc(emptied, stays))
	// The first entry of a block goes after the others.
	for _, firsts := range []bool{false, true} {
		numbers := slices.DeleteFunc(slices.Clone(all), func(number int) bool { return isFirst(number) != firsts })
		errs := make([]error, len(numbers))
		parallel.Times(storeio.ParallelWrites, len(numbers), func(i int) { errs[i] = l.remove(ctx, numbers[i], stays(numbers[i])) })
		if err := storeio.FirstError(errs); err != nil {
			return 0, fmt.Errorf("prune the log of stack %s: %w", l.Stack, err)
		}
	}
	return len(going), nil
}

// remove deletes an entry's parts, and then deletes or empties the entry.
func (l Log) remove(ctx context.Context, number int, onlyEmpty bool) error {
	parts, err := l.Store.List(ctx, l.partsPrefix(number))
	for _, part := range parts {
		if err == nil {
			err = l.delete(ctx, part.Key)
		}
	}
	switch {
	case err != nil:
		return err
	case onlyEmpty:
		_, err = l.overwrite(ctx, l.keyOf(number), Entry{Format: format}, "")
		return err
	}
	return l.delete(ctx, l.keyOf(number))
}

// delete removes a key, unless another run does so first.
func (l Log) delete(ctx context.Context, key string) error {
	object, err := l.Store.Get(ctx, key)
	if err == nil {
		err = l.Store.Delete(ctx, key, object.Version)
	}
	if errors.Is(err, stores.ErrNotFound) || stores.LostRace(err) {
		return nil
	}
	return err
}
