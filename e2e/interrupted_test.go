package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// killProviderAfterCreating runs an update whose provider alone is killed, in a create that has taken effect.
func (w *world) killProviderAfterCreating(name string, made func() bool) result {
	run := w.inside(simcloud.Fault{Method: "Create", Name: name, Effect: simcloud.HoldReply}, "up")
	eventually(w.t, "the cloud to make the object", made)
	calls := w.log()
	require.NoError(w.t, syscall.Kill(calls[len(calls)-1].Pid, syscall.SIGKILL))
	defer w.faults()
	return run.wait().fails()
}

func (w *world) exists(id string) func() bool {
	return func() bool {
		_, exists := w.objects()[id]
		return exists
	}
}

func (w *world) releaseNotes() map[string]string {
	return files(w.t, filepath.Join(w.recordsDir(), "released", w.project, "dev"))
}

func TestAnInterruptedCreateOutlivesEveryCommand(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.program(obj{"a": res(queue), "b": res(queue), "c": res(queue)})
	w.up()
	w.ok("stack", "export", "--file", "earlier.json")
	w.program(obj{"a": res(queue), "b": res(queue), "c": res(queue), "since": res(queue)})
	w.up()
	w.program(obj{"a": res(queue), "b": res(queue), "c": res(queue), "since": res(queue), "network": res(vpc)})
	network := w.urn(vpc, "network")
	w.killProviderAfterCreating("network", w.exists("network-1")).says("while it was creating " + network)
	stillPending := func(after string) {
		t.Helper()
		require.NotNil(t, w.record(network), after)
		require.Len(t, w.record(network).Pending, 1, after)
	}

	w.faults(simcloud.Fault{Method: "Create", Effect: simcloud.Fail})
	// With the listers on, the run would bind the object and call no create.
	w.with("PLUNGE_LISTERS=false").plunge("up", "--yes").fails().says(network)
	stillPending("a create that fails")
	w.faults()
	imported := w.ok("stack", "import", "--file", "earlier.json").says("lost their records", w.urn(queue, "since"), "since-1", network)
	require.NotContains(t, imported.stderr, w.urn(queue, "a"))
	stillPending("stack import")

	w.program(obj{"a": res(queue), "b": res(queue), "c": res(queue)})
	w.ok("stack", "init", "other", "--no-select")
	for _, command := range [][]string{
		{"up", "--yes"}, {"refresh", "--yes"}, {"state", "delete", "--yes", w.urn(queue, "a")}, {"state", "rename", "--yes", w.urn(queue, "b"), "d"},
		{"state", "move", "--yes", "--dest", "other", w.urn(queue, "c")}, {"destroy", "--yes"},
	} {
		w.ok(command...)
		stillPending(strings.Join(command, " "))
	}
	w.plunge("release", "--yes", network).fails().says(network)
	w.plunge("stack", "rename", "prod").refused("PendingCreateError").says(network)
	w.plunge("stack", "rm", "--yes").refused("PendingCreateError").says(network)

	w.program(obj{"network": res(vpc)})
	calls := w.watch()
	w.up().says("bound " + network + " to network-1")
	require.Empty(t, calls(mutations...))
	require.Empty(t, w.export().PendingOperations)
}

func TestAnInterruptedReplacementOutlivesAnAliasAndAnEjection(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"network": res(vpc, obj{"zone": "a"})})
	network := w.urn(vpc, "network")
	w.program(obj{"network": res(vpc, obj{"zone": "b"})})
	w.killProviderAfterCreating("network", w.exists("network-2"))
	w.plunge("release", "--yes", network).refused("ReleaseRefusedError").says(network)

	w.program(obj{"renamed": res(vpc, obj{"zone": "a"}, obj{"aliases": []string{network}})})
	w.up().says("while it was creating " + network)
	w.ok("stack", "eject", "--yes")
	require.Len(t, deploymentOf(w.stock("stack", "export", "--stack", "dev")).PendingOperations, 1)
	w.plunge("stack", "adopt", "--yes").refused("HandoverRefusedError").says(network)
}

