package stacks

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/readers"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// This file keeps the index of readers: for each stack, one entry for each other stack that has a StackReference to it. The index
// is made from the readers' records, and so can always be made again.

// entriesAtOnce is how many entries of the index are read or written together.
const entriesAtOnce = 16

// ListReaders returns the stacks that the index has as a stack's readers, in one request.
func (s *Store) ListReaders(ctx context.Context, name records.Stack) (found []records.Stack, _ error) {
	listed, err := s.Backend.Records().List(ctx, readers.Prefix(name))
	for _, item := range listed {
		if reader, ok := readers.ReaderAt(name, item.Key); ok {
			found = append(found, reader)
		}
	}
	return found, err
}

// Readers returns the entries of a stack's readers, and opens none of those. With an error it returns those that it could read.
func (s *Store) Readers(ctx context.Context, name records.Stack) ([]readers.Entry, error) {
	names, err := s.ListReaders(ctx, name)
	if err != nil {
		return nil, err
	}
	entries, errs := make([]readers.Entry, len(names)), make([]error, len(names))
	parallel.Times(entriesAtOnce, len(names), func(i int) {
		stored, err := s.Backend.Records().Get(ctx, readers.Key(name, names[i]))
		var entry readers.Entry
		if err == nil {
			entry, err = readers.Decode(name, names[i], stored.Body)
		}
		if err == nil {
			entries[i] = entry
		} else if !errors.Is(err, stores.ErrNotFound) {
			errs[i] = err
		}
	})
	return slices.DeleteFunc(entries, func(entry readers.Entry) bool { return entry.Stack != name }), errors.Join(errs...)
}

// IndexReader makes entries all that the index has for a reader. before lists the stacks for which it may have had an entry. It
// returns how many entries it has written or removed.
func (s *Store) IndexReader(ctx context.Context, reader records.Stack, before []records.Stack, entries map[records.Stack]readers.Entry) (int, error) {
	names := slices.Clone(before)
	for name := range entries {
		names = lists.AppendNew(names, name)
	}
	names = slices.DeleteFunc(names, func(name records.Stack) bool { return !s.mayRefer(name) })
	changed, errs := make([]bool, len(names)), make([]error, len(names))
	parallel.Times(entriesAtOnce, len(names), func(i int) {
		var body []byte
		if entry, ok := entries[names[i]]; ok {
			body = entry.Encode()
		}
		// Another run of the reader, or `plunge reindex`, may write the entry at the same moment.
		for range 3 {
			if changed[i], errs[i] = s.storeEntry(ctx, names[i], reader, body); !stores.LostRace(errs[i]) {
				break
			}
		}
	})
	return len(slices.DeleteFunc(changed, func(isChanged bool) bool { return !isChanged })), errors.Join(errs...)
}

// storeEntry writes one entry unless the index has it already, or removes it if body is nil.
func (s *Store) storeEntry(ctx context.Context, name, reader records.Stack, body []byte) (changed bool, _ error) {
	store, key := s.Backend.Records(), readers.Key(name, reader)
	stored, err := store.Get(ctx, key)
	isMissing := errors.Is(err, stores.ErrNotFound)
	switch {
	case err != nil && !isMissing:
	case isMissing && body == nil, body != nil && bytes.Equal(stored.Body, body):
		return false, nil
	case isMissing:
		var exists bool
		if exists, err = s.exists(ctx, name); !exists {
			return false, err
		}
		_, err = store.Create(ctx, key, body)
	case body == nil:
		err = store.Delete(ctx, key, stored.Version)
	default:
		_, err = store.Update(ctx, key, body, stored.Version)
	}
	return err == nil, err
}

// exists reports whether a stack that another refers to is in this store. Of one that is not served, only the checkpoint can be asked.
func (s *Store) exists(ctx context.Context, name records.Stack) (bool, error) {
	if !s.Serves(name) {
		checkpoint, err := s.Backend.Checkpoint(ctx, name)
		return checkpoint != nil, err
	}
	_, err := s.ReadHeader(ctx, name)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// noteReferences adds the stacks that the stored records refer to, to those for which the index may have an entry of this stack's.
func (s *Stack) noteReferences() {
	for _, record := range s.Ledger.ResourcesWithClaims() {
		for _, state := range record.States {
			if name, ok := readers.Referenced(s.Name, state); ok {
				s.referenced = lists.AppendNew(s.referenced, name)
			}
		}
	}
}

// UpdateIndex brings what the index says of this stack, as a reader, in line with its stored records. It makes no request for a
// stack that has had no StackReference since it was opened. A failure is only a warning.
func (s *Stack) UpdateIndex(ctx context.Context) { s.updateIndex(ctx, false) }

// updateIndex is [Stack.UpdateIndex]. If isShared, another run may have changed the records, so they are read again.
func (s *Stack) updateIndex(ctx context.Context, isShared bool) {
	if s.noteReferences(); len(s.referenced) == 0 {
		return
	}
	current := s
	if isShared {
		var err error
		if current, err = s.Store.OpenWithHeader(ctx, &Header{Name: s.Name}); err != nil {
			s.warnIfNotIndexed(ctx, err)
			return
		}
	}
	// Only an update is sure to have the key. Another command must not ask for a passphrase for the sake of the index.
	var decrypt records.Decrypt
	if s.Entry.Description.Update != nil {
		decrypt = s.Keys.Decrypter(ctx)
	}
	// The snapshot is whole even if a reference in it is missing.
	snapshot, _ := current.Ledger.Snapshot()
	_, err := s.Store.IndexReader(ctx, s.Name, s.referenced, readers.Of(s.Name, snapshot.Resources, decrypt))
	s.warnIfNotIndexed(ctx, err)
}

// leaveIndex removes the stack's entries as a reader. That has to come before its records are removed, since only those say which
// entries it has.
func (s *Stack) leaveIndex(ctx context.Context) {
	s.noteReferences()
	_, err := s.Store.IndexReader(ctx, s.Name, s.referenced, nil)
	s.warnIfNotIndexed(ctx, err)
	s.referenced = nil
}

func (s *Stack) warnIfNotIndexed(ctx context.Context, err error) {
	if err != nil {
		s.Store.Report.Notify(ctx, fmt.Sprintf("warning: the index of readers could not be told what stack %s uses, so the warnings of the stacks that it reads may be wrong: %v\n"+
			"To mend that, run: plunge reindex", s.Name, err))
	}
}
