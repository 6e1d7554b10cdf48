package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

func TestAnUpdateNeverTakesAnotherOwnersMarker(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue), "b": res(queue)})
	w.program(obj{"a": res(queue, obj{"value": "new"}), "b": res(queue), "late": res(queue, obj{"value": "${a.arn}"})})
	calls := w.watch()
	for _, theirs := range []map[string]string{markersOf("shop/prod", queue+"::a"), markersOf("shop/dev", queue+"::b")} {
		w.setTags("a-1", theirs)
		for _, flags := range []string{"--refresh=false", "--refresh=false --skip-preview --continue-on-error", "", "--skip-preview"} {
			w.plunge(strings.Fields("up --yes "+flags)...).refused("OverwriteRefusedError").says("a-1", "plunge state delete")
		}
		require.Equal(t, theirs, w.objects()["a-1"].Tags)
	}
	w.setTags("a-1", nil)
	w.faults(simcloud.Fault{Method: "Read", Name: "a", Effect: simcloud.Fail})
	w.plunge("up", "--yes", "--refresh=false").refused("OverwriteRefusedError").says("cannot be read")
	require.Empty(t, calls(mutations...))

	w.faults()
	calls = w.watch()
	// From here on the reads of one update are counted, so there is no preview.
	w.up("--skip-preview")
	require.Equal(t, []string{"Read a", "Read b", "Update a"}, calls("Read", "Update"), "only the refresh reads")
	w.program(obj{"a": res(queue), "b": res(queue), "late": res(queue, obj{"value": "${a.arn}"})})
	calls = w.watch()
	w.up("--refresh=false", "--skip-preview")
	require.Equal(t, []string{"Read a", "Update a"}, calls("Read", "Update"))
}

func TestImports(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"held": res(queue), "dropped": res(queue)})
	w.put("aws_sqs_queue", "theirs", markersOf("shop/prod", queue+"::a"))
	w.put("aws_sqs_queue", "plain", map[string]string{"team": "a"})
	w.ok("state", "delete", "--yes", w.urn(queue, "dropped"))
	before, calls := w.objects(), w.watch()

	for id, cause := range map[string]string{"theirs": "names another stack", "held-1": "give it an alias"} {
		w.program(obj{"held": res(queue), "new": res(queue, nil, obj{"import": id})})
		for _, command := range []string{"preview", "up --yes --skip-preview", "up --yes --skip-preview --refresh=false", "import --yes " + queue + " new " + id} {
			w.plunge(strings.Fields(command)...).refused("ImportRefusedError").says(id, cause)
		}
		require.Nil(t, w.record(w.urn(queue, "new")))
	}
	w.program(obj{"held": res(queue), "read": obj{"type": queue, "get": obj{"id": "theirs"}}})
	w.ok("up", "--yes")

	// pulumi/pulumi-aws 4030. The second has this stack's marker, under a name that no record has.
	for name, id := range map[string]string{"plain": "plain", "again": "dropped-1"} {
		w.ok("import", "--yes", "--protect=false", "--out", "code.yaml", queue, name, id)
		require.NotContains(t, w.read("code.yaml"), "plunge-")
		require.Contains(t, w.read("code.yaml"), name)
	}
	require.Equal(t, before, w.objects())
	require.Empty(t, calls(mutations...))

	w.program(obj{"held": res(queue), "plain": res(queue, obj{"tags": obj{"team": "a"}}), "again": res(queue)})
	w.ok("up", "--yes")
	require.Equal(t, spelt(queue+"::plain"), w.objects()["plain"].Tags["plunge-urn"])
	require.Equal(t, w.ownMarkers("shop/dev", queue+"::again"), w.objects()["dropped-1"].Tags)
	require.Empty(t, w.record(w.urn(queue, "again")).Ownership.ImportedAs)

	// An import that replaces an object deletes that one, and so vets it, even with no preview.
	w.put("aws_sqs_queue", "successor", nil)
	w.setTags("held-1", nil)
	w.program(obj{"held": res(queue, nil, obj{"import": "successor"})})
	w.plunge("up", "--yes", "--skip-preview").refused("DeleteRefusedError").says("held-1")
	w.setTags("held-1", before["held-1"].Tags)
	w.up()
	require.Equal(t, []string{"successor", "theirs"}, w.ids())
	require.Equal(t, before["held-1"].Tags, w.objects()["successor"].Tags)
}

// The engine starts the old provider only for the delete, which comes after the create.
func TestAReplacementIsVettedThroughTheOldProvider(t *testing.T) {
	t.Parallel()
	program := func(provider string) obj {
		return obj{
			provider: res("pulumi:providers:aws", obj{"region": provider}),
			"a":      res(queue, nil, obj{"provider": "${" + provider + "}"}),
		}
	}
	w := deployed(t, program("east"))
	marks := w.objects()["a-1"].Tags
	w.setTags("a-1", nil)
	w.program(program("west"))
	calls := w.watch()
	for _, flags := range []string{"--refresh=false", "--refresh=false --skip-preview", "--skip-preview"} {
		w.plunge(strings.Fields("up --yes " + flags)...).refused("DeleteRefusedError").says("carries none")
	}
	require.Empty(t, calls(mutations...))
	w.setTags("a-1", marks)
	calls = w.watch()
	// A preview or a refresh would make a read of its own.
	w.up("--refresh=false", "--skip-preview")
	require.Equal(t, []string{"Create a", "Delete a", "Read a"}, calls("Create", "Delete", "Read"))
}

// These runs skip the preview, which would refuse them before the update came to that moment.
func TestEachMomentIsVettedWithAndWithoutARefresh(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"pending": res(queue, obj{"zone": "1"}), "a": res(queue), "b": res(queue)})
	w.faults(simcloud.Fault{Method: "Delete", Effect: simcloud.Fail})
	whole := obj{"pending": res(queue, obj{"zone": "2"}), "a": res(queue), "b": res(queue)}
	w.program(whole)
	w.plunge("up", "--yes").fails()
	w.faults()
	marked, calls := w.objects(), w.watch()
	target := "--target " + w.urn(queue, "a")
	for _, moment := range []struct {
		unmarked string
		program  obj
		command  string
	}{
		{"pending-1", whole, "up --skip-preview"},
		{"a-1", obj{"pending": whole["pending"]}, "up --skip-preview " + target},
		{"a-1", obj{"pending": whole["pending"]}, "up --skip-preview --continue-on-error"},
		{"a-1", whole, "up --skip-preview --replace " + w.urn(queue, "a")},
		{"a-1", whole, "destroy --skip-preview " + target},
		{"a-1", whole, "destroy --skip-preview --run-program"},
	} {
		w.program(moment.program)
		w.setTags(moment.unmarked, nil)
		for _, refresh := range []string{"--refresh=false", "--refresh"} {
			w.plunge(append(strings.Fields(moment.command), "--yes", refresh)...).refused("DeleteRefusedError").says(moment.unmarked)
		}
		w.setTags(moment.unmarked, marked[moment.unmarked].Tags)
	}
	require.Empty(t, calls(mutations...))
}

func TestANameCanPassFromOneResourceToAnother(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(role, obj{"name": "x"})})
	w.program(obj{
		"a": res(role, obj{"name": "y"}, obj{"deleteBeforeReplace": true}),
		"b": res(role, obj{"name": "x"}, obj{"dependsOn": []string{"${a}"}}),
	})
	w.ok("up", "--yes")
	require.Equal(t, []string{"x", "y"}, w.ids())
}
