package keyring

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/mask"
)

type configuration = map[string]apitype.ConfigValue

func secretSetting(plaintext string) configuration {
	return configuration{"shop:key": {Secret: true, String: ciphertextOf(plaintext)}}
}

func TestWhichTextsAreMasked(t *testing.T) {
	// The state's URN ends in "orders", and its ID is "queue-4711".
	for name, test := range map[string]struct {
		inputs, outputs, call obj
		config                configuration
		text                  string
		masked                bool
	}{
		"a secret input":                     {inputs: obj{"a": encrypted("hunter2")}, text: "hunter2", masked: true},
		"a text deep in a secret output":     {outputs: obj{"a": encrypted(obj{"b": []any{"hunter2"}})}, text: "hunter2", masked: true},
		"a secret after one that is lost":    {inputs: obj{"a": undecryptable()}, outputs: obj{"a": encrypted("hunter2")}, text: "hunter2", masked: true},
		"a plain input":                      {inputs: obj{"a": "blue"}, text: "blue"},
		"a plain input in a secret output":   {inputs: obj{"a": "blue"}, outputs: obj{"a": encrypted("blue")}, text: "blue"},
		"a secret input in a plain output":   {inputs: obj{"a": encrypted("hunter2")}, outputs: obj{"a": "hunter2"}, text: "hunter2", masked: true},
		"a secret in a call":                 {call: obj{"a": marked("hunter2")}, text: "hunter2", masked: true},
		"a plain value in a call":            {call: obj{"a": "blue"}, text: "blue"},
		"a secret setting":                   {config: secretSetting("hunter2"), text: "hunter2", masked: true},
		"a plain setting":                    {config: configuration{"shop:a": {String: ciphertextOf("blue")}}, text: "blue"},
		"a state's secret in a URN":          {outputs: obj{"a": encrypted("orders")}, text: "orders"},
		"a secret setting in a URN":          {config: secretSetting("orders"), text: "orders"},
		"a state's secret in an ID":          {outputs: obj{"a": encrypted("4711")}, text: "4711"},
		"a call's secret in an ID":           {call: obj{"a": marked("4711")}, text: "4711"},
		"a secret setting in an ID":          {config: secretSetting("4711"), text: "4711", masked: true},
		"that setting, and in the state too": {config: secretSetting("4711"), inputs: obj{"a": encrypted("4711")}, text: "4711", masked: true},
		"a secret inside an object setting": {
			config: configuration{"shop:db": {Secret: true, Object: true, String: jsonOf(obj{"password": obj{"secure": ciphertextOf("hunter2")}})}},
			text:   "hunter2", masked: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := test.text
			if test.masked {
				want = mask.Placeholder
			}
			keys, _ := newKeyring()
			var configFirst, configLast KnownSecrets
			configFirst.IncludeConfig(keys, test.config)
			for _, known := range []*KnownSecrets{&configFirst, &configLast} {
				known.IncludeStates(keys, queueWith(test.inputs, test.outputs))
				known.IncludeProperties(structOf(t, test.call), nil)
			}
			configLast.IncludeConfig(keys, test.config)

			require.Equal(t, want, configFirst.Mask(t.Context()).Conceal(test.text))
			require.Equal(t, want, configLast.Mask(t.Context()).Conceal(test.text))
		})
	}
}

func TestNothingIsDecryptedUntilAMaskIsNeeded(t *testing.T) {
	keys, job := newKeyring()
	var known KnownSecrets
	known.IncludeStates(keys, queueWith(obj{"a": encrypted("hunter2")}, nil))
	known.IncludeConfig(keys, secretSetting("hunter3"))
	known.MakeSecret(t.Context(), structOf(t, obj{"name": "orders", "size": 2}), obj{"name": "orders"})
	require.Zero(t, job.decrypts)

	known.Mask(t.Context())
	require.Equal(t, 2, job.decrypts)
}

