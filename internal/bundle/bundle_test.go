package bundle

import (
	"context"
	"fmt"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/cache"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

const key = "bundles/shop/dev/bundle"

// machine is one command on a machine with a cache of its own.
type machine struct {
	*Bundle
	t *testing.T
}

func newMachine(t *testing.T, store stores.Store) machine {
	copies := cache.In(t.TempDir(), "bucket").Stack("shop/dev")
	copies.Open(nil)
	return machine{New(store, records.Stack{Project: "shop", Name: "dev"}, copies, slog.New(slog.DiscardHandler)), t}
}

// listing has count records, of which the first changed are at their second version.
func listing(count, changed int) (entries []stores.Entry) {
	for i := range count {
		entry := stores.Entry{Key: fmt.Sprint("stacks/shop/dev/resources/r", i), Version: "1"}
		if i < changed {
			entry.Version = "2"
		}
		entries = append(entries, entry)
	}
	return entries
}

func bodyOf(entry stores.Entry) []byte { return fmt.Append(nil, entry) }

func (m machine) write(entries []stores.Entry) machine {
	for _, entry := range entries {
		m.cache.Put(entry, bodyOf(entry))
		m.NoteChange(entry.Key)
	}
	return m
}

// listedAs is a store whose listing of the stack's records is made up.
type listedAs struct {
	stores.Store
	entries []stores.Entry
}

func (s listedAs) List(ctx context.Context, prefix string) ([]stores.Entry, error) {
	if prefix == key {
		return s.Store.List(ctx, prefix)
	}
	return s.entries, nil
}

// finish ends a command, at a time when the stack has those records.
func (m machine) finish(entries []stores.Entry) {
	m.store = listedAs{m.store, entries}
	m.Update(m.t.Context(), len(entries))
}

// read returns how many of the records the bundle has served, and reads the others as if from the store.
func (m machine) read(entries []stores.Entry) (served int) {
	m.FillCache(m.t.Context(), entries, m.cache.Open(entries))
	for _, entry := range entries {
		if body := m.cache.Get(entry); body != nil {
			require.Equal(m.t, bodyOf(entry), body)
			served++
		}
		m.cache.Put(entry, bodyOf(entry))
	}
	return served
}

func bundled(t *testing.T, count int) *memstore.Store {
	store := memstore.New()
	newMachine(t, store).write(listing(count, 0)).finish(listing(count, 0))
	return store
}

func TestABundleServesOnlyTheListedVersions(t *testing.T) {
	store := bundled(t, 300)
	require.Equal(t, 300, newMachine(t, store).read(listing(300, 0)))
	require.Equal(t, 260, newMachine(t, store).read(listing(320, 40)))
}

func TestASmallStackHasNoBundle(t *testing.T) {
	require.Zero(t, bundled(t, 199).Writes())

	store := bundled(t, 300)
	shrinking := newMachine(t, store).write(listing(150, 150))
	shrinking.finish(listing(150, 150))
	_, err := store.Get(t.Context(), key)
	require.ErrorIs(t, err, stores.ErrNotFound)
}

func TestABundleIsWrittenAgainOnlyWhenEnoughHasChanged(t *testing.T) {
	for _, c := range []struct{ count, changed, writes int }{{300, 99, 0}, {300, 100, 1}, {2400, 119, 0}, {2400, 120, 1}} {
		store := bundled(t, c.count)
		// Other runs have made all of the changes but the last.
		m := newMachine(t, store)
		m.read(listing(c.count, c.changed-1))
		now := listing(c.count, c.changed)
		m.write(now[c.changed-1 : c.changed]).finish(now)
		require.Equal(t, 1+c.writes, store.Writes(), "%+v", c)
		require.Equal(t, c.count-c.changed*(1-c.writes), newMachine(t, store).read(now), "%+v", c)
	}
}

func TestADiscardedBundleComesBackWithoutTheRecordsThatAnyRunHasReplaced(t *testing.T) {
	store := bundled(t, 300)
	m := newMachine(t, store)
	m.read(listing(300, 0))
	require.NoError(t, m.Discard(t.Context()))
	require.Zero(t, newMachine(t, store).read(listing(300, 0)))
	// This command replaces the first record, and another run the second.
	m.write(listing(1, 1)).finish(listing(300, 2))
	require.Equal(t, 298, newMachine(t, store).read(listing(300, 0)))
	require.Equal(t, 299, newMachine(t, store).read(listing(300, 2)))
}

func TestAMachineWithNoCacheLeavesTheBundleAlone(t *testing.T) {
	store := bundled(t, 300)
	m := newMachine(t, store)
	m.cache = cache.Stack{}
	m.write(listing(150, 150)).finish(listing(300, 150))
	require.Equal(t, 150, newMachine(t, store).read(listing(300, 150)))
}

func TestADamagedBundleServesNothingWrongAndIsReplaced(t *testing.T) {
	store, all := bundled(t, 200), listing(200, 0)
	sound, err := store.Get(t.Context(), key)
	require.NoError(t, err)
	for at := 0; at < len(sound.Body); at += len(sound.Body) / 12 {
		flipped := append([]byte{}, sound.Body...)
		flipped[at] ^= 0x10
		for _, damaged := range [][]byte{flipped, sound.Body[:at]} {
			store := store.Clone()
			_, err := store.Update(t.Context(), key, damaged, sound.Version)
			require.NoError(t, err)
			m := newMachine(t, store)
			m.read(all)
			m.finish(all)
			copies, err := m.Bundle.read(t.Context())
			require.NoError(t, err)
			require.Len(t, copies, 200)
		}
	}
}

func TestDiscardLeavesNothing(t *testing.T) {
	store := bundled(t, 300)
	for range 2 {
		require.NoError(t, newMachine(t, store).Discard(t.Context()))
	}
	left, err := store.List(t.Context(), "")
	require.NoError(t, err)
	require.Empty(t, left)
}
