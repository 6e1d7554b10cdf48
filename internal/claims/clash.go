package claims

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// maxClashes bounds how often one commit reads a key again and retries.
const maxRetries = 50

// pollEvery is how often a run looks at a record that it is waiting on.
const pollEvery = 25 * time.Millisecond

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

// keepFormerNames gives a key's staged record the names that another run has since said its marker may have.
func (l *Ledger) keepFormerNames(key string, now *records.Record) {
	next, old := l.staged[key], l.stored[key].raw
	if next == nil || next.Ownership == nil || now == nil || now.Ownership == nil || old == nil || old.Ownership == nil {
		return
	}
	kept, ownership := *next, *next.Ownership
	for _, urn := range now.Ownership.Formerly {
		if !slices.Contains(old.Ownership.Formerly, urn) {
			ownership.Formerly = lists.AppendNew(slices.Clip(ownership.Formerly), urn)
		}
	}
	kept.Ownership = &ownership
	l.staged[key] = &kept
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

func revisionOf(raw *records.Record) string {
	if raw == nil {
		return ""
	}
	return raw.Revision
}

func movedTo(raw *records.Record) resource.URN {
	if raw == nil {
		return ""
	}
	return raw.MovedTo
}

// merges reports whether a key's staged record is one that every first run writes: the root, a
// component, a provider or a read.
func (l *Ledger) isMergeable(key string) bool {
	next := l.staged[key]
	return l.fromUpdate && !l.removals[key] && next != nil && len(next.States) == 1 && len(next.Pending) == 0 &&
		!next.States[0].Manages() && !next.States[0].Delete && len(statesOf(l.Stored(key))) <= 1
}

// awaitAnnounced waits while another run is between announcing a shared record and writing it.
func (c *commit) awaitSharedRecord(ctx context.Context, key string, now stored) (stored, error) {
	for began := time.Now(); c.claimant(now.raw) != ""; {
		if now.raw.Claim.Withdraws || time.Since(began) > lease.Timeout {
			blocker, err := c.others.Live(ctx, now.raw.Claim.Run)
			if blocker != nil {
				err = c.conflict(key, now.raw, "the other run is changing it")
			}
			return now, err
		}
		// If the claimant is dead, the wait has been its lease's.
		if err := c.others.AwaitIfSilent(ctx, now.raw.Claim.Run); err != nil {
			return now, err
		}
		err := storeio.Sleep(ctx, pollEvery)
		if err == nil {
			now, err = c.get(ctx, key)
		}
		if err != nil {
			return now, err
		}
	}
	return now, nil
}

// mergeInto makes the staged record of a shared resource one with another run's, if the two agree.
func (c *commit) mergeInto(key string, theirs *records.Record) bool {
	if len(statesOf(theirs)) != 1 || theirs.MovedTo != "" {
		return false
	}
	ours, winner := c.staged[key].States[0], theirs.States[0]
	if !slices.Equal(ours.Needs(), winner.Needs()) || !c.sameState(ours, winner, func(s *records.State) {
		s.Created, s.Outputs = nil, nil
		if s.IsProvider() {
			s.ID = ""
		}
	}) {
		return false
	}
	if ours.IsProvider() && ours.ID != winner.ID {
		// A provider that both have only now made can be one. One that has replaced ours cannot.
		if len(statesOf(c.Stored(key))) > 0 {
			return false
		}
		c.mergedProviders[ours.Provides()[1]] = winner
		for at, record := range c.staged {
			c.staged[at] = c.withStoredProviders(record)
		}
	}
	merged, state := *c.staged[key], *c.staged[key].States[0]
	state.Created = winner.Created
	if state.Outputs == nil {
		// A component's outputs come later, and its winner may have got that far.
		state.Outputs = winner.Outputs
	}
	merged.States = []*records.State{&state}
	c.staged[key] = &merged
	return true
}

// withStoredProviders gives a record the IDs of the providers that have won over this run's.
func (l *Ledger) withStoredProviders(record *records.Record) *records.Record {
	if record == nil || len(l.mergedProviders) == 0 {
		return record
	}
	translate := func(state *records.State) *records.State {
		translated := *state
		if winner := l.mergedProviders[records.Reference(state.Provider)]; winner != nil {
			translated.Provider = string(winner.Provides()[1])
		}
		if provided := state.Provides(); l.mergedProviders[provided[len(provided)-1]] != nil {
			winner := l.mergedProviders[provided[len(provided)-1]]
			translated.ID, translated.Created = winner.ID, winner.Created
		}
		return &translated
	}
	translated := *record
	translated.States, translated.Pending = slices.Clone(record.States), slices.Clone(record.Pending)
	for i, state := range translated.States {
		translated.States[i] = translate(state)
	}
	for i, operation := range translated.Pending {
		translated.Pending[i].Resource = translate(operation.Resource)
	}
	return &translated
}

// fenceIfDead returns the run that has announced a change to a record, if it is live. If not, it takes
// the announcement out, so that a write of that run's which is still on its way cannot land.
func (c *commit) clearClaimIfDead(ctx context.Context, key string, now map[string]stored) (*refusal.Blocker, error) {
	seen := now[key]
	if !hasAnnouncement(seen.raw) {
		return nil, nil
	}
	if blocker, err := c.others.Live(ctx, seen.raw.Claim.Run); blocker != nil || err != nil {
		return blocker, err
	}
	rewritten, err := c.clearClaim(ctx, key, seen)
	if errors.Is(err, stores.ErrConflict) {
		// It was not dead, but has finished; and what it did is not in the view that we checked.
		return lease.Blocker(c.stack, seen.raw.Claim.Run, seen.raw.Claim.Runner), nil
	}
	if err != nil {
		return nil, fmt.Errorf("write record %s: %w", key, err)
	}
	if now[key] = rewritten; c.stored[key].version == seen.version {
		c.setStored(key, rewritten.raw, rewritten.version)
	}
	return nil, nil
}

// fence writes a record again without its claim. A create that another run left open stays.
func (l *Ledger) clearClaim(ctx context.Context, key string, seen stored) (stored, error) {
	raw := *seen.raw
	raw.Pending = slices.DeleteFunc(slices.Clone(raw.Pending), func(o records.Operation) bool {
		return o.Run == seen.raw.Claim.Run && (o.Type != apitype.OperationTypeCreating || o.Run == l.lease.ID())
	})
	if raw.Claim = nil; len(raw.States) > 0 && len(l.pinsAt(key)) > 0 {
		// As on each record that the run has changed, this says by whom.
		raw.Claim = &records.Claim{Run: l.lease.ID(), Runner: l.options.Runner}
	}
	sent, err := encode(nilIfEmpty(&raw))
	if err != nil {
		return stored{}, err
	}
	version, err := l.put(ctx, key, sent.body, seen.version)
	if err == nil {
		l.options.Cache.Put(stores.Entry{Key: key, Version: version}, sent.body)
	}
	return stored{raw: sent.raw, version: version}, err
}

// fenceAll is best effort. A record that it fails for is fenced by whichever run it stands in the way of.
func (l *Ledger) clearClaims(ctx context.Context, keys []string) {
	rewritten, errs := make([]stored, len(keys)), make([]error, len(keys))
	storeio.InParallel(storeio.ParallelWrites, len(keys), func(i int) { rewritten[i], errs[i] = l.clearClaim(ctx, keys[i], l.stored[keys[i]]) })
	for i, key := range keys {
		if errs[i] == nil {
			l.setStored(key, rewritten[i].raw, rewritten[i].version)
		}
	}
}

// tidy takes out, once, the announcements of runs that had ended when the records were read.
func (l *Ledger) clearStaleClaims(ctx context.Context) {
	if l.staleClaimsCleared {
		return
	}
	l.staleClaimsCleared = true
	l.clearClaims(ctx, slices.DeleteFunc(sorted(l.stored), func(key string) bool {
		raw := l.stored[key].raw
		return !hasAnnouncement(raw) || !l.others.Ended(raw.Claim.Run)
	}))
}
