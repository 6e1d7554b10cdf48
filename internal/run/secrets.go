package run

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// keyring decrypts one stack's secrets through the job, which alone has the key.
// It implements [config.Decrypter].
type keyring struct {
	agent      Agent
	secrets    *apitype.SecretsProvidersV1
	plaintexts sync.Map
}

func (k *keyring) DecryptValue(ctx context.Context, ciphertext string) (string, error) {
	if plaintext, ok := k.plaintexts.Load(ciphertext); ok {
		return plaintext.(string), nil
	}
	if k.secrets == nil {
		return "", errors.New("the stack has no secrets provider")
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

func (k *keyring) decrypt(ctx context.Context) records.Decrypt {
	return func(ciphertext string) (string, error) { return k.DecryptValue(ctx, ciphertext) }
}

// secretsState is the state of Pulumi's passphrase and cloud secrets providers.
type secretsState struct {
	Salt         string `json:"salt"`
	URL          string `json:"url"`
	EncryptedKey []byte `json:"encryptedkey"`
}

func stateOf(secrets *apitype.SecretsProvidersV1) (state secretsState) {
	if secrets != nil {
		// A state that does not parse has no key, and so matches none.
		_ = json.Unmarshal(secrets.State, &state)
	}
	return state
}

func (s secretsState) hasKey() bool { return s.Salt != "" || len(s.EncryptedKey) > 0 }

// sameKey ignores a cloud provider's URL, which PULUMI_CLOUD_SECRET_OVERRIDE may change for one run.
func sameKey(a, b *apitype.SecretsProvidersV1) bool {
	x, y := stateOf(a), stateOf(b)
	return x.hasKey() && x.Salt == y.Salt && bytes.Equal(x.EncryptedKey, y.EncryptedKey)
}

func (h *header) secretsMismatch(what string) *refusal.Error {
	settings := "encryptionsalt: " + stateOf(h.secrets).Salt
	if state := stateOf(h.secrets); state.Salt == "" {
		settings = fmt.Sprintf("secretsprovider: %s\n  encryptedkey: %s", state.URL, base64.StdEncoding.EncodeToString(state.EncryptedKey))
	}
	return refusal.New(refusal.SecretsMismatch, "%s does not use the key that the secrets of stack %s are stored under", what, h.name).
		About(h.name.Key(records.KindSecrets, "")).
		WithFix("Put the stack's own settings in Pulumi.%s.yaml, and set again any secret that is there:\n  %s", h.name.Name, settings)
}

// ServiceSecrets refuses Pulumi Cloud as a secrets provider: the CLI would write our address into the state.
func ServiceSecrets() error {
	return refusal.New(refusal.UnsupportedOnRecords, "plunge cannot keep secrets for a stack, as Pulumi Cloud does").
		WithFix("Use a passphrase or a cloud key. For a state from Pulumi Cloud, first run there: " +
			"pulumi stack change-secrets-provider passphrase")
}
