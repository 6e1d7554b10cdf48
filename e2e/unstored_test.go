package e2e

import (
	"encoding/json"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/mems3"
	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// These tests are about results that a run has in hand and cannot store. Most use a type that has no tags and
// whose IDs the cloud chooses, so a result that is lost shows as a second object.

func (w *world) savedFiles() []string {
	found, _ := filepath.Glob(filepath.Join(w.home, ".plunge/unstored/*.json"))
	return found
}

// expireLeases spares the next run its wait for a dead run's lease.
func (w *world) expireLeases() {
	for _, lease := range w.leases() {
		require.NoError(w.t, os.Remove(lease))
	}
}

// requireOneObjectEach checks that the records hold exactly the objects that exist, and no open operation.
func (w *world) requireOneObjectEach(count int) {
	w.t.Helper()
	state := w.export()
	var recorded []string
	for _, resource := range state.Resources {
		if resource.Custom && strings.HasPrefix(string(resource.Type), "aws:") {
			recorded = append(recorded, string(resource.ID))
		}
	}
	require.Len(w.t, recorded, count)
	require.ElementsMatch(w.t, w.ids(), recorded)
	require.Empty(w.t, state.PendingOperations)
}

func TestSavedResultsAreNotIgnored(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.program(obj{"a": res(policy)})
	run := w.inside(hold("Create", "a"), "up")
	require.NoError(t, os.Rename(w.store, w.store+".away"))
	w.faults()
	failed := run.wait().fails().says("id: a-1")
	require.NoError(t, os.Rename(w.store+".away", w.store))
	w.expireLeases()
	require.Equal(t, 1, strings.Count(failed.all(), "plunge stack recover"))
	require.NotContains(t, strings.ToLower(failed.all()), "import", "there is one remedy")
	require.Len(t, w.savedFiles(), 1)
	path := w.savedFiles()[0]
	saved, err := os.ReadFile(path)
	require.NoError(t, err)

	before := w.stored()
	w.ok("preview").says("plunge stack recover", path)
	w.plunge("status").says("plunge stack recover", path)
	w.plunge("stack", "eject", "--yes").refused("UnstoredResultsError").says("plunge stack recover")
	require.Equal(t, before, w.stored())

	// A stack of the same name in another store is not held up, and does not get the results.
	other := w.with("PLUNGE_BACKEND_URL=plunge+file://"+w.mkdir("other-store")).in("other", w.project)
	other.program(obj{})
	other.ok("stack", "init", w.stack)
	require.NotContains(t, other.up().all(), "recover")

	w.ok("run", "--", "/bin/sh", "-c", "pulumi up --yes").says("recovered")
	w.requireOneObjectEach(1)
	require.NoError(t, os.WriteFile(path, saved, 0o600))
	w.spawn("/bin/sh", "-c", `eval "$(plunge shellenv)" && pulumi up --yes`).wait().exits(0).says("recovered", "Records written: 0")
	require.NotContains(t, w.up().all(), "recover")
	w.paste(failed, "stack recover").exits(0).says("Records written: 0")

	// The first release did not say which store a file is for, so the user has to.
	old := parse[obj](t, string(saved))
	for _, field := range []string{"store", "place", "storeID", "location"} {
		delete(old, field)
	}
	saved, err = json.Marshal(old)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, saved, 0o600))
	other.up()
	refused := w.plunge("up", "--yes").refused("UnstoredResultsError")
	require.Equal(t, 1, strings.Count(refused.all(), "plunge stack recover"))
	w.spawn("/bin/sh", "-c", regexp.MustCompile(`(?m)plunge stack recover .*$`).FindString(refused.all())).wait().exits(0)
	w.up()

	require.NoError(t, os.WriteFile(path, saved[:len(saved)/2], 0o600))
	refused = w.plunge("destroy", "--yes").refused("UnstoredResultsError")
	w.spawn("/bin/sh", "-c", regexp.MustCompile(`(?m)mv .*$`).FindString(refused.all())).wait().exits(0)
	w.ok("destroy", "--yes")
	require.Empty(t, w.ids())
	// `pulumi up` starts a language host before it opens the stack, and does not wait for it if that fails.
	w.endOrphanedLanguageHost()
}

