package secretwatch

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLeaks(t *testing.T) {
	const secret = "hunter2"
	found := []string{secret}
	for name, c := range map[string]struct {
		args           []string
		stdout, stderr string
		files          map[string]string
		want           map[string][]string
	}{
		"nowhere":   {stdout: "[secret]", files: map[string]string{"record": "ciphertext"}, want: map[string][]string{}},
		"printed":   {stdout: "a hunter2 b", stderr: secret, want: map[string][]string{"standard output": found, "standard error": found}},
		"in a file": {files: map[string]string{"record": secret, "other": ""}, want: map[string][]string{"record": found}},
		"in Base64": {stdout: base64.StdEncoding.EncodeToString([]byte(secret)), want: map[string][]string{"standard output": found}},
		"asked for, which excuses only standard output": {
			args: []string{"config", "get", "password"}, stdout: secret, stderr: secret, want: map[string][]string{"standard error": found},
		},
	} {
		assert.Equal(t, c.want, New(secret).Leaks(c.args, c.stdout, c.stderr, c.files), name)
	}
}

func TestWhichTextsAreLookedFor(t *testing.T) {
	w := New()
	w.LearnFromProgram(map[string]any{
		"plain":  "not-a-secret",
		"nested": []any{map[string]any{"fn::secret": map[string]any{"list": []any{"in-the-program", "short", "${reference}"}}}},
	})
	w.LearnFromCommand([]string{"config", "set", "--secret", "key", "in-the-command"})
	w.LearnFromCommand([]string{"config", "set", "key", "plain-setting"})
	w.Learn("in-the-command")
	w.Learn("made-into-an-id")
	w.ExpectInTheClear("made-into-an-id")

	const everything = "not-a-secret in-the-program short ${reference} in-the-command plain-setting made-into-an-id"
	assert.Equal(t, map[string][]string{"standard error": {"in-the-program", "in-the-command"}}, w.Leaks(nil, "", everything, nil))
}
