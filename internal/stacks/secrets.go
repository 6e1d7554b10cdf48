package stacks

import (
	"context"
	"encoding/base64"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
)

// This file finds the secrets provider of a stack for which the store has lost it, and words the refusal for a command
// that uses another key than the stack's.

// useStoredKey takes the secrets provider from the record that was read with the others, since the key may have changed after the
// header was read. It warns of a change of key that has not been finished.
func (s *Stack) useStoredKey() {
	record := s.Ledger.Stored(s.Name.Key(records.KindSecrets, ""))
	if record == nil {
		return
	}
	if s.Keys.SecretsProvider = record.Secrets; record.KeyChange != nil {
		s.Store.Report.Warn("the change of the key of stack %s is under way, or was cut short. The stack has its new key. "+
			"To finish, run the same `plunge stack change-secrets-provider` again.", s.Name)
	}
}

// mayMixKeys reports whether a change of key has ended since header was read. A record that was read meanwhile may have its secrets under the old key,
// and the secrets record no longer says what has become of them.
func (s *Stack) mayMixKeys(header *Header) bool {
	record := s.Ledger.Stored(s.Name.Key(records.KindSecrets, ""))
	return record != nil && record.KeyChange == nil && secrecy.HasKey(header.Secrets) && (header.isKeyChanging || !secrecy.SameKey(header.Secrets, record.Secrets))
}

// RewriteSecrets stores again all that has a copy of the stack's secrets, once its key has been changed.
func (s *Stack) RewriteSecrets(ctx context.Context) error {
	checkpoint, err := s.Store.Backend.Checkpoint(ctx, s.Name)
	for _, step := range []func(context.Context) error{
		s.Ledger.RewriteSecrets, s.bundle.Discard, func(ctx context.Context) error { return s.PublishOver(ctx, checkpoint, nil) },
	} {
		if err == nil {
			err = step(ctx)
		}
	}
	if err == nil {
		s.UpdateBundle(ctx)
	}
	return err
}

// recoverSecrets takes the secrets provider from the stack's configuration file, if the records hold secrets but
// neither the secrets record nor the checkpoint says how they are encrypted. It writes nothing: the next
// [Stack.PrepareToChange] writes the record again.
func (s *Stack) recoverSecrets(ctx context.Context) error {
	if s.Keys.SecretsProvider != nil || s.KeptByStock() {
		return nil
	}
	var stored []*records.Record
	for _, key := range s.Ledger.Keys(StateKinds...) {
		stored = append(stored, s.Ledger.Stored(key))
	}
	ciphertexts := secrecy.CiphertextsIn(stored)
	if len(ciphertexts) == 0 {
		return nil
	}
	secrets, err := s.Store.SecretsFromStackFile(ctx, s.Name, ciphertexts)
	if err == nil {
		s.Keys.SecretsProvider = secrets
	}
	return err
}

// SecretsFromStackFile returns the secrets provider in the job's Pulumi.<stack>.yaml, and refuses unless it decrypts
// every ciphertext. With no ciphertexts nothing is proved, and the provider may be a new one that the job has just
// made.
func (s *Store) SecretsFromStackFile(ctx context.Context, name records.Stack, ciphertexts []string) (*apitype.SecretsProvidersV1, error) {
	secrets, err := s.Job.NewSecrets(ctx, name)
	for _, ciphertext := range ciphertexts {
		if err == nil {
			_, err = s.Job.Decrypt(ctx, secrets, ciphertext)
		}
	}
	if err != nil {
		return nil, refusal.New(refusal.SecretsMismatch, "the store has lost the secrets settings of stack %s, and those given here do not decrypt its secrets", name).
			About(name.Key(records.KindSecrets, ""), "cause", fmt.Sprint(err)).
			WithFix("Nothing was changed. Run the command in the stack's project, with its passphrase or key, and with its own Pulumi.%s.yaml,\n"+
				"which has `encryptionsalt` or `encryptedkey`. Or restore that key, under .pulumi/records, from a backup or an earlier version.", name.Name)
	}
	return &secrets, nil
}

// SecretsMismatch returns the refusal for something that encrypts with another key than the stack's. what names it in
// the message, as in "this run". The refusal gives the lines that put the right key in the stack's configuration file.
func (s *Stack) SecretsMismatch(what string) *refusal.Error {
	settings := "encryptionsalt: " + secrecy.KeySettingsOf(s.Keys.SecretsProvider).Salt
	if state := secrecy.KeySettingsOf(s.Keys.SecretsProvider); state.Salt == "" {
		settings = fmt.Sprintf("secretsprovider: %s\n  encryptedkey: %s", state.URL, base64.StdEncoding.EncodeToString(state.EncryptedKey))
	}
	return refusal.New(refusal.SecretsMismatch, "%s does not use the key that the secrets of stack %s are stored under", what, s.Name).
		About(s.Name.Key(records.KindSecrets, "")).
		WithFix("Put the stack's own settings in its configuration file (by default Pulumi.%s.yaml), and set again any secret there:\n  %s",
			s.Name.Name, settings)
}
