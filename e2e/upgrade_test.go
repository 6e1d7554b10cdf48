package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// These tests keep the promises to the users of the last release, dc93364.

// releasedProgram has a secret, a stable name, a child, a record-owned type, and each way to spell the markers.
var releasedProgram = obj{
	"orders": res(queue, obj{"password": secret("hunter2")}), "deploy": res(role, nil, obj{"parent": "${orders}"}),
	"policy": res(policy), "events": res(googleTopic), "logs": res(nativeLogs), "frozen": res(nativeApp),
}

func upgrading(t *testing.T) *world {
	w := everyCloud(t).with(simcloud.AutonameVariable + "=1")
	w.program(releasedProgram, obj{"outputs": obj{"password": "${orders.password}"}})
	return w
}

// released runs the last release's plunge.
func (w *world) released(args ...string) result {
	return w.spawn(filepath.Join(rig.Release(w.t), "plunge"), args...).wait()
}

// checkOpensWhole takes a stack that the release has deployed through the life that is left to it.
func (w *world) checkOpensWhole() {
	t, objects, records, calls := w.t, w.objects(), w.stored(), w.watch()
	require.Len(t, objects, len(releasedProgram))
	require.Equal(t, "hunter2\n", w.ok("stack", "output", "password", "--show-secrets").stdout)
	w.ok("preview", "--expect-no-changes")
	w.ok("up", "--yes", "--expect-no-changes")
	w.ok("up", "--yes", "--expect-no-changes", "--refresh=false")
	require.Empty(t, calls(mutations...))
	require.Equal(t, records, w.stored())
	w.ok("status").says("missing from 5 marked objects", "plunge claim --all")
	w.ok("destroy", "--preview-only")

	// An update that the program asks for adds no marker.
	changed := maps.Clone(releasedProgram)
	changed["orders"] = res(queue, obj{"password": secret("hunter2"), "value": "new"})
	w.program(changed)
	w.up()
	orders := w.stable(queue, "orders")
	require.Equal(t, objects[orders].Tags, w.objects()[orders].Tags)

	w.ok("claim", "--all", "--yes").says("Claimed: 4", "Marked already: 1")
	objects[orders].Tags["plunge-store"] = w.storeID()
	require.Equal(t, objects[orders].Tags, w.objects()[orders].Tags)
	require.EqualValues(t, 1, parse[obj](t, w.ok("status", "--json").stdout)["counts"].(obj)["noStoreMarker"], "its tags cannot be changed")
	w.ok("preview", "--expect-no-changes", "--refresh=false")
	w.ok("destroy", "--yes")
	require.Empty(t, w.ids())
}

// testdata/dc93364 is a store, a stack's file and a cloud as that release left them, without source positions.
func TestWhatTheReleaseStored(t *testing.T) {
	t.Parallel()
	// The objects in that cloud have no region.
	w := upgrading(t).with("SIMCLOUD_REGION")
	require.NoError(t, os.CopyFS(w.root, os.DirFS("testdata/dc93364")))
	w.checkOpensWhole()
}

func TestTheReleasesObjectsAreBoundAsTheyAre(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.install("aws", "1.0.0")
	w.program(obj{"network": res(vpc)})
	w.put("aws_vpc", "network-1", map[string]string{"plunge-stack": "shop/dev", "plunge-urn": vpc + "::network"})
	w.ok("stack", "init", w.stack)
	calls := w.watch()
	w.up().says("bound ")
	w.up("--expect-no-changes", "--refresh=false")
	w.up("--expect-no-changes")
	require.Empty(t, calls(mutations...))
}

func TestTheReleaseOnEitherSideOfASidecar(t *testing.T) {
	t.Parallel()
	w, release := upgrading(t), rig.Release(t)
	w.released("stack", "init", w.stack).exits(0)
	w.released("up", "--yes").exits(0)
	ours := w.through(w.plunged())
	theirs := w.through(listening(w.elsewhereWith("PLUNGE_LISTEN=127.0.0.1:0", "PLUNGE_BACKEND_URL=plunge+file://"+w.store, "PLUNGE_TOKEN="+plungedToken).
		spawn(filepath.Join(release, "plunged"))))
	before, calls := files(t, w.store), w.watch()
	for _, command := range [][]string{{"destroy", "--yes"}, {"claim", "--all", "--yes"}} {
		ours.released(command...).refused("VersionMismatchError")
		theirs.plunge(command...).refused("VersionMismatchError")
	}
	require.Equal(t, before, files(t, w.store))
	require.Empty(t, calls(mutations...))
	ours.checkOpensWhole()
}
