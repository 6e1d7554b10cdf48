package e2e

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// This file has every test look for its secrets after each command, while they exist: in the command's output, in the
// store, in the caches and other files under the home, and in the temporary folder.

// secretWatch holds the plaintexts that a world has used so far.
type secretWatch struct {
	mu      sync.Mutex
	secrets []string
	// stored are those that Pulumi itself stores and shows in the clear, with or without plunge.
	stored []string
}

// newSecretWatch knows the passphrase, and the secret of the Automation API programs.
func newSecretWatch() *secretWatch {
	return &secretWatch{secrets: []string{"correct horse", "hunter2"}}
}

func (s *secretWatch) learn(secret string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A plain word such as "first" would be found by chance.
	if len(secret) >= len("hunter2") && !strings.Contains(secret, "${") && !slices.Contains(s.secrets, secret) {
		s.secrets = append(s.secrets, secret)
	}
}

// expectInTheClear is for a secret that a test makes into an ID, which Pulumi never encrypts.
func (s *secretWatch) expectInTheClear(secret string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stored = append(s.stored, secret)
}

func (s *secretWatch) learnFromProgram(program obj) {
	var walk func(value any, inSecret bool)
	walk = func(value any, inSecret bool) {
		switch value := value.(type) {
		case string:
			if inSecret {
				s.learn(value)
			}
		case []any:
			for _, item := range value {
				walk(item, inSecret)
			}
		case obj:
			for key, member := range value {
				walk(member, inSecret || key == "fn::secret")
			}
		}
	}
	walk(program, false)
}

func (s *secretWatch) learnFromCommand(args []string) {
	if slices.Contains(args, "set") && slices.Contains(args, "--secret") {
		s.learn(args[len(args)-1])
	}
}

// foundIn lists the secrets that a text has, as they are or in Base64.
func (s *secretWatch) foundIn(text string) (found []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range s.secrets {
		encoded := base64.RawStdEncoding.EncodeToString([]byte(secret))
		if !slices.Contains(s.stored, secret) && (strings.Contains(text, secret) || strings.Contains(text, encoded)) {
			found = append(found, secret)
		}
	}
	return found
}

// asksForSecrets matches the commands, and the test programs, that are meant to print a secret on standard output.
var asksForSecrets = regexp.MustCompile(`--show-secrets|config get|\binline\b`)

// secretsThatGotOut says where a command has left which secrets.
func (w *world) secretsThatGotOut(args []string, stdout, stderr string) map[string][]string {
	places := map[string]string{"standard error": stderr}
	if !asksForSecrets.MatchString(strings.Join(args, " ")) {
		places["standard output"] = stdout
	}
	for _, dir := range []string{w.store, w.home, w.env["TMPDIR"]} {
		for name, content := range files(w.t, dir) {
			places[filepath.Join(dir, name)] = content
		}
	}
	leaks := map[string][]string{}
	for place, text := range places {
		if found := w.secrets.foundIn(text); len(found) > 0 {
			leaks[place] = found
		}
	}
	return leaks
}

func (w *world) checkNoSecretGotOut(args []string, stdout, stderr string) {
	assert.Empty(w.t, w.secretsThatGotOut(args, stdout, stderr), "secrets in the clear after %q:\n%s%s", args, stdout, stderr)
}

func TestTheSecretWatchFindsALeakInEachPlace(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.program(obj{"a": res(queue, obj{"password": secret(obj{"inner": "from-the-program"})})})
	w.secrets.learnFromCommand([]string{"config", "set", "--secret", "key", "from-the-command"})
	require.Empty(t, w.secretsThatGotOut([]string{"stack", "output", "--show-secrets"}, "from-the-program", ""))

	record, cached := filepath.Join(w.store, "record"), filepath.Join(w.mkdir("home/.cache"), "copy")
	require.NoError(t, os.WriteFile(record, []byte("from-the-program"), 0o600))
	require.NoError(t, os.WriteFile(cached, []byte(base64.StdEncoding.EncodeToString([]byte("hunter2"))), 0o600))
	require.Equal(t, map[string][]string{
		record: {"from-the-program"}, cached: {"hunter2"}, "standard output": {"from-the-command"}, "standard error": {"correct horse"},
	}, w.secretsThatGotOut([]string{"up"}, "from-the-command", "correct horse"))
}
