package claims

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// clearClaimIfDead returns the run that has an announcement on a record, if that run is alive. If it is dead, this
// rewrites the record without the claim, and updates now. The rewrite changes the record's version, so a write that the
// dead run sent earlier can no longer land.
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
		// The record has changed since the check read it. The check has not seen that change, so the run counts as in
		// the way.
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

// clearClaim rewrites a record without its claim and the claimant's pending operations, or removes it if nothing else
// is left. Another run's pending create stays, since its object may exist. It is safe to call for several keys at once.
func (l *Ledger) clearClaim(ctx context.Context, key string, seen stored) (stored, error) {
	raw := *seen.raw
	raw.Pending = slices.DeleteFunc(slices.Clone(raw.Pending), func(o records.Operation) bool {
		return o.Run == seen.raw.Claim.Run && (o.Type != apitype.OperationTypeCreating || o.Run == l.lease.ID())
	})
	if raw.Claim = nil; len(raw.States) > 0 && len(l.pinsAt(key)) > 0 {
		// This is our own record, which only announced pins. Keep a bare claim, as on every record that the run has
		// changed, so that other runs can say who changed it.
		raw.Claim = &records.Claim{Run: l.lease.ID(), Runner: l.options.Runner}
	}
	sent, err := encode(nilIfEmpty(&raw))
	if err != nil {
		return stored{}, err
	}
	version, err := l.put(ctx, key, sent.body, seen.version)
	if err == nil {
		if !l.claimedByUs(seen.raw) {
			l.log.DebugContext(ctx, "cleared the reservation of a run that has ended", "record", key, "other", seen.raw.Claim.Run)
		}
		l.options.Cache.Put(stores.Entry{Key: key, Version: version}, sent.body)
	}
	return stored{raw: sent.raw, version: version}, err
}

// clearClaims clears the claims of several records. A run that shares the stack may ignore the error, since a claim that stays is cleared
// by whichever run it gets in the way of.
func (l *Ledger) clearClaims(ctx context.Context, keys []string) error {
	rewritten, errs := make([]stored, len(keys)), make([]error, len(keys))
	parallel.Times(storeio.ParallelWrites, len(keys), func(i int) { rewritten[i], errs[i] = l.clearClaim(ctx, keys[i], l.stored[keys[i]]) })
	for i, key := range keys {
		if errs[i] == nil {
			l.setStored(key, rewritten[i].raw, rewritten[i].version)
		}
	}
	return storeio.FirstError(errs)
}

// clearStaleClaims clears the announcements of runs that are known to have ended.
func (l *Ledger) clearStaleClaims(ctx context.Context) error {
	l.staleClaimsCleared = true
	return l.clearClaims(ctx, slices.DeleteFunc(sorted(l.stored), func(key string) bool {
		raw := l.stored[key].raw
		return !hasAnnouncement(raw) || !l.others.Ended(raw.Claim.Run)
	}))
}

// loadSettled reads the records for a run that has the stack to itself, and clears every dead run's announcement. A run that was only paused
// may get a write in before that. The records are then read again, since the command must not act on a state that lacks that write.
func (l *Ledger) loadSettled(ctx context.Context) error {
	for attempt := 0; ; attempt++ {
		if err := l.load(ctx); err != nil {
			return err
		}
		err := l.clearStaleClaims(ctx)
		if err == nil {
			err = l.callOffHandover(ctx, l.stored[l.stack.Key(records.KindHandover, "")])
		}
		if err == nil {
			return nil
		}
		if !errors.Is(err, stores.ErrConflict) || attempt == maxRetries {
			return fmt.Errorf("clear the reservations of a run that has ended, in stack %s: %w", l.stack, err)
		}
	}
}
