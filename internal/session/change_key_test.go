package session_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/internal/session"
	"github.com/plunge-iac/plunge/records"
)

var newKey = apitype.SecretsProvidersV1{Type: "cloud", State: []byte(`{"url":"awskms://new","encryptedkey":"bmV3"}`)}

// keyedAgent is a job whose ciphertexts name their key, and open with no other. lacks is a key that it does not have.
type keyedAgent struct {
	agent
	lacks string
}

func keyName(secrets apitype.SecretsProvidersV1) string { return "under-" + secrets.Type }

func (a keyedAgent) Encrypt(_ context.Context, secrets apitype.SecretsProvidersV1, plaintext string) (string, error) {
	return fmt.Sprintf("%s|%x|%s", keyName(secrets), plaintext, rand.Text()), nil
}

func (a keyedAgent) Decrypt(_ context.Context, secrets apitype.SecretsProvidersV1, ciphertext string) (plaintext string, _ error) {
	parts := strings.Split(ciphertext, "|")
	if len(parts) == 1 && secrets.Type == passphrase.Type && a.lacks != secrets.Type {
		// The model of the engine has encrypted this one.
		return a.agent.Decrypt(context.Background(), secrets, ciphertext)
	}
	if parts[0] != keyName(secrets) || secrets.Type == a.lacks {
		return "", errors.New("wrong key")
	}
	_, err := fmt.Sscanf(parts[1], "%x", &plaintext)
	return plaintext, err
}

func keyedSession(store *memstore.Store, lacks string) *session.Session {
	return startSession(diy.New(store), keyedAgent{lacks: lacks}, protocol.Settings{})
}

// withSecrets returns a stack with secrets in a resource, an output and its configuration. They are "first" after run 3, and
// "second" after run 4.
func withSecrets(t *testing.T) *memstore.Store {
	store := deployedStack(t)
	for _, value := range []string{`"first"`, `"second"`} {
		encrypted := func() string {
			ciphertext, _ := keyedAgent{}.Encrypt(t.Context(), passphrase, value)
			return ciphertext
		}
		secret := func() any { return map[string]any{sig.Key: sig.Secret, "ciphertext": encrypted()} }
		s := keyedSession(store, "")
		stored, err := s.Stacks.Export(t.Context(), stack)
		require.NoError(t, err)
		snapshot := convert[*records.Snapshot](stored)
		for _, state := range snapshot.Resources {
			switch {
			case state.URN == stack.RootURN():
				state.Outputs["token"] = secret()
			case state.IsProvider():
				state.Inputs, state.Outputs = nil, nil
			case state.Manages():
				state.Inputs["nested"], state.Outputs["password"] = []any{map[string]any{"deep": secret()}}, secret()
			}
		}
		require.NoError(t, s.Stacks.Import(t.Context(), stack, snapshot))

		body, err := (&records.Record{Kind: records.KindConfig, Config: map[string]apitype.ConfigValue{
			"shop:plain": {String: "x"}, "shop:text": {String: encrypted(), Secret: true},
			"shop:object": {String: `{"a":[{"secure":"` + encrypted() + `"}]}`, Secret: true, Object: true},
		}}).Encode()
		require.NoError(t, err)
		key := diy.RecordsPrefix + stack.Key(records.KindConfig, "")
		old, err := store.Get(t.Context(), key)
		require.NoError(t, err)
		_, err = store.Update(t.Context(), key, body, old.Version)
		require.NoError(t, err)
	}
	return store
}

// requireOpens wants every way of reading the stack to give secrets that the key which comes with them opens, and returns that key.
func requireOpens(t *testing.T, store *memstore.Store, want string) apitype.SecretsProvidersV1 {
	t.Helper()
	check := func(secrets *apitype.SecretsProvidersV1, record *records.Record, count int, want string) {
		require.Len(t, record.Ciphertexts(), count)
		for _, ciphertext := range record.Ciphertexts() {
			plaintext, err := keyedAgent{}.Decrypt(t.Context(), *secrets, ciphertext)
			require.NoError(t, err)
			require.Equal(t, `"`+want+`"`, plaintext)
		}
	}
	s := keyedSession(store, "")
	snapshot, err := s.Stacks.Export(t.Context(), stack)
	require.NoError(t, err)
	check(snapshot.Secrets, &records.Record{States: snapshot.Resources}, 5, want)

	_, err = s.Store.Describe(t.Context(), stack)
	require.NoError(t, err)
	outputs, err := s.Stacks.Outputs(t.Context(), stack)
	require.NoError(t, err)
	check(outputs.SecretsProviders, &records.Record{Value: outputs.Outputs}, 1, want)

	config, err := s.Stacks.LastConfig(t.Context(), stack)
	require.NoError(t, err)
	check(snapshot.Secrets, &records.Record{Config: config}, 2, "second")

	checkpoint, err := diy.New(store).Checkpoint(t.Context(), stack)
	require.NoError(t, err)
	check(checkpoint.Snapshot.Secrets, &records.Record{States: checkpoint.Snapshot.Resources}, 1, want)
	return *snapshot.Secrets
}

func changeKey(store *memstore.Store, lacks string) (protocol.KeyChangeResult, error) {
	request := protocol.KeyChangeRequest{Stack: stack, From: &passphrase, To: newKey}
	return keyedSession(store, lacks).Stacks.ChangeKey(context.Background(), request, func() error { return nil })
}

