package mask

import (
	"cmp"
	"encoding/json"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"
)

func TestConceal(t *testing.T) {
	m := New([]string{"hunter2", "hunter2-and-more", `a"b<c d`, "-----BEGIN-----\nMIIBOgIBAAJBAKj\n", "no", "true", "secret"})
	for text, want := range map[string]string{
		"hunter2-and-more, hunter2":      "[secret], [secret]",
		`a"b<c d a\"b<c d a\"b\u003cc d`: "[secret] [secret] [secret]",
		"?key=a%22b%3Cc+d":               "?key=[secret]",
		"data: aHVudGVyMg==":             "data: [secret]",
		"bad key:\n  MIIBOgIBAAJBAKj":    "bad key:\n  [secret]",
		"no, it is true":                 "no, it is true",
	} {
		require.Equal(t, want, m.Conceal(text))
		require.Equal(t, want, m.Conceal(want), "masked twice")
	}
	require.False(t, Mask{}.Finds("hunter2"))
}

func TestASecretNumberIsMasked(t *testing.T) {
	const wrapped = `{"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "value": `
	properties := &structpb.Struct{}
	require.NoError(t, properties.UnmarshalJSON([]byte(`{"pin": `+wrapped+`48151623}, "limits": `+wrapped+`{"rate": 0.375, "retries": 3}}, "port": 8080}`)))
	require.Equal(t, "pin [secret] ([secret]), rate [secret], 3 retries on port 8080",
		New(SecretsIn(properties)).Conceal("pin 48151623 (4.8151623e+07), rate 0.375, 3 retries on port 8080"))
	require.Equal(t, []string{"4815"}, TextsIn(structpb.NewNumberValue(4815)))
	require.Equal(t, map[string]bool{"8080": true}, TextsInClear(map[string]any{"port": 8080.0}))
}

func TestMakeSecret(t *testing.T) {
	const wrapped = `{"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", `
	secret := func(value string) string { return wrapped + `"value": ` + value + `}` }
	for _, c := range []struct{ stored, live, want string }{
		{`{}`, `{"a": "has hunter2", "b": "plain"}`, `{"a": ` + secret(`"has hunter2"`) + `, "b": "plain"}`},
		{`{}`, `{"a": [{"b": "hunter2"}, 1]}`, `{"a": [{"b": ` + secret(`"hunter2"`) + `}, 1]}`},
		{`{}`, `{"a": {"hunter2": "key"}}`, `{"a": ` + secret(`{"hunter2": "key"}`) + `}`},
		{`{}`, `{"a": ` + secret(`"hunter2"`) + `}`, ""},
		{`{"a": ["has hunter2"]}`, `{"a": ["new", "has hunter2"]}`, ""},
		{`{"a": ` + wrapped + `"ciphertext": "x"}}`, `{"a": {"b": 1}}`, `{"a": ` + secret(`{"b": 1}`) + `}`},
	} {
		var stored map[string]any
		live := &structpb.Struct{}
		require.NoError(t, errors.Join(json.Unmarshal([]byte(c.stored), &stored), live.UnmarshalJSON([]byte(c.live))))
		MakeSecret(live, stored, New([]string{"hunter2"}).Finds)
		got, err := live.MarshalJSON()
		require.NoError(t, err)
		require.JSONEq(t, cmp.Or(c.want, c.live), string(got))
	}
}
