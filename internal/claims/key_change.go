package claims

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// This file lets a stack be read and written in the middle of a change of its key. See [records.KeyChange].

func keyChangeIn(stack records.Stack, read map[string]stored) *records.KeyChange {
	if secrets := read[stack.Key(records.KindSecrets, "")].raw; secrets != nil {
		return secrets.KeyChange
	}
	return nil
}

// KeyChange returns the change of the stack's key that is under way or was cut short, or nil.
func (l *Ledger) KeyChange() *records.KeyChange { return keyChangeIn(l.stack, l.stored) }

// SwitchKey gives the stack a new key. Call [Ledger.Exclusive] first. The stack must have a secrets record.
//
// The write that does so may land after this run has lost or released its lease, when another has stored secrets under the old key. So it is
// announced first, and like any write is sent only once the lease has been confirmed. Every later run then finds the announcement, and calls it off.
func (l *Ledger) SwitchKey(ctx context.Context, to *apitype.SecretsProvidersV1, change *records.KeyChange) error {
	if err := l.outdateLateWrites(ctx); err != nil {
		return err
	}
	key := l.stack.Key(records.KindSecrets, "")
	if err := l.announceKeyChange(ctx, key); err != nil {
		return err
	}
	if err := l.checkNoRecordWasAdded(ctx); err != nil {
		return err
	}
	l.Stage(key, &records.Record{Kind: records.KindSecrets, Secrets: to, KeyChange: change})
	return l.Commit(ctx)
}

// outdateLateWrites stores each record of the state again as it is. A run that was paused, and has been taken over, may be about to write a
// secret under the old key to any of them, with no announcement to show for it. That write can then no longer land.
func (l *Ledger) outdateLateWrites(ctx context.Context) error {
	for _, key := range l.Keys(records.KindResource, records.KindOutput, records.KindSnippet, records.KindConfig) {
		l.staged[key] = l.Stored(key)
	}
	return l.Commit(ctx)
}

func (l *Ledger) announceKeyChange(ctx context.Context, key string) error {
	l.Stage(key, &records.Record{Kind: records.KindSecrets, Secrets: l.Stored(key).Secrets, KeyChangeAnnounced: true})
	return l.Commit(ctx)
}

// checkNoRecordWasAdded refuses a change of key if a paused run has added a record since they were read, whose secrets the change would leave
// under the old key. It comes after the announcement, so a run that adds one later finds that, in [Ledger.takeBackIfUnderOldKey].
func (l *Ledger) checkNoRecordWasAdded(ctx context.Context) error {
	now, err := l.list(ctx, l.stack.Prefix(), l.stored)
	for _, key := range sorted(now) {
		if l.stored[key].raw == nil && len(now[key].raw.Ciphertexts()) > 0 {
			return refusal.New(refusal.RecordConflict, "a run that was paused has added a record to stack %s just now", l.stack).
				About(key).WithFix("The stack still has its old key. Run the command again.")
		}
	}
	return err
}

// callOffKeyChange takes the announcement of a change of key out of the secrets record, so that the change can no longer land. Call it once
// this run may start to write, since the run that announced the change has then ended.
func (l *Ledger) callOffKeyChange(ctx context.Context) error {
	key := l.stack.Key(records.KindSecrets, "")
	seen := l.stored[key]
	if seen.raw == nil || !seen.raw.KeyChangeAnnounced {
		return nil
	}
	sent, err := encode(&records.Record{Kind: records.KindSecrets, Secrets: seen.raw.Secrets})
	if err != nil {
		return err
	}
	version, err := l.put(ctx, key, sent.body, seen.version)
	if errors.Is(err, stores.ErrConflict) {
		return l.refuseChangedStack()
	}
	if err != nil {
		return fmt.Errorf("write record %s: %w", key, err)
	}
	l.log.DebugContext(ctx, "called off a change of key whose run has ended")
	l.setStored(key, sent.raw, version)
	return nil
}

// confirmKey confirms the lease ahead of a write that has secrets, since a run that has taken this one over may have changed the key. A write
// that this run has announced needs no such check: that run has rewritten the record, so the write cannot land.
func (l *Ledger) confirmKey(ctx context.Context, w write) error {
	if raw := l.stored[w.key].raw; l.claimedByUs(raw) && hasAnnouncement(raw) || len(w.record.Ciphertexts()) == 0 {
		return nil
	}
	return l.lease.Confirm(ctx)
}

// takeBackIfUnderOldKey removes a record that this run has just added, if its secrets are under a key that the stack no longer has,
// or is about to lose. Nothing can stop the write that adds a record, so a run that was paused on its way there finds out only afterwards.
// No other run could read the record. It returns an error if the record does not stay.
func (l *Ledger) takeBackIfUnderOldKey(ctx context.Context, key string, added *records.Record, version stores.Version) error {
	secretsKey := l.stack.Key(records.KindSecrets, "")
	ours := l.Stored(secretsKey)
	if ours == nil || !l.lease.Active() || len(added.Ciphertexts()) == 0 || slices.ContainsFunc(added.States, (*records.State).Manages) {
		return nil
	}
	takenOver := l.lease.Confirm(ctx)
	if takenOver == nil {
		return nil
	}
	now, err := l.get(ctx, secretsKey)
	if err != nil || now.raw == nil || secrecy.SameKey(now.raw.Secrets, ours.Secrets) && !now.raw.KeyChangeAnnounced {
		return err
	}
	l.log.DebugContext(ctx, "took back a record that was added under an old key", "record", key)
	return errors.Join(takenOver, l.store.Delete(ctx, key, version))
}

// decode reads a record, with its secrets under the stack's present key.
func (l *Ledger) decode(key string, body []byte) (*records.Record, error) {
	record, err := records.Decode(l.stack, key, body)
	return l.KeyChange().Apply(record), err
}

// RewriteSecrets stores again each record that has a secret, so that none still needs [Ledger.KeyChange] to be read. Call
// [Ledger.Exclusive] first.
func (l *Ledger) RewriteSecrets(ctx context.Context) error {
	l.setAllStored(l.stored)
	for key, s := range l.stored {
		if len(s.raw.Ciphertexts()) > 0 {
			l.staged[key] = s.visible
		}
	}
	return l.Commit(ctx)
}