func requireNothingUnderTheOldKey(t *testing.T, store *memstore.Store) {
	for _, key := range keysOf(t, store) {
		object, err := store.Get(t.Context(), key)
		require.NoError(t, err)
		require.NotContains(t, string(object.Body), keyName(passphrase), key)
	}
}

func TestAChangeOfKeySurvivesAKillAtEveryWrite(t *testing.T) {
	t.Parallel()
	change := func(store *memstore.Store) error {
		_, err := changeKey(store, "")
		return err
	}
	killAtEveryWrite(t, withSecrets(t), change, func(t *testing.T, store *memstore.Store) {
		key := requireOpens(t, store, "second")

		// The stack can be changed before the change of key is finished.
		restored := store.Clone()
		_, err := restoreWith(keyedSession(restored, ""), protocol.Point{Run: 3})
		require.NoError(t, err)
		require.Equal(t, key.Type, requireOpens(t, restored, "first").Type)

		for _, store := range []*memstore.Store{restored, store} {
			result, err := changeKey(store, "")
			require.NoError(t, err)
			require.Equal(t, protocol.KeyChangeResult{Secrets: 7}, result)
			requireNothingUnderTheOldKey(t, store)
		}
		require.True(t, secrecy.SameKey(&newKey, new(requireOpens(t, store, "second"))))

		// Going back past the change does not need the old key.
		_, err = restoreWith(keyedSession(store, passphrase.Type), protocol.Point{Run: 3})
		require.NoError(t, err)
		require.True(t, secrecy.SameKey(&newKey, new(requireOpens(t, store, "first"))))
	})
}

func TestARestoreEncryptsAgainWhatTheLogHasUnderAnEarlierKey(t *testing.T) {
	t.Parallel()
	store := withSecrets(t)
	request := protocol.KeyChangeRequest{Stack: stack, From: &passphrase, To: newKey}
	_, err := keyedSession(store, "").Stacks.ChangeKey(t.Context(), request, func() error { return errCrashed })
	require.ErrorContains(t, err, "run the same command again")
	result, err := changeKey(store, passphrase.Type)
	require.NoError(t, err)
	require.True(t, result.EntriesLeft)

	_, err = restoreWith(keyedSession(store, passphrase.Type), protocol.Point{Run: 3})
	require.True(t, refusal.Is(err, refusal.SecretsMismatch), "%v", err)
	requireOpens(t, store, "second")
	_, err = restoreWith(keyedSession(store, ""), protocol.Point{Run: 3})
	require.NoError(t, err)
	require.True(t, secrecy.SameKey(&newKey, new(requireOpens(t, store, "first"))))
}

func TestAKeyThatCannotBeOpenedIsNotChanged(t *testing.T) {
	t.Parallel()
	store := withSecrets(t)
	_, err := changeKey(store, passphrase.Type)
	require.True(t, refusal.Is(err, refusal.SecretsMismatch), "%v", err)
	require.True(t, secrecy.SameKey(&passphrase, new(requireOpens(t, store, "second"))))
	require.Len(t, runsOf(t, store), 4)
}

func TestARunThatReadTheStackUnderItsOldKeyWritesNothing(t *testing.T) {
	t.Parallel()
	store, objects := twoQueues(t)
	stale := newScript(t, store, objects, agent{})
	_, err := sessionOn(store).Stacks.ChangeKey(t.Context(), protocol.KeyChangeRequest{Stack: stack, From: &passphrase, To: newKey}, func() error { return nil })
	require.NoError(t, err)
	require.False(t, stale.send(stale.beginCreate(1, "c")))
	_, err = stale.end()
	require.ErrorContains(t, err, "has changed its key")
	require.Nil(t, storedRecord(t, store, "c"))
}

func TestACommandThatReadTheStackUnderItsOldKeyDoesNotGetItToItself(t *testing.T) {
	t.Parallel()
	store := withSecrets(t)
	stale, err := keyedSession(store, "").Store.Open(t.Context(), stack)
	require.NoError(t, err)
	_, err = changeKey(store, "")
	require.NoError(t, err)
	defer stale.Ledger.Release(t.Context())
	require.ErrorContains(t, stale.TakeExclusive(t.Context()), "has changed its key")
}

func TestAnOutputThatBecomesASecretIsHiddenInTheLogBeforeItIsWritten(t *testing.T) {
	t.Parallel()
	const plain = "was-in-the-clear"
	from, objects := newStack(t), newCloud()
	require.NoError(t, deploy(sessionOn(from), objects, program{outputs: map[string]any{"out": plain}}))
	ciphertext, _ := keyedAgent{}.Encrypt(t.Context(), passphrase, `"`+plain+`"`)
	next := program{resources: []spec{{key: "a", name: "a"}}, outputs: map[string]any{"out": map[string]any{sig.Key: sig.Secret, "ciphertext": ciphertext}}}
	update := func(store *memstore.Store) error {
		return deploy(keyedSession(store, ""), newCloud(), next)
	}
	var afterTheWrite int
	killAtEveryWrite(t, from, update, func(t *testing.T, store *memstore.Store) {
		output, err := store.Get(t.Context(), diy.RecordsPrefix+stack.Key(records.KindOutput, "out"))
		require.NoError(t, err)
		if !strings.Contains(string(output.Body), plain) {
			afterTheWrite++
			entry, err := store.Get(t.Context(), diy.RecordsPrefix+"log/shop/dev/000000/00000003")
			require.NoError(t, err)
			require.NotContains(t, string(entry.Body), plain)
		}
	})
	require.Positive(t, afterTheWrite)
}
