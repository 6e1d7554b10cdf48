package claims

import (
	"context"

	"github.com/plunge-iac/plunge/records"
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
