package e2e

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/sandbox"
	"github.com/plunge-iac/plunge/e2e/secretwatch"
)

// This file has every test look for its secrets after each command, while they exist: in the command's output, in the
// store, in the caches and other files under the home, and in the temporary folder.

// newSecretWatch knows the passphrase, and the secret of the Automation API programs.
func newSecretWatch() *secretwatch.Watch { return secretwatch.New(sandbox.Passphrase, "hunter2") }

// secretsThatGotOut says where a command has left which secrets.
func (w *world) secretsThatGotOut(args []string, stdout, stderr string) map[string][]string {
	return w.secrets.Leaks(args, stdout, stderr, sandbox.FilesByPath(w.t, w.store, w.home, w.env["TMPDIR"]))
}

func (w *world) checkNoSecretGotOut(args []string, stdout, stderr string) {
	assert.Empty(w.t, w.secretsThatGotOut(args, stdout, stderr), "secrets in the clear after %q:\n%s%s", args, stdout, stderr)
}

func TestTheSecretWatchFindsALeakInEachPlace(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.program(obj{"a": res(queue, obj{"password": secret(obj{"inner": "from-the-program"})})})
	w.secrets.LearnFromCommand([]string{"config", "set", "--secret", "key", "from-the-command"})
	require.Empty(t, w.secretsThatGotOut([]string{"stack", "output", "--show-secrets"}, "from-the-program", ""))

	record, cached := filepath.Join(w.store, "record"), filepath.Join(w.mkdir("home/.cache"), "copy")
	require.NoError(t, os.WriteFile(record, []byte("from-the-program"), 0o600))
	require.NoError(t, os.WriteFile(cached, []byte(base64.StdEncoding.EncodeToString([]byte("hunter2"))), 0o600))
	require.Equal(t, map[string][]string{
		record: {"from-the-program"}, cached: {"hunter2"}, "standard output": {"from-the-command"}, "standard error": {"correct horse"},
	}, w.secretsThatGotOut([]string{"up"}, "from-the-command", "correct horse"))
}
