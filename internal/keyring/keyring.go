// Package keyring lets the host work with stored states that have encrypted secrets in them. A [Keyring] converts one
// stack's properties between the form that a state stores and the form that a provider is sent, and reads and edits tags
// that may be secret. [KnownSecrets] collects the secrets that a command has used, so that they can be masked in messages.
//
// The host is the side of plunge that holds the store. The job is the side that runs pulumi, perhaps on another machine.
// Only the job has a stack's key, so the host asks it for each encryption and decryption. The package must not know the
// key or the store, and calls no resource provider.
package keyring

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"

	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
)

// Crypter encrypts and decrypts with the key of the secrets provider that it is given. The job implements it.
type Crypter interface {
	Decrypt(ctx context.Context, secrets apitype.SecretsProvidersV1, ciphertext string) (string, error)
	Encrypt(ctx context.Context, secrets apitype.SecretsProvidersV1, plaintext string) (string, error)
}

// Keyring encrypts and decrypts one stack's secrets by asking the job. It implements [config.Crypter], and is safe for
// concurrent use as long as SecretsProvider is not being changed.
type Keyring struct {
	// SecretsProvider is the stack's secrets provider, not a resource provider. It is nil while the stack has none, as when stock
	// Pulumi created it without one, and then nothing can be encrypted or decrypted. Callers set it once the stack has one.
	SecretsProvider *apitype.SecretsProvidersV1

	job Crypter
	// plaintexts maps each ciphertext that the job has decrypted or made to its plaintext.
	plaintexts sync.Map
}

// New returns the keyring of a stack with that secrets provider, which may be nil.
func New(job Crypter, provider *apitype.SecretsProvidersV1) *Keyring {
	return &Keyring{job: job, SecretsProvider: provider}
}

var errNoSecretsProvider = errors.New("the stack has no secrets provider")

// DecryptValue returns a ciphertext's plaintext. It asks the job only for a ciphertext that this keyring has not yet
// decrypted or made. A failure is not remembered, so the next call asks again.
func (k *Keyring) DecryptValue(ctx context.Context, ciphertext string) (string, error) {
	if plaintext, ok := k.plaintexts.Load(ciphertext); ok {
		return plaintext.(string), nil
	}
	if k.SecretsProvider == nil {
		return "", errNoSecretsProvider
	}
	plaintext, err := k.job.Decrypt(ctx, *k.SecretsProvider, ciphertext)
	if err == nil {
		k.plaintexts.Store(ciphertext, plaintext)
	}
	return plaintext, err
}

// BatchDecrypt calls [Keyring.DecryptValue] for each ciphertext.
func (k *Keyring) BatchDecrypt(ctx context.Context, ciphertexts []string) ([]string, error) {
	return config.DefaultBatchDecrypt(ctx, k, ciphertexts)
}

// EncryptValue has the job encrypt a plaintext. Each call may give a different ciphertext for the same plaintext.
func (k *Keyring) EncryptValue(ctx context.Context, plaintext string) (string, error) {
	if k.SecretsProvider == nil {
		return "", errNoSecretsProvider
	}
	ciphertext, err := k.job.Encrypt(ctx, *k.SecretsProvider, plaintext)
	if err == nil {
		k.plaintexts.Store(ciphertext, plaintext)
	}
	return ciphertext, err
}

// BatchEncrypt calls [Keyring.EncryptValue] for each plaintext.
func (k *Keyring) BatchEncrypt(ctx context.Context, plaintexts []string) ([]string, error) {
	return config.DefaultBatchEncrypt(ctx, k, plaintexts)
}

// Decrypter returns [Keyring.DecryptValue] bound to ctx, for code that takes a [records.Decrypt].
func (k *Keyring) Decrypter(ctx context.Context) records.Decrypt {
	return func(ciphertext string) (string, error) { return k.DecryptValue(ctx, ciphertext) }
}

// EncryptAll encrypts, in place, the secrets that `pulumi stack export --show-secrets` has left in the clear. It leaves
// ciphertext as it is, and fails if any secret is still in the clear afterwards. After an error the states must not be
// stored, since the secret that could not be encrypted has lost its value.
func (k *Keyring) EncryptAll(ctx context.Context, states []*records.State) (err error) {
	secrecy.Each(states, func(_ *records.State, secret map[string]any) {
		if plaintext, ok := secret["plaintext"].(string); ok && err == nil {
			delete(secret, "plaintext")
			secret["ciphertext"], err = k.EncryptValue(ctx, plaintext)
		}
	})
	return cmp.Or(err, secrecy.CheckEncrypted(states))
}