func TestAMaskHasTheSecretsThatWereIncludedSinceTheLastOne(t *testing.T) {
	keys, _ := newKeyring()
	var known KnownSecrets
	concealed := func() string { return known.Mask(t.Context()).Conceal("hunter2 hunter3 4711") }
	require.Equal(t, "hunter2 hunter3 4711", concealed())

	known.IncludeStates(keys, queueWith(obj{"a": encrypted("hunter2"), "b": encrypted("4711")}, nil))
	require.Equal(t, "[secret] hunter3 4711", concealed())
	known.IncludeProperties(structOf(t, obj{"a": marked("hunter3")}))
	require.Equal(t, "[secret] [secret] 4711", concealed())
	known.IncludeConfig(keys, secretSetting("4711"))
	require.Equal(t, "[secret] [secret] [secret]", concealed())
}

func TestACancelledRunsErrorsAreMaskedToo(t *testing.T) {
	keys, _ := newKeyring()
	var known KnownSecrets
	known.IncludeStates(keys, queueWith(obj{"a": encrypted("hunter2")}, nil))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.True(t, known.Mask(ctx).Finds("hunter2"))
}

func TestSecretsCanBeIncludedAndMaskedConcurrently(t *testing.T) {
	keys, _ := newKeyring()
	var known KnownSecrets
	var group sync.WaitGroup
	concealed := make([]string, 8)
	for i := range concealed {
		stored, sent := fmt.Sprint("stored-", i), fmt.Sprint("sent-", i)
		call := structOf(t, obj{"a": marked(sent)})
		group.Go(func() {
			known.IncludeStates(keys, queueWith(obj{"a": encrypted(stored)}, nil))
			known.IncludeProperties(call)
			concealed[i] = known.Mask(t.Context()).Conceal(stored + " " + sent)
		})
	}
	group.Wait()
	for _, text := range concealed {
		require.Equal(t, "[secret] [secret]", text)
	}
}

func TestASecretThatAProviderReadsBackIsNotStoredInTheClear(t *testing.T) {
	keys, _ := newKeyring()
	var known KnownSecrets
	known.IncludeConfig(keys, secretSetting("hunter2"))
	stored := obj{"token": encrypted("old"), "note": "hunter2 was here"}
	live := structOf(t, obj{"policy": "allow hunter2", "token": "rotated", "note": "hunter2 was here", "name": "orders"})

	known.MakeSecret(t.Context(), live, stored)
	next, err := keys.ToStore(t.Context(), stored, live, nil)
	require.NoError(t, err)
	require.Equal(t, obj{"policy": marked("allow hunter2"), "token": marked("rotated"), "note": "hunter2 was here", "name": "orders"}, decrypted(t, next))
}

// failingOnce is a key service that does not answer its first request.
type failingOnce struct {
	*fakeJob
	hasFailed bool
}

func (j *failingOnce) Decrypt(ctx context.Context, secrets apitype.SecretsProvidersV1, ciphertext string) (string, error) {
	if !j.hasFailed {
		j.hasFailed = true
		return "", errors.New("the key service did not answer")
	}
	return j.fakeJob.Decrypt(ctx, secrets, ciphertext)
}

func TestASecretIsMaskedOnceTheKeyServiceAnswersAgain(t *testing.T) {
	for name, include := range map[string]func(*KnownSecrets, *Keyring){
		"in a state": func(k *KnownSecrets, keys *Keyring) {
			k.IncludeStates(keys, queueWith(obj{"password": encrypted("hunter2")}, nil))
		},
		"in the configuration": func(k *KnownSecrets, keys *Keyring) { k.IncludeConfig(keys, secretSetting("hunter2")) },
	} {
		t.Run(name, func(t *testing.T) {
			working, job := newKeyring()
			var known KnownSecrets
			include(&known, New(&failingOnce{fakeJob: job}, working.SecretsProvider))
			known.Mask(t.Context())
			require.NotContains(t, known.Mask(t.Context()).Conceal("rejected hunter2"), "hunter2")
		})
	}
}
