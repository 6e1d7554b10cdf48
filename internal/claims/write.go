package claims

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/runlog"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// write is one conditional write to the store. A nil record removes the key.
type write struct {
	key    string
	record *records.Record
	// final is set if this writes the key's staged change. It is not set for an announcement or a redirect, which only
	// prepare that change.
	final bool
	// announced is the claim to write, if this is an announcement.
	announced *records.Claim
}

// attempt is a record and the bytes that were sent for it. Both are nil for a removal.
type attempt struct {
	raw  *records.Record
	body []byte
}

// writeAll sends a wave of writes in parallel, apart from those that [commit.mayWrite] forbids, and returns the keys of
// those that landed. Each of the other keys has been given up on, or is ready for another try.
func (c *commit) writeAll(ctx context.Context, wave []write) (landed []string) {
	wave = slices.DeleteFunc(slices.Clone(wave), func(w write) bool { return !c.mayWrite(ctx, w) })
	type outcome struct {
		attempt
		version stores.Version
		err     error
		// change is set if the write changes the record's content, and does not only claim it.
		change *runlog.Pair
	}
	outcomes := make([]outcome, len(wave))
	for i, w := range wave {
		outcomes[i].raw, outcomes[i].change = c.withEdition(w, c.recordToStore(w))
		c.keepSecretsOutOfBundle(ctx, w)
	}
	// A run of a saved plan stores its entry before its first claim, so that even a kill just then leaves no write that the log
	// cannot show to be the plan's own.
	claimsAwaitLog := c.options.RunLog != nil && c.options.RunLog.Description.Plan != "" && !c.options.RunLog.HasBegun()
	awaitSaved, stopSaving := c.saveInRunLog(ctx, wave)
	parallel.Times(storeio.ParallelWrites, len(wave), func(i int) {
		o := &outcomes[i]
		if o.attempt, o.err = c.encodeToFit(wave[i], o.raw); o.err == nil && (wave[i].final || claimsAwaitLog) {
			o.err = awaitSaved(wave[i].key)
		}
		if o.err == nil {
			o.version, o.err = c.put(ctx, wave[i].key, o.body, c.stored[wave[i].key].version)
		}
		if o.err == nil && c.stored[wave[i].key].version == "" {
			o.err = c.takeBackIfUnderOldKey(ctx, wave[i].key, o.raw, o.version)
		}
		if o.err == nil && wave[i].final {
			c.options.Cache.Put(stores.Entry{Key: wave[i].key, Version: o.version}, o.body)
			c.progress.step()
		}
		// Only a write that may yet land needs its bytes kept, and a wave can have every record of the stack.
		if o.err == nil {
			o.body = nil
		}
	})
	stopSaving()
	for i, o := range outcomes {
		c.noteInRunLog(wave[i].key, o.change, o.err)
		switch w := wave[i]; {
		case o.err == nil:
			c.noteWritten(w, o.raw, o.version)
			c.logWrite(ctx, w, o.raw)
			landed = append(landed, w.key)
		case errors.Is(o.err, stores.ErrConflict):
			c.retryOrGiveUp(ctx, w.key)
		case errors.Is(o.err, stores.ErrTooLarge):
			c.tooLarge(w, o.err)
		default:
			c.unconfirmed[w.key] = append(c.unconfirmed[w.key], o.attempt)
			c.giveUp(w.key, fmt.Errorf("write record %s: %w", w.key, o.err))
		}
	}
	return landed
}

// keepSecretsOutOfBundle deletes the bundle before a write that makes a secret of a value which the bundle may have in the clear.
// If that fails, the write still has to be made, since it may be the only record of an object.
func (c *commit) keepSecretsOutOfBundle(ctx context.Context, w write) {
	old := c.Stored(w.key)
	if c.options.Bundle == nil || !w.final || c.kindOf(w.key) != records.KindResource || !secrecy.HidesMore(old, w.record) {
		return
	}
	// The result of this run's own create has more secrets than its claim had, but makes none of a value that was stored.
	if len(old.States) == 0 && len(operationsBy(c.lease.ID(), old)) == len(old.Pending) {
		return
	}
	if err := c.options.Bundle.Discard(ctx); err != nil {
		c.options.Notify(fmt.Sprintf("warning: a value of %s has become a secret, but the copy of its earlier record could not be deleted: %v. "+
			"Delete records/bundles/%s/bundle from the bucket. No state is lost by that.", w.record.URN, err, c.stack))
	}
}

