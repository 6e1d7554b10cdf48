package twin

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"

	"github.com/pulumi/pulumi/pkg/v3/secrets/passphrase"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/stretchr/testify/require"
)

// withKeyService is a setup that keeps the key of the stack dev in a stand-in for Vault, whose encryption changes nothing.
// That halves the time of a command, which otherwise goes into deriving a key from the passphrase.
func withKeyService(s *side) {
	type texts struct {
		Plaintext  string `json:"plaintext"`
		Ciphertext string `json:"ciphertext"`
	}
	vault := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var given texts
		if err := json.NewDecoder(r.Body).Decode(&given); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		_ = json.NewEncoder(w).Encode(obj{"data": texts{Plaintext: given.Ciphertext, Ciphertext: given.Plaintext}})
	}))
	s.t.Cleanup(vault.Close)
	s.env["VAULT_SERVER_URL"], s.env["VAULT_SERVER_TOKEN"] = vault.URL, "test"
	s.initFlags = []string{"--secrets-provider", "hashivault://shop"}
}

// decrypter opens the secrets of a stack that has a passphrase, or that was set up by [withKeyService].
func (s *side) decrypter(provider *apitype.SecretsProvidersV1) config.Decrypter {
	state := parse[struct {
		Salt         string
		EncryptedKey []byte
	}](s.t, string(provider.State))
	if provider.Type == passphrase.Type {
		manager, err := passphrase.GetPassphraseSecretsManager(s.env["PULUMI_CONFIG_PASSPHRASE"], state.Salt)
		require.NoError(s.t, err)
		return manager.Decrypter()
	}
	key, err := base64.StdEncoding.DecodeString(string(state.EncryptedKey))
	require.NoError(s.t, err)
	return config.NewSymmetricCrypter(key)
}
