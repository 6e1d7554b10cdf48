package run

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
)

// keyring decrypts and encrypts one stack's secrets through the job, which alone has the key.
// It implements [config.Crypter].
type keyring struct {
	agent      Agent
	secrets    *apitype.SecretsProvidersV1
	plaintexts sync.Map
}

var errNoSecretsProvider = errors.New("the stack has no secrets provider")

func (k *keyring) DecryptValue(ctx context.Context, ciphertext string) (string, error) {
	if plaintext, ok := k.plaintexts.Load(ciphertext); ok {
		return plaintext.(string), nil
	}
	if k.secrets == nil {
		return "", errNoSecretsProvider
	}
	plaintext, err := k.agent.Decrypt(ctx, *k.secrets, ciphertext)
	if err == nil {
		k.plaintexts.Store(ciphertext, plaintext)
	}
	return plaintext, err
}

func (k *keyring) BatchDecrypt(ctx context.Context, ciphertexts []string) ([]string, error) {
	return config.DefaultBatchDecrypt(ctx, k, ciphertexts)
}

func (k *keyring) EncryptValue(ctx context.Context, plaintext string) (string, error) {
	if k.secrets == nil {
		return "", errNoSecretsProvider
	}
	ciphertext, err := k.agent.Encrypt(ctx, *k.secrets, plaintext)
	if err == nil {
		k.plaintexts.Store(ciphertext, plaintext)
	}
	return ciphertext, err
}

func (k *keyring) BatchEncrypt(ctx context.Context, plaintexts []string) ([]string, error) {
	return config.DefaultBatchEncrypt(ctx, k, plaintexts)
}

func (k *keyring) decrypt(ctx context.Context) records.Decrypt {
	return func(ciphertext string) (string, error) { return k.DecryptValue(ctx, ciphertext) }
}

func (h *header) secretsMismatch(what string) *refusal.Error {
	settings := "encryptionsalt: " + secrecy.KeySettingsOf(h.secrets).Salt
	if state := secrecy.KeySettingsOf(h.secrets); state.Salt == "" {
		settings = fmt.Sprintf("secretsprovider: %s\n  encryptedkey: %s", state.URL, base64.StdEncoding.EncodeToString(state.EncryptedKey))
	}
	return refusal.New(refusal.SecretsMismatch, "%s does not use the key that the secrets of stack %s are stored under", what, h.name).
		About(h.name.Key(records.KindSecrets, "")).
		WithFix("Put the stack's own settings in its configuration file (by default Pulumi.%s.yaml), and set again any secret there:\n  %s",
			h.name.Name, settings)
}

// ServiceSecrets refuses Pulumi Cloud as a secrets provider: the CLI would write our address into the state.
func ServiceSecrets() error {
	return refusal.New(refusal.UnsupportedOnRecords, "plunge cannot keep secrets for a stack, as Pulumi Cloud does").
		WithFix("Use a passphrase or a cloud key. For a stack in Pulumi Cloud, run `pulumi stack change-secrets-provider passphrase` there\n" +
			"and export it again; or export it with --show-secrets, and give that to `plunge stack adopt --file`.")
}

// eachSecret calls visit with the JSON object of each secret in the states.
func eachSecret(states []*records.State, visit func(state *records.State, secret map[string]any)) {
	for _, state := range states {
		var walk func(value any)
		walk = func(value any) {
			switch value := value.(type) {
			case map[string]any:
				if value[sig.Key] == sig.Secret {
					visit(state, value)
					return
				}
				for _, member := range value {
					walk(member)
				}
			case []any:
				for _, element := range value {
					walk(element)
				}
			}
		}
		walk([]any{state.Inputs, state.Outputs, state.ReplacementTrigger})
	}
}

func isInClear(secret map[string]any) bool {
	return secret["plaintext"] != nil || secret["value"] != nil
}

func countSecrets(states []*records.State) (encrypted, inClear int) {
	eachSecret(states, func(_ *records.State, secret map[string]any) {
		if isInClear(secret) {
			inClear++
		} else {
			encrypted++
		}
	})
	return encrypted, inClear
}

// checkEncrypted keeps a secret in the clear out of the store, whatever the CLI sends.
func checkEncrypted(states []*records.State) (err error) {
	eachSecret(states, func(state *records.State, secret map[string]any) {
		if isInClear(secret) {
			err = refusal.New(refusal.SecretsMismatch, "a state holds a secret that is not encrypted").About(string(state.URN)).
				WithFix("Export the state again without --show-secrets.")
		}
	})
	return err
}

// encryptAll encrypts, in place, the secrets that an export with --show-secrets has in the clear.
func (k *keyring) encryptAll(ctx context.Context, states []*records.State) (err error) {
	eachSecret(states, func(_ *records.State, secret map[string]any) {
		if plaintext, ok := secret["plaintext"].(string); ok && err == nil {
			delete(secret, "plaintext")
			secret["ciphertext"], err = k.EncryptValue(ctx, plaintext)
		}
	})
	return cmp.Or(err, checkEncrypted(states))
}