// encode turns a record, or nil, into the bytes of one write.
func encode(raw *records.Record) (attempt, error) {
	if raw == nil {
		return attempt{}, nil
	}
	body, err := raw.Encode()
	return attempt{raw: raw, body: body}, err
}

// mayWrite takes the run's lease if the write needs one, and reports whether the record is free of other live runs'
// claims. It may wait to learn whether a claimant is alive. If it returns false, the key has been given up on, or is
// ready for another try.
func (c *commit) mayWrite(ctx context.Context, w write) bool {
	raw := c.stored[w.key].raw
	kind := c.kindOf(w.key)
	refreshOnly := c.isRefreshOnly(w.key)
	var problem error
	if c.lease.Exclusive() {
		problem = c.lease.Confirm(ctx)
	} else if kind != records.KindSecrets {
		// Even a refresh, which claims nothing, takes a lease: that is how `plunge hold` learns of the run.
		if problem = c.ensureLeaseOnce(ctx); problem == nil {
			problem = c.confirmKey(ctx, w)
		}
	}
	if claimant := c.claimant(raw); problem == nil && claimant != "" {
		if c.isMergeable(w.key) {
			c.retryOrGiveUp(ctx, w.key)
			return false
		}
		taken := refreshOnly && w.final && (c.alive[claimant] || !c.stepsBuildOn(raw, w.record))
		if !taken {
			blocker, err := c.others.Live(ctx, claimant)
			taken, problem = blocker != nil, err
			c.alive[claimant] = taken
		}
		if taken {
			problem = c.conflict(w.key, raw, "the other run has reserved it")
		}
	}
	if problem == nil {
		problem = c.checkNewKeyIsVacant(w.key)
	}
	if problem == nil {
		problem = c.stopOthersRename(ctx, w.key)
	}
	if problem != nil {
		c.giveUp(w.key, problem)
	}
	return problem == nil
}

// ensureLeaseOnce is [Ledger.ensureLease], but once that has failed, it returns the same error for the rest of the
// commit.
func (c *commit) ensureLeaseOnce(ctx context.Context) error {
	if c.leaseErr == nil {
		c.leaseErr = c.ensureLease(ctx)
	}
	return c.leaseErr
}

// noteWritten brings the ledger up to date after a write has landed. raw is what the key now has.
func (c *commit) noteWritten(w write, raw *records.Record, version stores.Version) {
	if w.final {
		c.writes++
		c.noteReturn(w.key, raw)
		c.options.Bundle.NoteChange(w.key)
		delete(c.staged, w.key)
		delete(c.results, w.key)
		delete(c.checked, w.key)
		if c.claimedByUs(raw) {
			c.checked[w.key] = *raw.Claim
		}
		if !c.checked[w.key].Withdraws {
			delete(c.removals, w.key)
		}
	}
	c.setStored(w.key, raw, version)
	delete(c.unconfirmed, w.key)
}

// put writes body, or removes the key if body is nil, on condition that the key is at version seen. A write that
// returns an error may have landed, so put then reads the key back. It succeeds if the key has what it sent, and
// returns [stores.ErrConflict] if the key has changed in another way.
func (l *Ledger) put(ctx context.Context, key string, body []byte, seen stores.Version) (version stores.Version, err error) {
	switch {
	case body == nil && seen == "":
		// There is nothing to remove, unless an earlier write of ours has landed after all.
		if len(l.unconfirmed[key]) == 0 {
			return "", nil
		}
		err = stores.ErrConflict
	case body == nil:
		err = l.store.Delete(ctx, key, seen)
	case seen == "":
		version, err = l.store.Create(ctx, key, body)
	default:
		version, err = l.store.Update(ctx, key, body, seen)
	}
	if err == nil || errors.Is(err, stores.ErrNotDurable) || errors.Is(err, stores.ErrTooLarge) {
		return version, err
	}
	now, readErr := l.store.Get(ctx, key)
	gone := errors.Is(readErr, stores.ErrNotFound)
	switch {
	case readErr != nil && !gone:
		return "", readErr
	case gone && body == nil && l.claimedByUs(l.stored[key].raw):
		// A run that has taken this one over may have moved the record to another key, with the state that was to be removed.
		return "", l.lease.Confirm(ctx)
	case gone == (body == nil) && bytes.Equal(now.Body, body):
		return now.Version, nil
	case now.Version != seen:
		return "", stores.ErrConflict
	}
	return "", err
}
