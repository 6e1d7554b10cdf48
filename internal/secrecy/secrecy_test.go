package secrecy

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/records"
)

type object = map[string]any

var errWrongKey = errors.New("wrong key")

// secretWith returns a secret's JSON object, with its content under that field.
func secretWith(field string, content any) object { return object{sig.Key: sig.Secret, field: content} }

// encrypted returns a secret that [decrypt] turns back into that JSON.
func encrypted(plaintext string) object { return secretWith("ciphertext", "v1:"+plaintext) }

// decrypt fails, as a real key does, on anything that it did not encrypt.
func decrypt(ciphertext string) (string, error) {
	if plaintext, ok := strings.CutPrefix(ciphertext, "v1:"); ok {
		return plaintext, nil
	}
	return "", errWrongKey
}

func stateWith(inputs, outputs object) *records.State {
	return &records.State{ResourceV3: apitype.ResourceV3{Inputs: inputs, Outputs: outputs}}
}

func TestOfReturnsTheTextsInsideSecretsAndNoOthers(t *testing.T) {
	for name, c := range map[string]struct {
		inputs, outputs object
		want            Texts
	}{
		"inputs and outputs":   {inputs: object{"a": encrypted(`"in"`)}, outputs: object{"a": encrypted(`"out"`)}, want: Texts{"in", "out"}},
		"among plain values":   {inputs: object{"a": []any{"before", object{"b": encrypted(`"deep"`), "c": 7.0}, "after"}}, want: Texts{"deep"}},
		"a secret structure":   {inputs: object{"a": encrypted(`{"user": "ann", "keys": ["one", {"k": "two"}]}`)}, want: Texts{"ann", "one", "two"}},
		"numbers in full":      {inputs: object{"a": encrypted(`[123456789012, 0.5, -3]`)}, want: Texts{"123456789012", "0.5", "-3"}},
		"JSON escapes":         {inputs: object{"a": encrypted(`"a\u003cb\n"`)}, want: Texts{"a<b\n"}},
		"values with no text":  {inputs: object{"a": encrypted(`["", true, null, {}]`)}},
		"an unsigned property": {inputs: object{"a": object{"ciphertext": `v1:"plain"`}}},
	} {
		t.Run(name, func(t *testing.T) {
			texts, err := Of(stateWith(c.inputs, c.outputs), decrypt)
			require.NoError(t, err)
			require.ElementsMatch(t, c.want, texts)
		})
	}
}

func TestOfFailsIfAnySecretCannotBeRead(t *testing.T) {
	good := encrypted(`"good"`)
	_, err := Of(stateWith(object{"a": []any{good, secretWith("ciphertext", "foreign"), good}}, object{"a": good}), decrypt)
	require.ErrorIs(t, err, errWrongKey)

	_, err = Of(stateWith(object{"a": encrypted("hunter2")}, nil), decrypt)
	var notJSON *json.SyntaxError
	require.ErrorAs(t, err, &notJSON)
	require.NotContains(t, err.Error(), "hunter2")
}

// Pulumi encrypts only the outermost secret. The "ciphertext" of one inside it is plain JSON.
func TestOfReadsASecretInsideASecret(t *testing.T) {
	outer, err := json.Marshal(object{"password": secretWith("ciphertext", `"hunter2"`)})
	require.NoError(t, err)
	texts, err := Of(stateWith(object{"login": encrypted(string(outer))}, nil), decrypt)
	require.NoError(t, err)
	require.Equal(t, Texts{"hunter2"}, texts)
}

func TestFinderReportsATextThatGivesASecretAway(t *testing.T) {
	finds := Texts{"Hunter2", "p@ss/word", "Xy", "true"}.Finder()
	for text, want := range map[string]bool{
		"Hunter2":             true,
		"db/Hunter2/user":     true,
		"db/hunter2/user":     true,
		"db/HUNTER2/user":     true,
		"data:SHVudGVyMg==":   true,
		"?key=p%40ss%2Fword":  true,
		"Xy":                  true,
		"xY":                  true,
		"true":                true,
		"proXy":               false,
		"construed":           false,
		"Hunter":              false,
		"an-unrelated-bucket": false,
		"":                    false,
	} {
		require.Equal(t, want, finds(text), "%q", text)
	}
	require.False(t, Texts(nil).Finder()("Hunter2"))
}

func TestShownIDHidesAnIDUnlessItIsKnownToHoldNoSecret(t *testing.T) {
	for name, c := range map[string]struct {
		id    resource.ID
		input any
		want  string
	}{
		"built from a secret":        {"db/hunter2", encrypted(`"Hunter2"`), "[secret]"},
		"built from a secret number": {"account/123456789012", encrypted(`123456789012`), "[secret]"},
		"a short secret":             {"42", encrypted(`42`), "[secret]"},
		"under another key":          {"db/main", secretWith("ciphertext", "foreign"), "[secret]"},
		"unrelated to the secret":    {"db/Main", encrypted(`"hunter2"`), "db/Main"},
		"built from a plain input":   {"db/Main", "Main", "db/Main"},
		"empty, as is the secret":    {"", encrypted(`""`), ""},
	} {
		t.Run(name, func(t *testing.T) {
			state := stateWith(object{"name": c.input}, nil)
			state.ID = c.id
			require.Equal(t, c.want, ShownID(state, decrypt))
		})
	}
}
