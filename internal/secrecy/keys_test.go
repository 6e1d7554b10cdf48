package secrecy

import (
	"encoding/json"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"
)

func providerOf(kind, settings string) *apitype.SecretsProvidersV1 {
	return &apitype.SecretsProvidersV1{Type: kind, State: json.RawMessage(settings)}
}

var (
	passphrase = providerOf("passphrase", `{"salt":"v1:one"}`)
	cloudKey   = providerOf("cloud", `{"url":"awskms://alias/one","encryptedkey":"b25l"}`)
)

func TestKeySettingsOfReadsWhatPulumiStores(t *testing.T) {
	require.Equal(t, KeySettings{Salt: "v1:one"}, KeySettingsOf(passphrase))
	require.Equal(t, KeySettings{URL: "awskms://alias/one", EncryptedKey: []byte("one")}, KeySettingsOf(cloudKey))
	require.Zero(t, KeySettingsOf(nil))
}

func TestOnlyAPassphraseOrACloudKeyHasAKeyAndMatchesItself(t *testing.T) {
	for name, c := range map[string]struct {
		provider *apitype.SecretsProvidersV1
		want     bool
	}{
		"a passphrase":     {passphrase, true},
		"a cloud key":      {cloudKey, true},
		"no provider":      {nil, false},
		"Pulumi Cloud":     {providerOf("service", `{"url":"https://api.example.invalid","owner":"acme","project":"app","stack":"dev"}`), false},
		"only a URL":       {providerOf("cloud", `{"url":"awskms://alias/one","encryptedkey":""}`), false},
		"no settings":      {providerOf("passphrase", ""), false},
		"damaged settings": {providerOf("passphrase", `{"salt":"v1:one"`), false},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.want, HasKey(c.provider))
			require.Equal(t, c.want, SameKey(c.provider, c.provider))
		})
	}
}

func TestSameKeyComparesTheKeyAndNothingElse(t *testing.T) {
	for name, c := range map[string]struct {
		a, b *apitype.SecretsProvidersV1
		want bool
	}{
		"one salt, in indented JSON": {passphrase, providerOf("passphrase", "{\n  \"salt\": \"v1:one\"\n}"), true},
		"one key at another URL":     {cloudKey, providerOf("cloud", `{"url":"awskms://alias/two","encryptedkey":"b25l"}`), true},
		"another salt":               {passphrase, providerOf("passphrase", `{"salt":"v1:two"}`), false},
		"another key at one URL":     {cloudKey, providerOf("cloud", `{"url":"awskms://alias/one","encryptedkey":"dHdv"}`), false},
		"another kind":               {passphrase, cloudKey, false},
		"no provider":                {passphrase, nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.want, SameKey(c.a, c.b))
			require.Equal(t, c.want, SameKey(c.b, c.a))
		})
	}
}
