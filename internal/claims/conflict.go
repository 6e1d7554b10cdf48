package claims

import (
	"bytes"
	"context"
	"slices"

	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// maxClashes bounds how often one commit reads a key again and retries.
const maxRetries = 50

// clash deals with a key that is not as this run read it. Either the ledger takes the present record
// as the one to write over, or the key is given up on.
func (c *commit) retryOrGiveUp(ctx context.Context, key string) {
	now, err := c.get(ctx, key)
	if err == nil && c.isMergeable(key) {
		now, err = c.awaitSharedRecord(ctx, key, now)
	}
	if c.retries[key]++; err == nil && c.retries[key] > maxRetries {
		err = c.conflict(key, now.raw, "other runs keep changing it")
	}
	if err == nil && !c.isOwnLateWrite(key, now) {
		err = c.reconcile(key, now)
	}
	if err != nil {
		c.giveUp(key, err)
		return
	}
	c.log.DebugContext(ctx, "read a record again, to retry its write", "record", key, "retry", c.retries[key])
	if !c.claimedByUs(now.raw) {
		delete(c.checked, key)
	}
	delete(c.unconfirmed, key)
	c.keepFormerNames(key, now.raw)
	c.setStored(key, now.raw, now.version)
	// An operation that a late write has put in the record has still to pass its check.
	if next, staged := c.staged[key]; staged && len(operationsBy(c.lease.ID(), next)) == 0 {
		c.Stage(key, next)
	}
}

// isOurs reports whether a record is a write of this run's that landed after it had been given up.
func (l *Ledger) isOwnLateWrite(key string, now stored) bool {
	return slices.ContainsFunc(l.unconfirmed[key], func(sent attempt) bool {
		if sent.raw == nil || now.raw == nil {
			return sent.raw == now.raw
		}
		return bytes.Contains(sent.body, []byte(now.raw.WriteID))
	})
}

// reconcile returns nil if the staged change may go over the present record.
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
		// Only what this run has changed is staged, so here the later run wins.
		return nil
	case c.isRefreshOnly(key):
	case c.isMergeable(key) && c.mergeInto(key, now.raw):
		return nil
	case revisionOf(old) == revisionOf(now.raw) && len(statesOf(old)) == len(statesOf(now.raw)) && now.raw != nil && now.raw.MovedTo == movedTo(old),
		len(statesOf(old))+len(statesOf(now.raw)) == 0:
		// It has only been refreshed, claimed or released. Whether a claim still stands is for the next try to see.
		// A run that has been taken over writes no more, though: its claim was what made that safe.
		// Nor may a rename carry to its new record the references that a refresh has dropped.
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

// conflict describes why key cannot be written. theirs is the record that shows the other run, or nil.
func (c *commit) conflict(key string, theirs *records.Record, cause string) error {
	c.log.Debug("met a conflict", "record", key, "why", cause)
	refused := refusal.New(refusal.RecordConflict, "another run has got to a record of stack %s first", c.stack).
		About(c.Subject(key), "cause", cause, "record", key)
	if theirs == nil || theirs.Claim == nil || c.claimedByUs(theirs) {
		return lease.WithBlocker(refused, nil)
	}
	return lease.WithBlocker(refused, lease.Blocker(c.stack, theirs.Claim.Run, theirs.Claim.Runner))
}