func TestTheUserCanClearAnInterruptedCreate(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.program(obj{"network": res(vpc)})
	w.killProviderAfterCreating("network", w.exists("network-1"))
	w.ok("destroy", "--yes")
	w.paste(w.plunge("stack", "rm", "--yes").refused("PendingCreateError"), "refresh", "--yes").exits(0)
	w.ok("stack", "rm", "--yes")
}

func TestANoteOfAReleasedObjectDoesNotOutliveItsReason(t *testing.T) {
	t.Parallel()
	replaceAndKill := func(w *world) {
		id := w.ids()[0]
		zone := w.objects()[id].Zone + "b"
		w.program(obj{"events": res(queue, obj{"zone": zone})})
		w.killInside(simcloud.Fault{Method: "Create", Name: "events", Effect: simcloud.HoldReply}, func() bool { return w.objects()[id].Zone == zone })
		w.up("--refresh=false").says("bound ")
		require.Equal(w.t, []string{id}, w.ids())
		require.Empty(w.t, w.releaseNotes())
	}
	together(t, "renamed and renamed back", func(t *testing.T) {
		w := naming(t)
		w.program(obj{"events": res(queue, obj{"zone": "a"})})
		w.up()
		w.ok("stack", "rename", "prod")
		notes := w.releaseNotes()
		require.Len(t, notes, 1)
		w.ok("stack", "rename", "dev")
		require.Empty(t, w.releaseNotes())

		// An earlier plunge left the note there.
		for name, body := range notes {
			require.NoError(t, os.WriteFile(filepath.Join(w.mkdir("store/.pulumi/records/released/shop/dev"), name), []byte(body), 0o600))
		}
		replaceAndKill(w)
	})
	together(t, "retained and deleted by hand", func(t *testing.T) {
		w := naming(t)
		id := w.stable(queue, "events")
		w.program(obj{"events": res(queue, nil, obj{"retainOnDelete": true})})
		w.up()
		w.ok("destroy", "--yes")
		require.NoError(t, w.cloud.Remove(w.objects()[id]))
		w.killAfterCreating("events")
		w.up().says("bound ")
		require.Equal(t, []string{id}, w.ids())
		require.Empty(t, w.releaseNotes())
	})
}

func TestALostSecretsRecordComesBackFromTheStacksOwnFile(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue, obj{"password": secret("hunter2")})})
	record, checkpoint := filepath.Join(w.recordsDir(), "stacks/shop/dev/secrets"), filepath.Join(w.store, ".pulumi/stacks/shop/dev.json")
	w.ok("stack", "init", "other", "--no-select")
	own := w.read("Pulumi.dev.yaml")

	require.NoError(t, os.WriteFile(record, []byte("{"), 0o600))
	require.NoError(t, os.Remove(checkpoint))
	refused, before := w.plunge("up", "--yes").refused("DamagedRecordError"), w.stored()
	w.write("Pulumi.dev.yaml", w.read("Pulumi.other.yaml"))
	w.paste(refused, "stack set-aside", "--yes").refused("SecretsMismatchError")
	require.Equal(t, before, w.stored())
	w.write("Pulumi.dev.yaml", own)
	w.paste(refused, "stack set-aside", "--yes").exits(0).says("whose key decrypts the stored secrets")
	w.ok("stack", "export", "--show-secrets").says("hunter2")

	require.NoError(t, os.Remove(record))
	require.NoError(t, os.WriteFile(checkpoint, []byte(`{"version": 3, "check`), 0o600))
	w.write("Pulumi.dev.yaml", w.read("Pulumi.other.yaml"))
	w.plunge("up", "--yes").refused("SecretsMismatchError")
	require.NoFileExists(t, record)
	w.write("Pulumi.dev.yaml", own)
	w.ok("up", "--yes", "--expect-no-changes").says("was moved to .pulumi/backups/")
	require.FileExists(t, record)
}
