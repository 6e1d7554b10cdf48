package keyring

import (
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/stretchr/testify/require"
)

func textAsset() obj { return obj{sig.Key: sig.AssetSig, "hash": "abc123", "text": "the contents"} }

func TestEachFormOfStoredPropertiesKeepsWhatItsReceiverNeeds(t *testing.T) {
	const vpc = "urn:pulumi:dev::shop::aws:ec2/vpc:Vpc::net"
	stored := obj{
		"users":   []any{obj{"password": encrypted("hunter2")}},
		"code":    textAsset(),
		"vpc":     obj{sig.Key: sig.ResourceReference, "urn": vpc, "id": "vpc-1"},
		"unknown": plugin.UnknownStringValue,
	}
	keys, _ := newKeyring()

	plain, err := keys.Plain(stored)
	require.NoError(t, err)
	withSecrets, err := keys.WithSecrets(stored)
	require.NoError(t, err)
	forEngine, err := keys.ForEngine(stored)
	require.NoError(t, err)

	require.Equal(t, []any{obj{"password": "hunter2"}}, plain.AsMap()["users"])
	require.Equal(t, []any{obj{"password": marked("hunter2")}}, withSecrets.AsMap()["users"])
	for _, forProvider := range []obj{plain.AsMap(), withSecrets.AsMap()} {
		require.Equal(t, obj{sig.Key: sig.AssetSig, "hash": "abc123"}, forProvider["code"])
		require.Equal(t, "vpc-1", forProvider["vpc"])
		require.NotContains(t, forProvider, "unknown")
	}

	whole := forEngine.AsMap()
	require.Equal(t, []any{obj{"password": marked("hunter2")}}, whole["users"])
	require.Equal(t, textAsset(), whole["code"])
	require.Subset(t, whole["vpc"], stored["vpc"])
	require.Equal(t, plugin.UnknownStringValue, whole["unknown"])
}

func TestAStateThatCannotBeWhollyDecryptedIsAnError(t *testing.T) {
	good, bad := obj{"password": encrypted("hunter2")}, obj{"name": "orders", "password": undecryptable()}
	keys, _ := newKeyring()

	inputs, outputs, err := keys.PlainState(queueWith(bad, good))
	require.ErrorIs(t, err, errNoKey)
	require.Nil(t, inputs)
	require.Equal(t, obj{"password": "hunter2"}, outputs.AsMap())

	inputs, outputs, err = keys.PlainState(queueWith(good, bad))
	require.ErrorIs(t, err, errNoKey)
	require.Equal(t, obj{"password": "hunter2"}, inputs.AsMap())
	require.Nil(t, outputs)
}

func TestAnUnchangedPropertyKeepsItsStoredForm(t *testing.T) {
	keys, _ := newKeyring()
	stored := obj{"code": textAsset(), "password": encrypted("hunter2"), "size": 1.0, "gone": "soon"}
	before := jsonOf(stored)
	now := structOf(t, obj{"code": obj{sig.Key: sig.AssetSig, "hash": "abc123"}, "password": marked("hunter2"), "size": 2})

	next, err := keys.ToStore(t.Context(), stored, now, []resource.PropertyKey{"password"})
	require.NoError(t, err)
	require.Equal(t, obj{"code": textAsset(), "password": encrypted("hunter2"), "size": 2.0}, next)
	require.JSONEq(t, before, jsonOf(stored))
}

func TestAChangedSecretIsStoredEncrypted(t *testing.T) {
	for name, test := range map[string]struct {
		now, want any
		secret    []resource.PropertyKey
	}{
		"marked by the provider":  {now: marked("hunter3"), want: marked("hunter3")},
		"marked inside an object": {now: obj{"user": "ann", "key": marked("hunter3")}, want: obj{"user": "ann", "key": marked("hunter3")}},
		"an additional secret":    {now: "hunter3", secret: []resource.PropertyKey{"login"}, want: marked("hunter3")},
		"marked and additional":   {now: marked("hunter3"), secret: []resource.PropertyKey{"login"}, want: marked("hunter3")},
	} {
		t.Run(name, func(t *testing.T) {
			keys, _ := newKeyring()
			next, err := keys.ToStore(t.Context(), obj{"login": encrypted("hunter2")}, structOf(t, obj{"login": test.now, "name": "orders"}), test.secret)
			require.NoError(t, err)
			require.NotContains(t, jsonOf(next), "hunter3")
			require.Equal(t, obj{"login": test.want, "name": "orders"}, decrypted(t, next))
		})
	}
}

func TestANewlyStoredSecretHasTheFormThatJSONDecodesTo(t *testing.T) {
	keys, _ := newKeyring()
	next, err := keys.ToStore(t.Context(), nil, structOf(t, obj{"password": marked("hunter2")}), nil)
	require.NoError(t, err)
	require.Equal(t, obj{"password": obj{sig.Key: sig.Secret, "ciphertext": "1" + ciphertextOf(`"hunter2"`)}}, next)
}

func TestPropertiesThatCannotBeStoredWholeAreAnError(t *testing.T) {
	for name, test := range map[string]struct {
		stored, now obj
		encryptErr  error
		want        string
	}{
		"an old secret cannot be decrypted": {stored: obj{"a": undecryptable()}, now: obj{"a": "x"}, want: errNoKey.Error()},
		"a new secret cannot be encrypted":  {now: obj{"a": marked("x")}, encryptErr: errNoKey, want: errNoKey.Error()},
		"a value is unknown":                {now: obj{"a": plugin.UnknownStringValue}, want: "unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			keys, job := newKeyring()
			job.encryptErr = test.encryptErr
			_, err := keys.ToStore(t.Context(), test.stored, structOf(t, test.now), nil)
			require.ErrorContains(t, err, test.want)
		})
	}
}
