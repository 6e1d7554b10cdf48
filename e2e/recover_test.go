package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// loseTheStore has an update lose its store inside a call, and returns the file that it saves.
func (w *world) loseTheStore(fault simcloud.Fault) string {
	run := w.inside(fault, "up")
	require.NoError(w.t, os.Rename(w.store, w.store+".away"))
	w.faults()
	run.wait().fails().says("plunge stack recover")
	require.NoError(w.t, os.Rename(w.store+".away", w.store))
	// This spares the wait for the lease.
	for _, lease := range w.leases() {
		require.NoError(w.t, os.Remove(lease))
	}
	saved, err := filepath.Glob(filepath.Join(w.home, ".plunge/unstored/*"))
	require.NoError(w.t, err)
	require.Len(w.t, saved, 1)
	info, err := os.Stat(saved[0])
	require.NoError(w.t, err)
	require.Equal(w.t, os.FileMode(0o600), info.Mode())
	moved := filepath.Join(w.t.TempDir(), "saved.json")
	require.NoError(w.t, os.Rename(saved[0], moved))
	return moved
}

// paste runs in a shell, where no stack is selected, the command that a result ends a line with.
func (w *world) paste(r result, command string, more ...string) result {
	w.t.Helper()
	line := regexp.MustCompile(`(?m)plunge ` + command + ` .*$`).FindString(r.all())
	require.NotEmpty(w.t, line, "no %q in: %s", command, r.all())
	return w.with("PLUNGE_HOME="+filepath.Join(w.root, "unselected")).spawn("/bin/sh", "-c", line+" "+strings.Join(more, " ")).wait()
}

func TestRecover(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue), "b": res(queue)})
	w.program(obj{"a": res(queue)})
	w.ok("stack", "recover", "--file", w.loseTheStore(simcloud.Fault{Method: "Delete", Name: "b", Effect: simcloud.HoldReply}))
	require.Nil(t, w.record(w.urn(queue, "b")))

	w.program(obj{"a": res(queue, obj{"value": "saved"})})
	update := w.loseTheStore(hold("Update", "a"))
	w.ok("stack", "recover", "--file", update)
	a := w.record(w.urn(queue, "a"))
	require.Equal(t, "saved", a.States[0].Outputs["value"])
	require.Empty(t, a.Pending)

	w.program(obj{"a": res(queue, obj{"value": "later"})})
	w.up()
	before := w.stored()
	refused := w.plunge("stack", "recover", "--file", update).refused("RecoveryRefusedError").says(w.urn(queue, "a"))
	w.plunge("stack", "recover", "--file", update, "--skip", "typo").exits(1).says("no entry")
	w.plunge("stack", "recover", "--file", "Pulumi.yaml").exits(1).says("not a file of unstored results")
	require.Equal(t, before, w.stored())
	w.paste(refused, "stack recover").exits(0).says("but what was skipped")
	require.Equal(t, "later", w.record(w.urn(queue, "a")).States[0].Outputs["value"])

	other := w.with("PLUNGE_BACKEND_URL=plunge+file://"+w.mkdir("other-store")).in("other", w.project)
	other.program(obj{})
	other.ok("stack", "init", w.stack)
	other.plunge("stack", "recover", "--file", update).refused("RecoveryRefusedError").says("another store")
}
