package simulation

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/records"
)

// secretPrefix begins every secret, so that one search finds any of them.
const secretPrefix = "hunter2-"

// job is the side of plunge that has the keys, the plugins and the terminal.
type job struct{ *process }

// passphrase returns the secrets provider with that salt.
func passphrase(salt string) apitype.SecretsProvidersV1 {
	return apitype.SecretsProvidersV1{Type: "passphrase", State: []byte(`{"salt":"` + salt + `"}`)}
}

func saltOf(secrets apitype.SecretsProvidersV1) string {
	return strings.Split(string(secrets.State), `"`)[3]
}

func (job) StackOpened(context.Context, records.Stack, apitype.SecretsProvidersV1) error { return nil }

func (job) NewSecrets(_ context.Context, stack records.Stack) (apitype.SecretsProvidersV1, error) {
	return passphrase("v1:" + stack.Name), nil
}

// Encrypt returns the salt, the plaintext in hexadecimal, and a number that makes each ciphertext a new one.
func (j job) Encrypt(_ context.Context, secrets apitype.SecretsProvidersV1, plaintext string) (string, error) {
	return fmt.Sprintf("%s/%x/%d", saltOf(secrets), plaintext, j.world.nonces.Add(1)), nil
}

func (job) Decrypt(_ context.Context, secrets apitype.SecretsProvidersV1, ciphertext string) (string, error) {
	if !strings.HasPrefix(ciphertext, saltOf(secrets)+"/") {
		return "", errors.New("the secret is under another key")
	}
	return decryptWithAnyKey(ciphertext)
}

func decryptWithAnyKey(ciphertext string) (string, error) {
	plaintext, err := hex.DecodeString(strings.Split(ciphertext, "/")[1])
	return string(plaintext), err
}

func (j job) Notify(_ context.Context, text string) { j.world.locked(func() { j.tell(text) }) }

func (job) Progress(context.Context, string) {}

func (j job) FindPlugin(context.Context, protocol.PluginSpec) (provider.Plugin, error) {
	return &plugin{process: j.process}, nil
}
