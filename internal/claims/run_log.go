package claims

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/runlog"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// This file keeps the stack's log of runs in step with the writes. Package runlog says what the log is.

// withEdition returns a copy of raw, which a write is to store, with its edition. That is a new one if the write changes the
// record's content, which is then returned too.
func (l *Ledger) withEdition(w write, raw *records.Record) (_ *records.Record, change *runlog.Pair) {
	if l.options.RunLog == nil {
		return raw, nil
	}
	old, next := l.Stored(w.key).Content(), raw.Content()
	isSame := !w.final || old == nil && next == nil ||
		old != nil && next != nil && old.Revision == next.Revision && records.Same(old, next, l.options.Decrypt)
	if raw != nil {
		raw = new(*raw)
		switch {
		case next == nil:
			raw.Edition = ""
		case isSame && old != nil:
			raw.Edition = old.Edition
		default:
			raw.Edition = l.options.RunLog.NextEdition()
		}
	}
	if isSame {
		return raw, nil
	}
	return raw, &runlog.Pair{Old: old, New: raw.Content()}
}

// saveInRunLog starts to save the records that a wave is about to claim or replace. A claim is written at the same time, and not
// after it. A write that replaces a record must call await first, and stop must be called after the wave.
//
// If the log cannot be written, only a run that has the stack to itself is stopped. An update goes on, since what it writes may be
// the only record of an object.
func (c *commit) saveInRunLog(ctx context.Context, wave []write) (await func(key string) error, stop func()) {
	writer, isRequired := c.options.RunLog, c.lease.Exclusive()
	unsaved := map[string]bool{}
	for _, w := range wave {
		old := c.contentToReplace(w.key)
		if writer != nil && (!writer.HasSaved(old) || isRequired && writer.IsBehind() || w.final && secrecy.WouldHide(old, c.staged[w.key])) {
			unsaved[w.key] = true
		}
	}
	if len(unsaved) == 0 {
		return func(string) error { return nil }, func() {}
	}
	if !writer.HasBegun() {
		writer.Begin(c.viewOf(c.stored), c.lease.ID(), c.likelyToChange())
	}
	// The changes of later waves are saved too, with the same write.
	var pairs []runlog.Pair
	for _, key := range slices.Concat(sorted(unsaved), sorted(c.staged), sorted(c.removals)) {
		pairs = append(pairs, runlog.Pair{Old: c.contentToReplace(key), New: c.staged[key]})
	}
	var saveErr error
	saved := make(chan struct{})
	go func() {
		defer close(saved)
		if isRequired {
			saveErr = writer.Save(ctx, pairs)
		} else {
			saveErr = writer.SaveIfPrompt(ctx, pairs)
		}
	}()
	await = func(key string) error {
		if !unsaved[key] {
			return nil
		}
		if <-saved; saveErr != nil && isRequired {
			//nolint:errorlint // the store's error is about another key, and must not be taken for this record's
			return fmt.Errorf("the log of stack %s cannot be written, so this change could not be undone: %v", c.stack, saveErr)
		}
		return nil
	}
	return await, func() {
		if <-saved; saveErr != nil {
			c.logProblem("could not write the stack's log", saveErr)
		}
	}
}

// saveAgainInRunLog is for a record to which another run has added a former URN. An import or a restore looks for those in the log.
func (l *Ledger) saveAgainInRunLog(record *records.Record) {
	if content := record.Content(); content != nil && l.options.RunLog != nil {
		l.options.RunLog.SaveAgain(content)
	}
}

// contentToReplace returns a key's stored content, or nil if it has none or is only to be written again as it is.
func (l *Ledger) contentToReplace(key string) *records.Record {
	if stored := l.Stored(key); stored != l.staged[key] {
		return stored.Content()
	}
	return nil
}

// likelyToChange returns the stack's outputs and its root in an update, which changes those with no claim beforehand.
func (l *Ledger) likelyToChange() (likely []*records.Record) {
	for _, key := range append(l.Keys(records.KindOutput), l.stack.Key(records.KindResource, string(l.stack.RootURN()))) {
		if content := l.Stored(key).Content(); content != nil && l.fromUpdate {
			likely = append(likely, content)
		}
	}
	return likely
}

// noteInRunLog tells the log of a write that has ended with err. change is nil if the write left the record's content as it was.
func (l *Ledger) noteInRunLog(key string, change *runlog.Pair, err error) {
	switch {
	case change == nil, errors.Is(err, stores.ErrConflict), errors.Is(err, stores.ErrTooLarge):
	case err == nil:
		l.options.RunLog.NoteChange(key, *change)
	default:
		l.options.RunLog.NoteUnconfirmed(change.Old)
	}
}

func (l *Ledger) stateOf(read map[string]stored) (runlog.State, runlog.View) {
	state, view := runlog.State{}, runlog.View{}
	if secrets := read[l.stack.Key(records.KindSecrets, "")].raw; secrets != nil {
		view.Secrets = secrets.Secrets
	}
	for key, s := range read {
		if content := s.raw.Content(); content != nil {
			state[key] = runlog.Kept{Record: content, Secrets: view.Secrets}
		}
	}
	if len(read) > 0 && withoutAnnouncement(read[l.stack.Key(records.KindHandover, "")].raw) == nil {
		view.Editions = state.Editions()
	}
	return state, view
}

func (l *Ledger) viewOf(read map[string]stored) runlog.View {
	_, view := l.stateOf(read)
	return view
}

// State returns the content of each record, as it was last read or written.
func (l *Ledger) State() runlog.State {
	state, _ := l.stateOf(l.stored)
	return state
}

// ViewNow returns the stack as the store has it now, with other runs' changes. It changes nothing of the ledger's own view.
func (l *Ledger) ViewNow(ctx context.Context) (runlog.View, error) {
	own := l.viewOf(l.stored)
	if l.lease.Exclusive() && l.lease.Active() && len(l.unconfirmed) == 0 {
		return own, nil
	}
	// The leases come first. A run that has none by then has either made all its changes, or will have a later entry in the log.
	runs, err := lease.RunIDs(ctx, l.store, l.stack)
	if err != nil {
		return own, err
	}
	read, err := l.list(ctx, l.stack.Prefix(), l.stored)
	now := l.viewOf(read)
	now.IsShared = !maps.Equal(now.Editions, own.Editions) || slices.ContainsFunc(runs, func(id string) bool { return id != l.lease.ID() })
	return now, err
}