func TestSavedResultsGoOnlyIntoTheirOwnStore(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.program(obj{"a": res(policy)})
	moved := w.loseTheStore(hold("Create", "a"))
	path := filepath.Join(w.home, ".plunge/unstored/saved.json")
	require.NoError(t, os.Rename(moved, path))
	saved, err := os.ReadFile(path)
	require.NoError(t, err)

	// This store has the same records and the same key, and another ID.
	copied := w.mkdir("other-store")
	require.NoError(t, os.CopyFS(copied, os.DirFS(w.store)))
	require.NoError(t, os.RemoveAll(filepath.Join(copied, ".pulumi/plunge-store.json")))
	other := w.with("PLUNGE_BACKEND_URL=plunge+file://" + copied)
	refused := other.plunge("stack", "recover", "--file", path).refused("RecoveryRefusedError").says("another store", w.store)
	link := filepath.Join(w.root, "link")
	require.NoError(t, os.Symlink(w.store, link))
	w.with("PLUNGE_BACKEND_URL=plunge+file://"+link).ok("refresh", "--yes", "--stack", w.stack).says("recovered")
	w.requireOneObjectEach(1)

	// The command that the refusal has printed takes the results over.
	require.NotContains(t, other.paste(refused, "stack recover").exits(0).all(), "Records written: 0")

	// A stack that stock Pulumi keeps can take no results until it is adopted.
	w.ok("stack", "eject", "--yes")
	require.NoError(t, os.WriteFile(path, saved, 0o600))
	w.plunge("stack", "recover", "--file", path).refused("AdoptionRequiredError")
	w.ok("stack", "adopt", "--yes").says("plunge stack recover")
	w.ok("stack", "recover", "--file", path)
}

func TestStoppedWhileTheStoreIsDown(t *testing.T) {
	t.Parallel()
	// The store's timeout is an hour, so a run that waited for it would not end.
	endsWithOneRemedy := func(run *process) {
		failed := run.wait().fails().says("id: first-1", "id: second-1")
		require.Equal(run.t, 1, strings.Count(failed.all(), "plunge stack recover"))
		require.NotContains(run.t, strings.ToLower(failed.all()), "import")
	}
	for name, stop := range map[string]func(*world, *process){
		"Ctrl-C": func(_ *world, run *process) {
			run.signalGroup(syscall.SIGINT)
			endsWithOneRemedy(run)
		},
		"Ctrl-C twice": func(_ *world, run *process) {
			run.signalGroup(syscall.SIGINT)
			run.await("^C received")
			run.signalGroup(syscall.SIGINT)
			endsWithOneRemedy(run)
		},
		"SIGTERM and a kill": func(w *world, run *process) {
			run.signal(syscall.SIGTERM)
			run.signalGroup(syscall.SIGKILL)
			run.wait()
			w.endOrphanedLanguageHost()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewServer(&mems3.Bucket{})
			t.Cleanup(server.Close)
			store := rig.NewProxy(t, server.URL)
			w := bareWorld(t).with("PLUNGE_BACKEND_URL=plunge+"+mems3.URL(store.URL), "AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy",
				"PLUNGE_STORE_TIMEOUT=1h")
			w.install("aws", "1.0.0")
			w.ok("stack", "init", w.stack)
			w.program(obj{"first": res(policy), "second": res(policy)})
			w.faults(hold("Create", ""))
			calls := w.watch()
			run := w.start("up", "--yes")
			w.awaitCall(calls, "Create first")
			w.awaitCall(calls, "Create second")

			// The second result waits in the CLI, behind the first, which waits for the store.
			store.Set(rig.Reset)
			w.faults(hold("Create", "second"))
			run.await("trying again")
			w.faults()
			eventually(t, "both results to be saved", func() bool {
				return slices.ContainsFunc(w.savedFiles(), func(path string) bool {
					saved, _ := os.ReadFile(path)
					return strings.Contains(string(saved), "first-1") && strings.Contains(string(saved), "second-1")
				})
			})
			stop(w, run)

			store.Set(nil)
			w.up().says("recovered")
			w.requireOneObjectEach(2)
		})
	}
}

