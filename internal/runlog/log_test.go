package runlog

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

var stack = records.Stack{Project: "shop", Name: "dev"}

func logWith(t *testing.T, entries int) (Log, *memstore.Store) {
	store := memstore.New()
	l := Log{Store: store, Stack: stack}
	for number := 1; number <= entries; number++ {
		_, err := l.overwrite(t.Context(), l.keyOf(number), Entry{Format: format, ID: fmt.Sprint("id", number), Result: Succeeded}, "")
		require.NoError(t, err)
	}
	return l, store
}

func writerFor(l Log) *Writer {
	return l.NewWriter(Description{Started: time.Now()}, Options{
		Conceal: func(text string) string { return text },
		Hide:    func(_ context.Context, old, _ *records.Record) (*records.Record, error) { return old, nil },
	})
}

func numbersIn(t *testing.T, l Log) (numbers []int) {
	for entry, err := range l.Newest(t.Context(), 64) {
		require.NoError(t, err)
		if !entry.isEmptied() {
			numbers = append(numbers, entry.Number)
		}
	}
	return numbers
}

func TestTheNewestEntryCostsTheSameInALogOfAnyLength(t *testing.T) {
	for _, entries := range []int{10, 99, 100, 101, 10_000} {
		l, _ := logWith(t, entries)
		var requests atomic.Int32
		l.Store = storeio.Wrap(l.Store, func(ctx context.Context, _ storeio.Request, send func(context.Context) error) error {
			requests.Add(1)
			return send(ctx)
		})
		for entry, err := range l.Newest(t.Context(), 1) {
			require.NoError(t, err)
			require.Equal(t, entries, entry.Number)
			break
		}
		require.EqualValues(t, 3, requests.Swap(0), "two listings and a read, with %d entries", entries)
		writer := writerFor(l)
		require.NoError(t, writer.Note(t.Context()))
		require.Equal(t, entries+1, writer.Number())
		require.EqualValues(t, 3, requests.Load(), "two listings and a write, with %d entries", entries)
	}
}

func TestRunsThatBeginTogetherGetANumberEach(t *testing.T) {
	l, _ := logWith(t, 90)
	var runs sync.WaitGroup
	for range 20 {
		runs.Go(func() { require.NoError(t, writerFor(l).Note(t.Context())) })
	}
	runs.Wait()
	numbers := numbersIn(t, l)
	require.Len(t, numbers, 110)
	require.Equal(t, 110, numbers[0])
}

func TestALostReplyDoesNotGiveARunTwoEntries(t *testing.T) {
	l, store := logWith(t, 1)
	store.AroundWrite = func(_ string, apply func() error) error {
		store.AroundWrite = nil
		require.NoError(t, apply())
		return context.DeadlineExceeded
	}
	writer := writerFor(l)
	writer.Begin(View{}, "lease", nil)
	require.Error(t, writer.Save(t.Context(), nil))
	require.True(t, writer.IsBehind())
	require.NoError(t, writer.End(t.Context(), Succeeded, View{}))
	require.Equal(t, []int{2, 1}, numbersIn(t, l))
}

func TestPruningKeepsTheRestAndTheNumbersWhereverItIsKilled(t *testing.T) {
	for _, c := range []struct{ entries, upTo, keysLeft int }{{5, 3, 2}, {5, 5, 1}, {103, 100, 4}, {103, 101, 3}, {103, 103, 2}, {203, 199, 4}} {
		goes := func(entry *Entry) bool { return entry.Number <= c.upTo }
		full, from := logWith(t, c.entries)
		want := slices.DeleteFunc(numbersIn(t, full), func(number int) bool { return number <= c.upTo })
		for _, killAfter := range []int{0, 1, c.upTo - 2, c.upTo - 1, c.upTo} {
			store := from.Clone()
			l := Log{Store: store, Stack: stack}
			var writes atomic.Int32
			store.AroundWrite = func(_ string, apply func() error) error {
				if int(writes.Add(1)) > killAfter {
					return context.Canceled
				}
				return apply()
			}
			_, _ = l.Prune(t.Context(), goes, false)
			store.AroundWrite = nil
			require.Subset(t, numbersIn(t, l), want, "%+v", c)
			_, err := l.Prune(t.Context(), goes, false)
			require.NoError(t, err)
			require.ElementsMatch(t, want, numbersIn(t, l), "%+v", c)
			left, err := store.List(t.Context(), "")
			require.NoError(t, err)
			require.Len(t, left, c.keysLeft, "%+v, killed after %d", c, killAfter)
			last, err := l.lastNumber(t.Context())
			require.NoError(t, err)
			require.Equal(t, c.entries, last, "%+v", c)
		}
	}
}

// small is a store that takes nothing over a megabyte, as Kubernetes does.
type small struct{ stores.Store }

func (s small) Create(ctx context.Context, key string, body []byte) (stores.Version, error) {
	if len(body) > 1<<20 {
		return "", stores.ErrTooLarge
	}
	return s.Store.Create(ctx, key, body)
}

func (s small) Update(ctx context.Context, key string, body []byte, seen stores.Version) (stores.Version, error) {
	if len(body) > 1<<20 {
		return "", stores.ErrTooLarge
	}
	return s.Store.Update(ctx, key, body, seen)
}

func TestALargeRunIsSplitIntoPartsThatAnyStoreTakes(t *testing.T) {
	l, store := logWith(t, 0)
	l.Store = small{store}
	const count = 4000
	was, pairs := State{}, []Pair{}
	for i := range count {
		record := &records.Record{Kind: records.KindOutput, Name: fmt.Sprint("o", i), Edition: fmt.Sprint("old.", i), Value: strings.Repeat("x", 500)}
		was[record.KeyIn(stack)], pairs = Kept{Record: record}, append(pairs, Pair{Old: record})
	}
	first := writerFor(l)
	first.Begin(View{}, "", nil)
	require.NoError(t, first.End(t.Context(), Succeeded, View{Editions: was.Editions(), IsShared: true}))
	second := writerFor(l)
	second.Begin(View{Editions: was.Editions()}, "", nil)
	require.NoError(t, second.Save(t.Context(), pairs))
	for _, pair := range pairs {
		second.NoteChange(pair.Old.KeyIn(stack), pair)
	}
	require.NoError(t, second.End(t.Context(), Succeeded, View{Editions: Editions{}}))

	timeline := l.Timeline(func() (Present, error) { return Present{}, nil })
	for _, point := range []protocol.Point{{Run: 1}, {Run: 2, Before: true}} {
		moment, err := timeline.At(t.Context(), point, time.Now())
		require.NoError(t, err)
		require.Equal(t, was, moment.State)
	}
	entry, err := l.Entry(t.Context(), 2)
	require.NoError(t, err)
	changes, err := timeline.Changes(t.Context(), entry)
	require.NoError(t, err)
	require.Len(t, changes, count)

	_, err = l.Prune(t.Context(), func(*Entry) bool { return true }, false)
	require.NoError(t, err)
	left, err := store.List(t.Context(), "")
	require.NoError(t, err)
	require.Len(t, left, 1)
}
