// Package keyring encrypts and decrypts one stack's secrets on the host, and converts a resource's properties between
// the form that a record stores and the form that a provider is sent. It also remembers which secrets have been in use,
// so that they can be masked in messages.
//
// The key itself stays with the job, which does each encryption and decryption. The package must not know the store or any provider.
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

// Crypter is the job, which alone has a stack's key.
type Crypter interface {
	Decrypt(ctx context.Context, secrets apitype.SecretsProvidersV1, ciphertext string) (string, error)
	Encrypt(ctx context.Context, secrets apitype.SecretsProvidersV1, plaintext string) (string, error)
}

// Keyring asks the job to encrypt and decrypt, and remembers each answer. It implements [config.Crypter].
type Keyring struct {
	// Provider is the stack's secrets provider. It is nil for a stack that stock Pulumi created without one.
	Provider *apitype.SecretsProvidersV1

	job        Crypter
	plaintexts sync.Map
}

// New returns the keyring of a stack with that secrets provider, which may be nil.
func New(job Crypter, provider *apitype.SecretsProvidersV1) *Keyring {
	return &Keyring{job: job, Provider: provider}
}

var errNoSecretsProvider = errors.New("the stack has no secrets provider")

func (k *Keyring) DecryptValue(ctx context.Context, ciphertext string) (string, error) {
	if plaintext, ok := k.plaintexts.Load(ciphertext); ok {
		return plaintext.(string), nil
	}
	if k.Provider == nil {
		return "", errNoSecretsProvider
	}
	plaintext, err := k.job.Decrypt(ctx, *k.Provider, ciphertext)
	if err == nil {
		k.plaintexts.Store(ciphertext, plaintext)
	}
	return plaintext, err
}

func (k *Keyring) BatchDecrypt(ctx context.Context, ciphertexts []string) ([]string, error) {
	return config.DefaultBatchDecrypt(ctx, k, ciphertexts)
}

func (k *Keyring) EncryptValue(ctx context.Context, plaintext string) (string, error) {
	if k.Provider == nil {
		return "", errNoSecretsProvider
	}
	ciphertext, err := k.job.Encrypt(ctx, *k.Provider, plaintext)
	if err == nil {
		k.plaintexts.Store(ciphertext, plaintext)
	}
	return ciphertext, err
}

func (k *Keyring) BatchEncrypt(ctx context.Context, plaintexts []string) ([]string, error) {
	return config.DefaultBatchEncrypt(ctx, k, plaintexts)
}

// Decrypter returns the function that package records uses to compare secrets.
func (k *Keyring) Decrypter(ctx context.Context) records.Decrypt {
	return func(ciphertext string) (string, error) { return k.DecryptValue(ctx, ciphertext) }
}

// EncryptAll encrypts, in place, the secrets that an export with --show-secrets has in the clear.
func (k *Keyring) EncryptAll(ctx context.Context, states []*records.State) (err error) {
	secrecy.Each(states, func(_ *records.State, secret map[string]any) {
		if plaintext, ok := secret["plaintext"].(string); ok && err == nil {
			delete(secret, "plaintext")
			secret["ciphertext"], err = k.EncryptValue(ctx, plaintext)
		}
	})
	return cmp.Or(err, secrecy.CheckEncrypted(states))
}
