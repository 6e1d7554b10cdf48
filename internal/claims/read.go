package claims

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// maxRereads bounds how often [Ledger.load] reads records again while other runs keep changing them.
const maxRereads = 100

// Read reads a stack's records into a new ledger. It writes nothing and takes no lease. The keys in store are those of
// [records.Stack.Key], with no further prefix.
func Read(ctx context.Context, store stores.Store, stack records.Stack, options Options) (*Ledger, error) {
	l := newLedger(store, stack, options)
	return l, l.load(ctx)
}

// load reads the records, and then the leases. A listing is not atomic, so while another run writes, a reference may
// seem to dangle, or one object may show under two URNs. load reads such records again until they are whole or stop
// changing. Records that are really broken are no error here: [Ledger.Snapshot] reports them.
func (l *Ledger) load(ctx context.Context) error {
	clear(l.unseenOperations)
	clear(l.addedFormerNames)
	read, err := l.list(ctx, l.stack.Prefix(), nil)
	for attempt := 0; err == nil; attempt++ {
		l.setAllStored(read)
		if attempt == maxRereads {
			break
		}
		if _, broken := l.Snapshot(); broken == nil {
			var changed bool
			if changed, err = l.reread(ctx, read, l.halfRenamed(read)); !changed {
				break
			}
			continue
		}
		before := maps.Clone(read)
		same := func() bool {
			return maps.EqualFunc(before, read, func(a, b stored) bool { return a.version == b.version })
		}
		// Follow the dangling references first. New listings alone might never catch up with a busy writer.
		if err = l.followDangling(ctx, read); err == nil && same() {
			if read, err = l.list(ctx, l.stack.Prefix(), read); err == nil && same() {
				break
			}
		}
	}
	if err != nil {
		return err
	}
	// A run writes its lease before its claims. So a run that the records name, and that has no lease now, has ended.
	if err := l.surveyRuns(ctx, read); err != nil {
		return err
	}
	// Which pending operations are visible depends on which runs have ended, so work that out again.
	l.setAllStored(read)
	return nil
}

// setAllStored replaces the ledger's view of the store.
func (l *Ledger) setAllStored(read map[string]stored) {
	l.stored, l.newKeys, l.redirectCount = make(map[string]stored, len(read)), map[string]string{}, map[string]int{}
	l.targetCount, l.referrerCount = map[records.Reference]int{}, map[records.Reference]int{}
	keyChange := keyChangeIn(l.stack, read)
	for key, s := range read {
		l.setStored(key, keyChange.Apply(s.raw), s.version)
	}
}

// followDangling reads again the targets of the dangling references in read. If none of those has changed, it reads the
// referrers again.
func (l *Ledger) followDangling(ctx context.Context, read map[string]stored) error {
	targets, referrers := map[string]bool{}, map[string]bool{}
	for key, s := range read {
		for reference := range needs(s.raw) {
			if l.targetCount[reference] == 0 {
				referrers[key] = true
				for _, target := range l.candidateKeys(reference) {
					targets[target] = true
				}
			}
		}
	}
	for _, keys := range []map[string]bool{targets, referrers} {
		if changed, err := l.reread(ctx, read, keys); err != nil || changed {
			return err
		}
	}
	return nil
}

// reread brings some keys of read up to date, and reports whether any had changed.
func (l *Ledger) reread(ctx context.Context, read map[string]stored, keys map[string]bool) (changed bool, err error) {
	again, err := l.getAll(ctx, sorted(keys))
	for key := range keys {
		changed = changed || again[key].version != read[key].version
		delete(read, key)
	}
	maps.Copy(read, again)
	return changed, err
}

// halfRenamed returns the keys that may have been read in the middle of a rename: two records that have one object, or
// a redirect and its new record, if that has no state.
func (l *Ledger) halfRenamed(read map[string]stored) map[string]bool {
	found, keyOfObject := map[string]bool{}, map[string]string{}
	for key, s := range read {
		if s.raw.MovedTo != "" {
			if to := l.stack.Key(records.KindResource, string(s.raw.MovedTo)); len(statesOf(read[to].raw)) == 0 {
				found[key], found[to] = true, true
			}
		}
		for _, state := range s.raw.States {
			if !state.Manages() {
				continue
			}
			if other, seen := keyOfObject[objectOf(state)]; seen && other != key {
				found[key], found[other] = true, true
			}
			keyOfObject[objectOf(state)] = key
		}
	}
	return found
}

