package run

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
)

// This file finds the secrets provider of a stack whose `secrets` record is missing or damaged.

// recoverSecrets gives a stack its secrets provider back, if it has ciphertexts and no copy of that in the store.
// The next change writes the record again.
func (o *openStack) recoverSecrets(ctx context.Context) error {
	if o.secrets != nil || o.keptByStock() {
		return nil
	}
	var stored []*records.Record
	for _, key := range o.ledger.Keys(stateKinds...) {
		stored = append(stored, o.ledger.Stored(key))
	}
	ciphertexts := ciphertextsIn(stored)
	if len(ciphertexts) == 0 {
		return nil
	}
	secrets, err := o.session.secretsFromStackFile(ctx, o.name, ciphertexts)
	if err == nil {
		o.secrets, o.keys.secrets = secrets, secrets
	}
	return err
}

// replacementSecrets finds what a damaged `secrets` record held, and says where. whole are the stack's other records.
func (s *Session) replacementSecrets(
	ctx context.Context, name records.Stack, checkpoint *diy.Checkpoint, whole []*records.Record,
) (_ *apitype.SecretsProvidersV1, source string, _ error) {
	// plunge wrote this copy from the record itself.
	if checkpoint != nil && checkpoint.Ours && secrecy.HasKey(checkpoint.Snapshot.Secrets) {
		return checkpoint.Snapshot.Secrets, "the checkpoint's copy", nil
	}
	ciphertexts := ciphertextsIn(whole)
	secrets, err := s.secretsFromStackFile(ctx, name, ciphertexts)
	if len(ciphertexts) == 0 {
		return secrets, "the stack's configuration file, or with a new key; the records hold no secret", err
	}
	return secrets, "the stack's configuration file, whose key decrypts the stored secrets", err
}

// secretsFromStackFile returns the secrets provider in the job's Pulumi.<stack>.yaml, once it has decrypted each ciphertext.
func (s *Session) secretsFromStackFile(ctx context.Context, name records.Stack, ciphertexts []string) (*apitype.SecretsProvidersV1, error) {
	secrets, err := s.agent.NewSecrets(ctx, name)
	for _, ciphertext := range ciphertexts {
		if err == nil {
			_, err = s.agent.Decrypt(ctx, secrets, ciphertext)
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

// ciphertextsIn lists the encrypted secrets in the resources and the outputs that records hold.
func ciphertextsIn(all []*records.Record) []string {
	var states []*records.State
	for _, record := range all {
		states = append(states, record.States...)
		for _, operation := range record.Pending {
			states = append(states, operation.Resource)
		}
		states = append(states, &records.State{ResourceV3: apitype.ResourceV3{Outputs: map[string]any{record.Name: record.Value}}})
	}
	found := map[string]bool{}
	eachSecret(states, func(_ *records.State, secret map[string]any) {
		if ciphertext, ok := secret["ciphertext"].(string); ok {
			found[ciphertext] = true
		}
	})
	return slices.Sorted(maps.Keys(found))
}
