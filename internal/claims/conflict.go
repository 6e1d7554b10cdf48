package claims

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// maxRetries bounds how often one commit reads a key again and retries its write.
const maxRetries = 50

// retryOrGiveUp deals with a record that another run has written or claimed since this run read it. It reads the record
// again. If the staged change may be written over that, the ledger takes it as the stored version, and the commit tries
// again. Otherwise it gives up on the key.
func (c *commit) retryOrGiveUp(ctx context.Context, key string) {
	now, err := c.get(ctx, key)
	if err == nil && c.isMergeable(key) {
		now, err = c.awaitSharedRecord(ctx, key, now)
	}
	if c.retries[key]++; err == nil && c.retries[key] > maxRetries {
		err = c.conflict(key, now.raw, "other runs keep changing it")
	}
	if err == nil && !c.isOwnLateWrite(key, now) {
		if err = c.reconcile(key, now); err == nil {
			c.hideNewOperations(key, now.raw)
		}
	}
	if err != nil {
		c.giveUp(key, err)
		return
	}
	c.log.DebugContext(ctx, "read a record again, to retry its write", "record", key, "retry", c.retries[key])
	if !c.claimedByUs(now.raw) {
		delete(c.checked, key)
	}
	c.metOthersAt.Store(new(time.Now()))
	delete(c.unconfirmed, key)
	c.noteFormerNames(key, c.stored[key].raw, now.raw)
	c.setStored(key, now.raw, now.version)
	if next, staged := c.staged[key]; staged && c.mayBeDropped(next) {
		c.Stage(key, next)
	}
}

// mayBeDropped reports whether a staged record needs no write if another run has stored one that says the same.
//
// A late write may have stored an operation of ours, which has still to pass its check. And a command that has the stack to itself counts on
// the very bytes that it writes: a change of key knows only the ciphertext that it has read.
func (l *Ledger) mayBeDropped(next *records.Record) bool {
	return len(operationsBy(l.lease.ID(), next)) == 0 && !l.lease.Exclusive()
}

// HasMetOthersSince reports whether the run has, since that time, had to retry a write because of another run. That run may have
// changed an object and left its record as it was, as a `release` that fails halfway does. It is safe for concurrent use.
func (l *Ledger) HasMetOthersSince(since time.Time) bool {
	at := l.metOthersAt.Load()
	return at != nil && !at.Before(since)
}

// isOwnLateWrite reports whether now is the outcome of one of this run's unconfirmed writes, which landed after all.
func (l *Ledger) isOwnLateWrite(key string, now stored) bool {
	return slices.ContainsFunc(l.unconfirmed[key], func(sent attempt) bool {
		if sent.raw == nil || now.raw == nil {
			return sent.raw == now.raw
		}
		return bytes.Contains(sent.body, []byte(now.raw.WriteID))
	})
}

// reconcile decides whether a key's staged change may be written over now, the record that another run has left there.
// It returns nil if so, and otherwise the conflict. It may merge the two records. It makes no request.
func (c *commit) reconcile(key string, now stored) error {
	old, next := c.stored[key].raw, c.Next(key)
	switch kind := c.kindOf(key); {
	case now.raw != nil && now.version == c.stored[key].version:
		// Only a claim stood in the way, and its run has ended.
		return nil
	case kind == records.KindSecrets || kind == records.KindHandover:
		if records.Same(now.raw, next, c.options.Decrypt) {
			return nil
		}
	case kind != records.KindResource:
		// For outputs, the configuration and the like, the last writer wins. A run stages only those that it has
		// changed.
		return nil
	case c.isRefreshOnly(key):
	case !c.fromUpdate && countCreates(now.raw) > countCreates(old):
		// A create has been interrupted since. Only an update looks for its object, and any other command has decided without it.
	case c.isMergeable(key) && c.mergeInto(key, now.raw):
		return nil
	case revisionOf(old) == revisionOf(now.raw) && len(statesOf(old)) == len(statesOf(now.raw)) && now.raw != nil && now.raw.MovedTo == movedTo(old),
		len(statesOf(old))+len(statesOf(now.raw)) == 0:
		// The other run has only refreshed, claimed or released the record, so the write may be retried, and the retry
		// looks at the claim. There are two exceptions. If the record had our claim, this run has been taken over and
		// must write no more. And a rename must not carry to its new record the references that the other run's refresh
		// has dropped.
		carriesDropped := c.plannedRenames[key] != "" && len(needs(old).without(needs(now.raw))) > 0
		if !c.claimedByUs(old) && !carriesDropped {
			return nil
		}
	}
	if hasAnnouncement(now.raw) {
		return c.conflict(key, now.raw, "the other run is changing it")
	}
	return c.conflict(key, now.raw, "it has changed since this run read it")
}

// conflict returns the RecordConflictError for a key. theirs is the record whose claim names the other run, or nil.
// cause goes to the debug log too, so it may name URNs but nothing else from a record.
func (c *commit) conflict(key string, theirs *records.Record, cause string) error {
	c.log.Debug("met a conflict", "record", key, "why", cause)
	refused := refusal.New(refusal.RecordConflict, "another run has reserved or changed a record of stack %s", c.stack).
		About(c.Subject(key), "cause", cause, "record", key)
	if theirs == nil || theirs.Claim == nil || c.claimedByUs(theirs) {
		return lease.WithBlocker(refused, nil)
	}
	return lease.WithBlocker(refused, lease.Blocker(c.stack, theirs.Claim.Run, theirs.Claim.Runner))
}