// cable relays connections to an address, until cut is called.
func cable(t *testing.T, to string) (address string, cut func()) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var open sync.Map
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			open.Store(near, true)
			if far, err := new(net.Dialer).DialContext(t.Context(), "tcp", to); err == nil {
				for from, to := range map[net.Conn]net.Conn{near: far, far: near} {
					go func() {
						_, _ = io.Copy(to, from)
						_ = to.Close()
					}()
				}
			}
		}
	}()
	return listener.Addr().String(), func() {
		_ = listener.Close()
		for conn := range open.Range {
			_ = conn.(net.Conn).Close()
		}
	}
}

func TestCallsInFlightOutliveTheSidecar(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(d plunged, cut func()){
		"killed": func(d plunged, _ func()) {
			d.signal(syscall.SIGKILL)
			d.wait()
		},
		"cut off": func(_ plunged, cut func()) { cut() },
		"stopped": func(d plunged, _ func()) {
			d.signal(syscall.SIGTERM)
			d.wait().exits(0).says("cutting off")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const password, secretName = "a-secret-password", "a-secret-name"
			// This provider gets its secrets as plain text, and returns them so.
			w := newWorld(t).with(simcloud.PlainVariable + "=1")
			w.program(obj{"updated": res(policy, obj{"value": "old"}), "replaced": res(policy, obj{"zone": "old"})})
			w.up()
			w.program(obj{
				"updated": res(policy, obj{"value": "new"}), "replaced": res(policy, obj{"zone": "new"}),
				"a": res(policy, obj{"password": obj{"fn::secret": password}}), "b": res(policy, obj{"name": obj{"fn::secret": secretName}}),
				"c": res(policy), "d": res(queue), "later": res(policy, obj{"value": "${a.arn}"}),
			})
			d := w.plunged("PLUNGE_DRAIN=0s")
			address, cut := cable(t, d.address)
			t.Cleanup(cut)
			w.faults(hold("Create", ""), hold("Update", ""))
			calls := w.watch()
			run := w.through(d).with("PULUMI_PROVIDER_PROXY="+address).start("up", "--yes", "--parallel", "16")
			inFlight := []string{"Create a", "Create b", "Create c", "Create d", "Create replaced", "Update updated"}
			for _, call := range inFlight {
				w.awaitCall(calls, call)
			}
			lose(d, cut)
			run.await("calls in flight")
			w.faults()
			failed := run.wait().fails().says(w.urn(policy, "a"), "id: a-1", "id: c-1", "id: d-1", "id: replaced-2", "id: [secret]", "plunge stack recover")
			require.Equal(t, inFlight, calls(mutations...))
			require.Equal(t, 1, strings.Count(failed.all(), "plunge: error:"))
			require.NotContains(t, failed.all(), "bug in the provider")

			// The secret watch has found neither secret so far. From now on one is a record's ID, as under stock.
			w.secrets.ExpectInTheClear(secretName)
			w.expireLeases()
			calls = w.watch()
			next := w.through(w.plunged()).up().says("recovered")
			require.NotContains(t, next.all(), "warning")
			require.Equal(t, []string{"Create later", "Delete replaced"}, calls(mutations...))
			w.requireOneObjectEach(7)
		})
	}
}

func TestADeleteInFlightOutlivesTheSidecar(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(policy)})
	d := w.plunged()
	run := w.through(d).inside(hold("Delete", "a"), "destroy")
	d.signal(syscall.SIGKILL)
	d.wait()
	run.await("calls in flight")
	w.faults()
	failed := run.wait().fails().says("deleted", "id: a-1")
	require.Empty(t, w.ids())
	w.expireLeases()
	w.paste(failed, "stack recover").exits(0)
	require.Nil(t, w.record(w.urn(policy, "a")))
}
