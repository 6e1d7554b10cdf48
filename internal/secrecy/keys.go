package secrecy

import (
	"bytes"
	"encoding/json"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
)

// KeySettings is the stored state of Pulumi's passphrase and cloud secrets providers.
type KeySettings struct {
	Salt         string `json:"salt"`
	URL          string `json:"url"`
	EncryptedKey []byte `json:"encryptedkey"`
}

// KeySettingsOf decodes a secrets provider's state. The provider may be nil.
func KeySettingsOf(provider *apitype.SecretsProvidersV1) (settings KeySettings) {
	if provider != nil {
		// A state that does not parse has no key, and so matches none.
		_ = json.Unmarshal(provider.State, &settings)
	}
	return settings
}

// HasKey reports whether a secrets provider is a passphrase or a cloud key. Pulumi Cloud's own provider has no key in the state.
func HasKey(provider *apitype.SecretsProvidersV1) bool {
	settings := KeySettingsOf(provider)
	return settings.Salt != "" || len(settings.EncryptedKey) > 0
}

// SameKey reports whether two secrets providers encrypt with one key. It ignores a cloud provider's URL, which
// PULUMI_CLOUD_SECRET_OVERRIDE may change for one run.
func SameKey(a, b *apitype.SecretsProvidersV1) bool {
	x, y := KeySettingsOf(a), KeySettingsOf(b)
	return HasKey(a) && x.Salt == y.Salt && bytes.Equal(x.EncryptedKey, y.EncryptedKey)
}
