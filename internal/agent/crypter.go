package agent

import (
	"context"
	"errors"

	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
)

// stackCrypter is the [config.Crypter] of one stack. It gets the key only when that is needed.
type stackCrypter struct {
	keys    *keys
	secrets *apitype.SecretsProvidersV1
}

func (c stackCrypter) manager() (secrets.Manager, error) {
	if c.secrets == nil {
		return nil, errors.New("the stack has no secrets provider")
	}
	return c.keys.manager(*c.secrets)
}

func (c stackCrypter) EncryptValue(ctx context.Context, plaintext string) (string, error) {
	manager, err := c.manager()
	if err != nil {
		return "", err
	}
	return manager.Encrypter().EncryptValue(ctx, plaintext)
}

func (c stackCrypter) DecryptValue(ctx context.Context, ciphertext string) (string, error) {
	manager, err := c.manager()
	if err != nil {
		return "", err
	}
	return manager.Decrypter().DecryptValue(ctx, ciphertext)
}

func (c stackCrypter) BatchEncrypt(ctx context.Context, plaintexts []string) ([]string, error) {
	return config.DefaultBatchEncrypt(ctx, c, plaintexts)
}

func (c stackCrypter) BatchDecrypt(ctx context.Context, ciphertexts []string) ([]string, error) {
	return config.DefaultBatchDecrypt(ctx, c, ciphertexts)
}
