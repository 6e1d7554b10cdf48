package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// storeID is what the world's store has, or would give itself.
func (w *world) storeID() string {
	w.t.Helper()
	if body, err := os.ReadFile(filepath.Join(w.store, ".pulumi/plunge-store.json")); err == nil {
		return parse[map[string]any](w.t, string(body))["id"].(string)
	}
	return parse[obj](w.t, w.ok("status", "--json").stdout)["storeId"].(string)
}

// ownMarkers are the three that this world's store puts on an object.
func (w *world) ownMarkers(stack, tail string) map[string]string {
	tags := markersOf(stack, tail)
	tags["plunge-store"] = w.storeID()
	return tags
}

// withOtherStore is the same checkout and cloud, with another store, which is empty.
func (w *world) withOtherStore(name string) *world {
	other := w.with()
	other.store = w.mkdir(name)
	return other.with("PLUNGE_BACKEND_URL=plunge+file://"+other.store, "PULUMI_STACK="+w.stack)
}

func TestASecondStoreLeavesTheFirstOnesObjectsAlone(t *testing.T) {
	t.Parallel()
	w := naming(t)
	// These are found by a stable name, by a name of the program's, and by the index alone.
	program := obj{"jobs": res(queue), "events": res(topic, obj{"name": "events"}), "network": res(vpc)}
	w.program(program)
	w.up()
	production := w.objects()
	require.Equal(t, w.ownMarkers("shop/dev", vpc+"::network"), production["network-1"].Tags)

	laptop := w.withOtherStore("laptop")
	laptop.ok("stack", "init", w.stack)
	require.NotEqual(t, w.storeID(), laptop.storeID())
	calls := w.watch()
	refusal := laptop.plunge("up", "--yes").refused("OtherStoreError").says("network-1", "events", w.stable(queue, "jobs"), "plunge login", laptop.storeID())
	laptop.plunge("preview").refused("OtherStoreError")
	laptop.plunge("up", "--yes", "--skip-preview", "--continue-on-error").refused("OtherStoreError")
	laptop.plunge("import", "--yes", topic, "events", "events").refused("ImportRefusedError").says("--take-from-store " + w.storeID())
	laptop.plunge("release", w.urn(topic, "events"), "--id", "events", "--from", "shop/dev", "--yes").refused("ReleaseRefusedError").says("--take-from-store")
	laptop.program(obj{"other": res(queue)})
	require.NotContains(t, laptop.ok("preview").stderr, "no record", "another store's objects are not orphans")
	require.NotContains(t, laptop.plunge("audit").stdout, "orphan  ")
	require.Empty(t, calls(mutations...))
	laptop.ok("destroy", "--yes")
	require.Equal(t, production, w.objects())

	laptop.program(program)
	laptop.follow(refusal, "to take").exits(0).says("bound " + w.urn(vpc, "network"))
	require.Equal(t, laptop.ownMarkers("shop/dev", vpc+"::network"), w.objects()["network-1"].Tags)
	require.Len(t, w.ids(), 3)
	laptop.ok("preview", "--expect-no-changes")

	// The first store's records now give it no right to them.
	calls = w.watch()
	w.plunge("up", "--yes").refused("OverwriteRefusedError").says("a stack in another store")
	refusal = w.plunge("destroy", "--yes").refused("DeleteRefusedError").says("would delete 3 objects", "a stack in another store", "plunge login")
	w.plunge("claim", "--all", "--from", "shop/dev", "--yes").refused("ClaimRefusedError")
	// Nor does a refresh that has seen the other store's ID, and a move.
	w.ok("refresh", "--yes")
	w.ok("stack", "export", "--file", "state.json")
	third := w.withOtherStore("third")
	third.ok("stack", "adopt", "--yes", "--file", "state.json")
	third.plunge("destroy", "--yes").refused("DeleteRefusedError").says("would delete 3 objects")
	require.Empty(t, calls(mutations...))

	w.follow(refusal, "to take").exits(0)
	w.plunge("destroy", "--preview-only").refused("DeleteRefusedError").says("would delete 2 objects")
	w.ok("claim", "--all", "--take-from-store", laptop.storeID(), "--yes")
	require.Equal(t, production, w.objects())
	w.ok("destroy", "--yes")
	require.Empty(t, w.ids())
}