// list reads the records under a prefix. It takes from known those that are listed at the same version.
func (l *Ledger) list(ctx context.Context, prefix string, known map[string]stored) (map[string]stored, error) {
	entries, err := l.store.List(ctx, prefix)
	if err != nil {
		return nil, fmt.Errorf("list the records of stack %s: %w", l.stack, err)
	}
	if prefix == l.stack.Prefix() {
		l.options.Bundle.FillCache(ctx, entries, l.options.Cache.Open(entries))
	}
	unchanged := map[string]stored{}
	var changed []stores.Entry
	for _, entry := range entries {
		if entry.Version != "" && known[entry.Key].version == entry.Version {
			unchanged[entry.Key] = known[entry.Key]
		} else if !storeio.IsLitter(entry.Key) {
			changed = append(changed, entry)
		}
	}
	read, err := l.getListed(ctx, changed)
	maps.Copy(read, unchanged)
	return read, err
}

// getAll reads some keys from the store, never from the cache. It leaves out those that have no record.
func (l *Ledger) getAll(ctx context.Context, keys []string) (map[string]stored, error) {
	entries := make([]stores.Entry, len(keys))
	for i, key := range keys {
		entries[i].Key = key
	}
	return l.getListed(ctx, entries)
}

// getListed reads listed records in parallel. It takes an entry from the cache if that has the listed version.
func (l *Ledger) getListed(ctx context.Context, entries []stores.Entry) (map[string]stored, error) {
	found, errs := make([]stored, len(entries)), make([]error, len(entries))
	progress := l.newProgress("reading", len(entries))
	defer progress.end()
	parallel.Times(storeio.ParallelReads, len(entries), func(i int) {
		defer progress.step()
		if body := l.options.Cache.Get(entries[i]); body != nil {
			found[i].version = entries[i].Version
			found[i].raw, errs[i] = l.decode(entries[i].Key, body)
		} else {
			found[i], errs[i] = l.get(ctx, entries[i].Key)
		}
	})
	read := make(map[string]stored, len(entries))
	for i, entry := range entries {
		if found[i].raw != nil {
			read[entry.Key] = found[i]
		}
	}
	return read, storeio.FirstError(errs)
}

// get reads one record from the store. It returns the zero value if the key has none.
func (l *Ledger) get(ctx context.Context, key string) (stored, error) {
	object, err := l.store.Get(ctx, key)
	if errors.Is(err, stores.ErrNotFound) {
		return stored{}, nil
	}
	if err != nil {
		return stored{}, fmt.Errorf("read record %s: %w", key, err)
	}
	if known := l.stored[key]; known.version == object.Version {
		return known, nil
	}
	record, err := l.decode(key, object.Body)
	if err == nil && record.Kind != records.KindRun {
		l.options.Cache.Put(stores.Entry{Key: key, Version: object.Version}, object.Body)
	}
	return stored{raw: record, version: object.Version}, err
}

// ReadOne reads one of a stack's records, or returns nil if the key has none.
func ReadOne(ctx context.Context, store stores.Store, stack records.Stack, key string) (*records.Record, error) {
	read, err := (&Ledger{store: store, stack: stack}).get(ctx, key)
	return withoutAnnouncement(read.raw), err
}

// CountResources counts a stack's resource records, without reading them.
func CountResources(ctx context.Context, store stores.Store, stack records.Stack) (int, error) {
	entries, err := store.List(ctx, stack.Prefix()+"resources/")
	return len(slices.DeleteFunc(entries, func(entry stores.Entry) bool { return storeio.IsLitter(entry.Key) })), err
}

// HasStates reports whether any of a stack's records has a state, or is damaged and so may have one. It stops at the first.
func HasStates(ctx context.Context, store stores.Store, stack records.Stack) (bool, error) {
	entries, err := store.List(ctx, stack.Prefix()+"resources/")
	if err != nil {
		return false, err
	}
	for _, entry := range entries {
		if storeio.IsLitter(entry.Key) {
			continue
		}
		record, err := ReadOne(ctx, store, stack, entry.Key)
		if refusal.Is(err, refusal.DamagedRecord) || len(statesOf(record)) > 0 {
			return true, nil
		}
		if err != nil {
			return false, err
		}
	}
	return false, nil
}

// ReadRoot reads the root's state and the stack's outputs as they are now, with other runs' changes. It returns no
// state if the stack has no root.
func (l *Ledger) ReadRoot(ctx context.Context) ([]*records.State, error) {
	read, err := l.list(ctx, l.stack.Prefix()+"outputs/", l.stored)
	if err != nil {
		return nil, err
	}
	root, err := l.get(ctx, l.stack.Key(records.KindResource, string(l.stack.RootURN())))
	if err != nil || root.raw == nil {
		return nil, err
	}
	all := []*records.Record{root.raw}
	for _, output := range read {
		all = append(all, output.raw)
	}
	snapshot, _ := records.Assemble(l.stack, all)
	return snapshot.Resources, nil
}
