package claims

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// write is one conditional write. A nil record removes the key.
type write struct {
	key    string
	record *records.Record
	// final is set if this is the key's staged change, and not a step on the way to it.
	final bool
	// announced is the claim of an announcement.
	announced *records.Claim
}

// attempt is the bytes that were sent for a record. Both are nil for a removal.
type attempt struct {
	raw  *records.Record
	body []byte
}

// writeAll makes the writes that no live run's claim forbids, and returns the keys of those that landed.
// Each of the others has been given up on, or is ready for another try.
func (c *commit) writeAll(ctx context.Context, wave []write) (landed []string) {
	wave = slices.DeleteFunc(slices.Clone(wave), func(w write) bool { return !c.mayWrite(ctx, w) })
	type outcome struct {
		attempt
		version stores.Version
		err     error
	}
	outcomes := make([]outcome, len(wave))
	for i, w := range wave {
		outcomes[i].raw = c.recordToStore(w)
	}
	storeio.InParallel(storeio.ParallelWrites, len(wave), func(i int) {
		o := &outcomes[i]
		if o.attempt, o.err = c.encodeToFit(wave[i], o.raw); o.err == nil {
			o.version, o.err = c.put(ctx, wave[i].key, o.body, c.stored[wave[i].key].version)
		}
		if o.err == nil && wave[i].final {
			c.options.Cache.Put(stores.Entry{Key: wave[i].key, Version: o.version}, o.body)
			c.progress.step()
		}
	})
	for i, o := range outcomes {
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

func encode(raw *records.Record) (attempt, error) {
	if raw == nil {
		return attempt{}, nil
	}
	body, err := raw.Encode()
	return attempt{raw: raw, body: body}, err
}

// mayWrite sees that the run has a lease if the write needs one, and that no live run holds the key.
func (c *commit) mayWrite(ctx context.Context, w write) bool {
	raw := c.stored[w.key].raw
	kind := c.kindOf(w.key)
	refreshOnly := c.isRefreshOnly(w.key)
	var problem error
	if c.lease.Exclusive() {
		problem = c.lease.Confirm(ctx)
	} else if kind != records.KindSecrets {
		// A refresh claims nothing, but whoever places a hold knows of a run only by its lease.
		problem = c.ensureLeaseOnce(ctx)
	}
	if claimant := c.claimant(raw); problem == nil && claimant != "" {
		if c.isMergeable(w.key) {
			c.retryOrGiveUp(ctx, w.key)
			return false
		}
		// New values are not worth a wait. An object that has gone is: later steps build on that.
		taken := refreshOnly && w.final && w.record != nil && len(needs(w.record)) == len(needs(raw))
		if !taken {
			blocker, err := c.others.Live(ctx, claimant)
			taken, problem = blocker != nil, err
		}
		if taken {
			problem = c.conflict(w.key, raw, "the other run holds it")
		}
	}
	if problem != nil {
		c.giveUp(w.key, problem)
	}
	return problem == nil
}

// enterOnce keeps a commit from asking for a lease again for each key, once that has failed.
func (c *commit) ensureLeaseOnce(ctx context.Context) error {
	if c.leaseErr == nil {
		c.leaseErr = c.ensureLease(ctx)
	}
	return c.leaseErr
}

func (c *commit) noteWritten(w write, raw *records.Record, version stores.Version) {
	if w.final {
		c.writes++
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

// put writes body, or removes the key if body is nil. A write that failed may have landed, so it reads
// the key back before it believes that.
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
	case gone == (body == nil) && bytes.Equal(now.Body, body):
		return now.Version, nil
	case now.Version != seen:
		return "", stores.ErrConflict
	}
	return "", err
}