func TestAStoreKeepsItsIDWhenItIsLostOrCopied(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.program(obj{"network": res(vpc)})
	w.up()
	id, calls := w.storeID(), w.watch()
	w.loseStore()
	link := filepath.Join(w.root, "by-another-path")
	require.NoError(t, os.Symlink(w.store, link))
	w.with("PLUNGE_BACKEND_URL=plunge+file://"+link, "PULUMI_STACK=dev").up().says("bound ")
	require.Equal(t, id, w.storeID())

	copied := w.withOtherStore("copy")
	require.NoError(t, os.CopyFS(copied.store, os.DirFS(w.store)))
	copied.ok("up", "--yes", "--expect-no-changes")
	require.Empty(t, calls(mutations...))

	require.NoError(t, os.WriteFile(filepath.Join(copied.store, ".pulumi/plunge-store.json"), []byte(`{"format": 1, "id": "`), 0o600))
	copied.plunge("destroy", "--yes").refused("DamagedRecordError").says("plunge-store.json")
	require.Equal(t, []string{"network-1"}, w.ids())
}

func TestAMovedStackRemembersItsStore(t *testing.T) {
	t.Parallel()
	w := everyCloud(t)
	// The second has its live labels in a secret, and the third can never have its tags changed.
	w.program(obj{"jobs": res(queue, obj{"tags": secret(obj{"a": "b"})}), "labelled": res(googleTopic), "frozen": res(nativeApp)})
	w.ok("stack", "init", w.stack)
	w.up()
	w.ok("stack", "export", "--file", "state.json")

	imported := w.withOtherStore("imported")
	imported.ok("stack", "init", w.stack)
	imported.ok("stack", "import", "--file", "state.json")
	imported.plunge("destroy", "--yes").refused("DeleteRefusedError").says("would delete 3 objects")

	moved := w.withOtherStore("moved")
	moved.ok("stack", "adopt", "--yes", "--file", "state.json")
	moved.ok("destroy", "--preview-only")
	moved.ok("stack", "eject", "--yes")
	again := w.withOtherStore("again")
	require.NoError(t, os.CopyFS(again.store, os.DirFS(moved.store)))
	again.ok("stack", "adopt", "--yes")
	again.ok("up", "--yes")
	require.Equal(t, again.storeID(), w.objects()["jobs-1"].Tags["plunge-store"])
	require.Equal(t, again.storeID(), w.objects()["labelled-1"].Tags["plunge-store"])
	require.Empty(t, again.record(w.urn(queue, "jobs")).Ownership.FormerStores)
	require.Equal(t, []string{w.storeID()}, again.record(w.urn(nativeApp, "frozen")).Ownership.FormerStores)
	w.plunge("destroy", "--yes").refused("DeleteRefusedError").says("would delete 2 objects")
	again.ok("destroy", "--yes")
	require.Empty(t, w.ids())
}

func TestWhereThereIsNoRoomForTheStoreMarker(t *testing.T) {
	t.Parallel()
	withTags := func(n int) obj {
		tags := obj{}
		for i := range n {
			tags[fmt.Sprint("t", i)] = "v"
		}
		return obj{"file": res(queue, obj{"tags": tags})}
	}
	w := deployed(t, withTags(47))
	require.Contains(t, w.objects()["file-1"].Tags, "plunge-store")
	w.program(withTags(48))
	w.up()
	require.Subset(t, w.objects()["file-1"].Tags, markersOf("shop/dev", queue+"::file"))
	require.NotContains(t, w.objects()["file-1"].Tags, "plunge-store")
	w.ok("claim", "--all", "--yes").says("Marked already: 1")
	w.ok("destroy", "--yes")
	require.Empty(t, w.ids())
}
