package secrecy

import (
	"encoding/json"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

func TestEachVisitsEverySecretOnceWithItsState(t *testing.T) {
	at := func(place string) object { return secretWith("ciphertext", place) }
	first := stateWith(object{"a": at("input"), "b": []any{1.0, nil, object{"c": at("deep")}}}, object{"a": at("output")})
	second := stateWith(object{"asset": object{sig.Key: sig.AssetSig, "text": "plain"}, "unsigned": object{"ciphertext": "plain"}}, nil)
	second.ReplacementTrigger = at("trigger")

	visited := map[*records.State][]any{}
	Each([]*records.State{first, second}, func(state *records.State, secret map[string]any) {
		visited[state] = append(visited[state], secret["ciphertext"])
	})
	require.ElementsMatch(t, []any{"input", "deep", "output"}, visited[first])
	require.Equal(t, []any{"trigger"}, visited[second])
}

func TestEachLetsItsCallerEncryptASecretInPlace(t *testing.T) {
	state := stateWith(object{"a": []any{secretWith("plaintext", `"hunter2"`)}}, nil)
	Each([]*records.State{state}, func(_ *records.State, secret map[string]any) {
		delete(secret, "plaintext")
		secret["ciphertext"] = "sealed"
	})
	require.Equal(t, object{"a": []any{secretWith("ciphertext", "sealed")}}, state.Inputs)
}

func TestCountTellsEncryptedSecretsFromThoseInTheClear(t *testing.T) {
	sealed, inClear := Count([]*records.State{
		stateWith(object{"a": encrypted("1"), "b": secretWith("plaintext", "2"), "c": "plain"}, object{"a": encrypted("1")}),
		stateWith(object{"a": encrypted("3"), "b": secretWith("value", object{"inner": secretWith("value", "part of the outer one")})}, nil),
	})
	require.Equal(t, 3, sealed)
	require.Equal(t, 2, inClear)
}

func TestCheckEncryptedRefusesASecretInTheClearWithoutShowingIt(t *testing.T) {
	const urn = "urn:pulumi:dev::app::db:index:User::admin"
	exported := secretWith("plaintext", `"hunter2"`)
	triggered := stateWith(nil, nil)
	triggered.ReplacementTrigger = exported
	for name, state := range map[string]*records.State{
		"an input":              stateWith(object{"a": exported}, object{"a": encrypted("1")}),
		"deep in an output":     stateWith(nil, object{"a": []any{object{"b": exported}}}),
		"a replacement trigger": triggered,
		"as sent to a provider": stateWith(object{"a": secretWith("value", "hunter2")}, nil),
		"a false value":         stateWith(object{"a": secretWith("value", false)}, nil),
		"beside its ciphertext": stateWith(object{"a": object{sig.Key: sig.Secret, "ciphertext": "sealed", "plaintext": `"hunter2"`}}, nil),
	} {
		t.Run(name, func(t *testing.T) {
			state.URN = urn
			sound := stateWith(object{"a": encrypted("1")}, nil)
			var refused *refusal.Error
			require.ErrorAs(t, CheckEncrypted([]*records.State{sound, state, sound}), &refused)
			require.Equal(t, refusal.SecretsMismatch, refused.Name)
			require.Equal(t, []refusal.Item{{Subject: urn}}, refused.Items)
			require.Contains(t, refused.Fix, "without --show-secrets")
			require.NotContains(t, refused.Error(), "hunter2")
		})
	}
}

func TestCheckEncryptedAcceptsCiphertextAndPropertiesThatOnlyLookLikeSecrets(t *testing.T) {
	require.NoError(t, CheckEncrypted([]*records.State{stateWith(object{
		"password": encrypted(`"hunter2"`),
		"tag":      object{"value": "blue", "plaintext": "hello"},
		"bytes":    object{sig.Key: sig.ByteString, "value": "/w=="},
	}, nil)}))
}

func TestCiphertextsInListsThoseOfStatesPendingOperationsAndOutputsOnce(t *testing.T) {
	holding := func(ciphertext string) *records.State {
		return stateWith(object{"a": secretWith("ciphertext", ciphertext)}, nil)
	}
	all := []*records.Record{
		{States: []*records.State{holding("live"), holding("awaits deletion")}},
		{Pending: []records.Operation{{Resource: holding("pending")}}},
		{Name: "whole", Value: secretWith("ciphertext", "output")},
		{Name: "parts", Value: []any{secretWith("ciphertext", "in a list"), secretWith("ciphertext", "live"), secretWith("plaintext", "1")}},
		{},
	}
	before, err := json.Marshal(all)
	require.NoError(t, err)
	require.Equal(t, []string{"awaits deletion", "in a list", "live", "output", "pending"}, CiphertextsIn(all))
	after, err := json.Marshal(all)
	require.NoError(t, err)
	require.JSONEq(t, string(before), string(after), "the records must not change")
}

func TestRefuseServiceKeySaysHowToLeavePulumiCloudsKey(t *testing.T) {
	var refused *refusal.Error
	require.ErrorAs(t, RefusePulumiCloudSecrets(), &refused)
	require.Equal(t, refusal.UnsupportedOnRecords, refused.Name)
	require.Contains(t, refused.Fix, "pulumi stack change-secrets-provider")
}

func TestHidesMoreFindsAValueThatHasBecomeASecret(t *testing.T) {
	for name, c := range map[string]struct {
		was, is any
		hides   bool
	}{
		"a text":                 {"a", encrypted("a"), true},
		"a whole map":            {object{"k": "a"}, encrypted("a"), true},
		"deep inside":            {object{"k": []any{"x", "a"}}, object{"k": []any{"x", encrypted("a")}}, true},
		"a secret that changes":  {encrypted("a"), encrypted("b"), false},
		"a value that moves":     {object{"k": "a"}, object{"l": encrypted("a")}, true},
		"a secret that is shown": {encrypted("a"), "a", false},
		"no secret":              {"a", "b", false},
	} {
		asPending := func(value any) *records.Record {
			return &records.Record{Pending: []records.Operation{{Resource: stateWith(object{"value": value}, nil)}}}
		}
		asInput := func(value any) *records.Record {
			return &records.Record{States: []*records.State{stateWith(object{"value": value}, nil)}}
		}
		require.Equal(t, c.hides, HidesMore(asPending(c.was), asInput(c.is)), name)
		require.Equal(t, c.hides, HidesMore(asInput(c.was), asInput(c.is)), name)
		require.False(t, HidesMore(nil, asInput(c.is)))
	}
}
