package claims

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/lists"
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

func (l *Ledger) kindOf(key string) records.Kind {
	for _, record := range []*records.Record{l.staged[key], l.stored[key].raw} {
		if record != nil {
			return record.Kind
		}
	}
	return records.KindResource
}

// withBegunNames keeps the new name that a rename of this run's may be writing on the object, when the old
// record is written again for another reason.
func (l *Ledger) withPendingRenames(next, old *records.Ownership) *records.Ownership {
	kept := *next
	for _, urn := range old.Formerly {
		if len(operationsBy(l.lease.ID(), l.stored[l.stack.Key(records.KindResource, string(urn))].raw)) > 0 {
			kept.Formerly = lists.AppendNew(slices.Clip(kept.Formerly), urn)
		}
	}
	return &kept
}

// asStored adds to a write's record what the engine knows nothing of: the claim, the revision, and the
// creates that dead runs left open, whose objects may exist.
func (l *Ledger) recordToStore(w write) *records.Record {
	old := l.stored[w.key].raw
	if l.kindOf(w.key) != records.KindResource {
		return w.record
	}
	var raw records.Record
	switch {
	case w.record != nil:
		raw = *w.record
	case old != nil:
		raw = records.Record{Kind: old.Kind, URN: old.URN, Ownership: old.Ownership}
	}
	raw.Revision, raw.Claim = "", nil
	if old != nil {
		raw.Revision, raw.Ownership = old.Revision, l.withPendingRenames(raw.Ownership, old.Ownership)
		raw.Pending = slices.Concat(raw.Pending, slices.DeleteFunc(slices.Clone(old.Pending), func(o records.Operation) bool {
			return !l.isHidden(o) || o.Type != apitype.OperationTypeCreating
		}))
	}
	if w.final && l.isRefreshOnly(w.key) {
		return nilIfEmpty(&raw)
	}
	if w.final && !l.sameStates(old, &raw) {
		raw.Revision = rand.Text()
	}
	claim := l.checked[w.key]
	if w.announced != nil {
		claim = *w.announced
	} else if w.final {
		claim = l.stillAnnounced(w.key, &raw)
	}
	// Records that no provider call changes are shared, and merged where runs meet on one.
	if w.announced != nil || len(claim.Needs) > 0 || claim.Withdraws || len(operationsBy(l.lease.ID(), &raw)) > 0 ||
		!l.lease.Exclusive() && slices.ContainsFunc(raw.States, (*records.State).Manages) {
		claim.Run, claim.Runner = l.lease.ID(), l.options.Runner
		raw.Claim = &claim
	}
	return nilIfEmpty(&raw)
}

func nilIfEmpty(raw *records.Record) *records.Record {
	if len(raw.States)+len(raw.Pending) == 0 && raw.Claim == nil {
		return nil
	}
	return raw
}

// stillAnnounced is the part of a key's announcement that its next record does not fulfil.
func (l *Ledger) stillAnnounced(key string, next *records.Record) (claim records.Claim) {
	checked := l.checked[key]
	if len(operationsBy(l.lease.ID(), next)) > 0 {
		return checked
	}
	claim.Needs = l.pinsAt(key)
	unfinished := func(state *records.State) bool { return state.Delete || state.PendingReplacement }
	claim.Withdraws = checked.Withdraws && l.removals[key] && len(next.States) > 0 &&
		(!l.results[key] && len(next.States) >= len(statesOf(l.Stored(key))) || slices.ContainsFunc(next.States, unfinished))
	return claim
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
