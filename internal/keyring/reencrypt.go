package keyring

import (
	"context"

	"github.com/plunge-iac/plunge/records"
)

// Reencrypt returns a copy of a record, with the secrets that it has under from's key moved to k's.
func (k *Keyring) Reencrypt(ctx context.Context, record *records.Record, from *Keyring) (_ *records.Record, err error) {
	converted := record.WithCiphertexts(func(ciphertext string) string {
		if err == nil {
			ciphertext, err = k.ReencryptValue(ctx, ciphertext, from)
		}
		return ciphertext
	})
	return converted, err
}

// ReencryptValue moves one secret from from's key to k's.
func (k *Keyring) ReencryptValue(ctx context.Context, ciphertext string, from *Keyring) (string, error) {
	plaintext, err := from.DecryptValue(ctx, ciphertext)
	if err != nil {
		return "", err
	}
	return k.EncryptValue(ctx, plaintext)
}
