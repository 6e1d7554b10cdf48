package secrecy

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
)

// KeySettings is what Pulumi stores about a passphrase or cloud secrets provider, under `secrets_providers.state` in an
// export. It identifies the stack's key, but is not enough to decrypt anything.
type KeySettings struct {
	// Salt is set only for a passphrase. It is `encryptionsalt` in Pulumi.<stack>.yaml.
	Salt string `json:"salt"`
	// URL names a key in a cloud's key service, as in awskms://alias/name. It is `secretsprovider` in that file.
	URL string `json:"url"`
	// EncryptedKey is the stack's key, encrypted with the key at URL. It is `encryptedkey` in that file.
	EncryptedKey []byte `json:"encryptedkey"`
}

// KeySettingsOf decodes a secrets provider's settings. They are empty if the provider is nil.
func KeySettingsOf(provider *apitype.SecretsProvidersV1) (settings KeySettings) {
	if provider != nil {
		// Settings that are not JSON stay empty, so the provider has no key and matches no other.
		_ = json.Unmarshal(provider.State, &settings)
	}
	return settings
}

// HasKey reports whether a secrets provider is a passphrase or a cloud key, the two kinds that plunge can use. It is
// false for nil, and for Pulumi Cloud's own provider, whose key stays with that service.
func HasKey(provider *apitype.SecretsProvidersV1) bool {
	settings := KeySettingsOf(provider)
	return settings.Salt != "" || len(settings.EncryptedKey) > 0
}

// SameKey reports whether two secrets providers encrypt with one key. It ignores a cloud provider's URL, which
// PULUMI_CLOUD_SECRET_OVERRIDE may change for one run. A provider for which [HasKey] is false matches none, not even
// itself.
func SameKey(a, b *apitype.SecretsProvidersV1) bool {
	x, y := KeySettingsOf(a), KeySettingsOf(b)
	return HasKey(a) && x.Salt == y.Salt && bytes.Equal(x.EncryptedKey, y.EncryptedKey)
}

// IsKeyOf reports whether a stack's configuration file names a secrets provider's key.
func IsKeyOf(file *workspace.ProjectStack, provider *apitype.SecretsProvidersV1) bool {
	settings := KeySettingsOf(provider)
	return HasKey(provider) && file.EncryptionSalt == settings.Salt && file.EncryptedKey == base64.StdEncoding.EncodeToString(settings.EncryptedKey)
}

// Describe names a secrets provider for a message. It leaves out the options of a cloud key's URL.
func Describe(provider *apitype.SecretsProvidersV1) string {
	url, _, _ := strings.Cut(KeySettingsOf(provider).URL, "?")
	return cmp.Or(url, "a new passphrase")
}
