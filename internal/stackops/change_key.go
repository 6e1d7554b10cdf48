package stackops

import (
	"context"
	"fmt"

	"github.com/plunge-iac/plunge/internal/keyring"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// This file moves a stack's secrets to a new key.

// Key returns a stack's secrets provider, and the one before it if a change was cut short. It refuses a stack that plunge may not change.
func (c *Commands) Key(ctx context.Context, name records.Stack) (key protocol.StackKey, _ error) {
	stack, err := c.store.OpenToInspect(ctx, name)
	if err != nil {
		return key, err
	}
	if key.Secrets = stack.Keys.SecretsProvider; stack.Ledger.KeyChange() != nil {
		key.Previous = stack.Ledger.KeyChange().From
	}
	return key, stack.CheckOurs()
}

// ChangeKey carries out the host's part of `stack change-secrets-provider`, with the stack to itself.
//
// One write, of the secrets record, moves the whole stack from the old key to the new: see [records.KeyChange]. switched is then
// called, for the job to save the stack's configuration file. What follows only tidies up, and the same request finishes that if it
// was cut short.
func (c *Commands) ChangeKey(ctx context.Context, request protocol.KeyChangeRequest, switched func() error) (result protocol.KeyChangeResult, err error) {
	stack, err := c.store.Open(ctx, request.Stack)
	if err != nil {
		return result, err
	}
	ctx = context.WithoutCancel(ctx)
	defer stack.Change(ctx, "stack change-secrets-provider")(&err)
	stack.Entry.Description.Message = "to " + secrecy.Describe(&request.To)
	stack.Ledger.RespectHold()
	if err := stack.TakeExclusive(ctx); err != nil {
		return result, err
	}
	if stack.Keys.SecretsProvider == nil {
		stack.Keys.SecretsProvider = &request.To
	}
	if err := stack.PrepareToChange(ctx); err != nil {
		return result, err
	}
	oldKeys, newKeys := keyring.New(c.store.Job, request.From), keyring.New(c.store.Job, &request.To)
	secretsKey := stack.Name.Key(records.KindSecrets, "")
	if stored := stack.Ledger.Stored(secretsKey); !secrecy.SameKey(stored.Secrets, &request.To) {
		if !secrecy.SameKey(stored.Secrets, request.From) || stored.KeyChange != nil {
			return result, refusal.New(refusal.RecordConflict, "another run has changed the key of stack %s just now", stack.Name).
				WithFix("Run the command again.")
		}
		if err := switchKey(ctx, stack, oldKeys, newKeys); err != nil {
			return result, err
		}
	}
	stack.Keys.SecretsProvider = &request.To
	if result, err = finishKeyChange(ctx, stack, oldKeys, newKeys, switched); err != nil {
		return result, fmt.Errorf("stack %s has its new key, but the change is not finished; run the same command again: %w", stack.Name, err)
	}
	return result, nil
}

// switchKey encrypts each of the stack's secrets again, and stores them all with the new secrets provider.
func switchKey(ctx context.Context, stack *stacks.Stack, oldKeys, newKeys *keyring.Keyring) error {
	replacements := map[string]string{}
	for _, key := range stack.Ledger.Keys(stacks.StateKinds...) {
		for _, ciphertext := range stack.Ledger.Stored(key).Ciphertexts() {
			replacement, err := newKeys.ReencryptValue(ctx, ciphertext, oldKeys)
			if err != nil {
				return refusal.New(refusal.SecretsMismatch, "a secret of stack %s cannot be moved to the new key", stack.Name).
					About(stack.Ledger.Subject(key), "cause", err.Error()).WithFix("Check that both keys can be used from here.")
			}
			replacements[ciphertext] = replacement
		}
	}
	return stack.Ledger.SwitchKey(ctx, newKeys.SecretsProvider, records.NewKeyChange(oldKeys.SecretsProvider, replacements))
}

// finishKeyChange rewrites all that still has the old ciphertext, and then takes the change out of the secrets record.
func finishKeyChange(
	ctx context.Context, stack *stacks.Stack, oldKeys, newKeys *keyring.Keyring, switched func() error,
) (result protocol.KeyChangeResult, err error) {
	if err := switched(); err != nil {
		return result, err
	}
	if err := stack.RewriteSecrets(ctx); err != nil {
		return result, err
	}
	// The old key may not be at hand when a change is finished later. The entries that are left say which key they are under.
	convert := func(record *records.Record) (*records.Record, error) { return newKeys.Reencrypt(ctx, record, oldKeys) }
	others, err := stack.Store.RunLog(stack.Name).Reencrypt(ctx, oldKeys.SecretsProvider, newKeys.SecretsProvider, convert)
	if err != nil {
		return result, err
	}
	result.EntriesLeft, result.KeepsVersions = others > 0, stack.Store.Backend.Archive() != nil
	for _, key := range stack.Ledger.Keys(stacks.StateKinds...) {
		result.Secrets += len(stack.Ledger.Stored(key).Ciphertexts())
	}
	if result.Folders, err = stack.Store.Backend.FoldersWithCopies(ctx, stack.Name); err != nil {
		return result, err
	}
	record := &records.Record{Kind: records.KindSecrets, Secrets: newKeys.SecretsProvider}
	stack.Ledger.Stage(record.KeyIn(stack.Name), record)
	return result, stack.Ledger.Commit(ctx)
}
