package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// edit changes an object from outside.
func (w *world) edit(id string, change func(*simcloud.Object)) {
	object, ok := w.objects()[id]
	require.True(w.t, ok, "no object %s", id)
	change(&object)
	require.NoError(w.t, w.cloud.Put(object))
}

func TestTheDefaultRefreshUndoesChangesAndNothingMore(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{
		"edited": res(queue, obj{"value": "1", "tags": obj{"team": "a"}}), "added": res(queue), "moved": res(queue, obj{"zone": "a", "value": "1"}),
		"watched": res(queue, obj{"value": "1"}, obj{"replaceOnChanges": []string{"value"}}),
		"ignored": res(queue, obj{"value": "1", "tags": obj{"team": "a"}}, obj{"ignoreChanges": []string{"value"}}),
		"user":    res(queue, obj{"zone": "${edited.arn}"}),
	})
	w.edit("edited-1", func(o *simcloud.Object) { o.Value, o.Tags["team"], o.Tags["cost"] = "by hand", "b", "42" })
	w.edit("added-1", func(o *simcloud.Object) { o.Value, o.Tags["cost"] = "by hand", "42" })
	w.edit("moved-1", func(o *simcloud.Object) { o.Zone = "b" })
	w.edit("watched-1", func(o *simcloud.Object) { o.Value = "by hand" })
	w.edit("ignored-1", func(o *simcloud.Object) { o.Value, o.Tags["team"] = "by hand", "b" })
	want, calls := w.objects(), w.watch()

	w.plunge("up", "--yes", "--no-overwrite-drift").refused("GuardRefusedError").says(w.urn(queue, "edited"), w.urn(queue, "ignored"), "tags, value")
	w.plunge("up", "--yes", "--no-overwrite-drift", "--skip-preview").refused("GuardRefusedError")
	w.plunge("up", "--yes", "--no-overwrite-drift", "--refresh").refused("GuardRefusedError").says("needs plunge's own refresh")
	w.with("PLUNGE_REFRESH=changed").ok("preview", "--expect-no-changes")
	require.NotContains(t, w.ok("preview", "--json").stdout, `"op": "refresh"`)
	require.Empty(t, calls(mutations...))

	calls = w.watch()
	output := w.ok("up", "--yes", "--no-replace").says(
		w.urn(queue, "edited")+" has been changed from outside; this run puts back: tags, value", "something has been added to 2 objects",
		w.urn(queue, "moved")+" has been changed from outside (zone), and only a replacement", w.urn(queue, "watched")+" has been changed from outside (value)",
	)
	require.Equal(t, 1, strings.Count(output.stderr, "puts back: tags, value"))
	require.Equal(t, []string{"Update edited", "Update ignored"}, calls(mutations...))
	require.Equal(t, []string{"Read added"}, slices.DeleteFunc(calls("Read"), func(call string) bool { return call != "Read added" }), "one read serves the preview and the update")
	edited := want["edited-1"]
	edited.Value, edited.Tags["team"], want["ignored-1"].Tags["team"] = "1", "a", "a"
	want["edited-1"] = edited
	require.Equal(t, want, w.objects())

	before := w.stored()
	w.ok("up", "--yes", "--expect-no-changes", "--no-overwrite-drift")
	require.Equal(t, before, w.stored())

	// Stock Pulumi would succeed here, so a repair that the cloud rejects is only a warning.
	w.edit("edited-1", func(o *simcloud.Object) { o.Value = "again" })
	w.faults(simcloud.Fault{Method: "Update", Effect: simcloud.Fail})
	w.up().says("could not be undone", "injected fault")
	// It would also succeed where a read crashes the provider.
	w.faults(simcloud.Fault{Method: "Read", Effect: simcloud.Crash})
	w.up().says("6 objects could not be refreshed")
}

func TestTheDefaultRefreshCreatesAgainWhatIsGone(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{
		"stays": res(queue), "gone": res(queue), "named": res(policy, obj{"name": "site"}, obj{"deleteBeforeReplace": true}),
		"user": res(queue, obj{"value": "${named.name}"}), "protected": res(queue, nil, obj{"protect": true}),
	})
	for _, id := range []string{"gone-1", "site", "protected-1"} {
		require.NoError(t, w.cloud.Remove(w.objects()[id]))
	}
	calls, gone := w.watch(), w.urn(queue, "gone")
	w.ok("up", "--yes", "--expect-no-changes", "--target", gone).says("since this run has targets")
	w.faults(simcloud.Fault{Method: "Create", Name: "gone", Effect: simcloud.Fail})
	w.plunge("up", "--yes", "--exclude", w.urn(policy, "named"), "--exclude-dependents").fails().says("--refresh=false")
	require.EqualValues(t, "gone-1", w.record(gone).States[0].ID)
	w.up("--refresh=false")

	w.faults()
	w.ok("up", "--yes", "--no-replace", "--max-deletes", "0").says(gone+" is gone", "since it is protected")
	require.Equal(t, []string{"Create gone", "Create gone", "Create named"}, calls(mutations...))
	require.Equal(t, []string{"gone-2", "site", "stays-1", "user-1"}, w.ids())
	require.Len(t, w.record(gone).States, 1)
	w.ok("preview", "--expect-no-changes")
}

func TestUnderAPlanTheDefaultRefreshUndoesOnlyWhatThePlanShowed(t *testing.T) {
	t.Parallel()
	program := func(value string) obj {
		return obj{"invoices": res(queue, obj{"value": value}), "shown": res(queue, obj{"value": "1"}), "lost": res(queue), "orders": res(queue, obj{"value": "1"}), "late": res(queue)}
	}
	w := deployed(t, program("1")).with("PULUMI_EXPERIMENTAL=true")
	byHand := func(o *simcloud.Object) { o.Value = "by hand" }
	w.edit("shown-1", byHand)
	require.NoError(t, w.cloud.Remove(w.objects()["lost-1"]))
	w.program(program("2"))
	w.ok("preview", "--save-plan", "plan.json")
	w.edit("orders-1", byHand)
	require.NoError(t, w.cloud.Remove(w.objects()["late-1"]))
	calls := w.watch()
	w.ok("up", "--yes", "--plan", "plan.json")
	require.Equal(t, []string{"Create lost", "Update invoices", "Update shown"}, calls(mutations...))
}

func TestARepairKeepsSecretOutputsEncrypted(t *testing.T) {
	t.Parallel()
	w := everyCloud(t).with(simcloud.PlainVariable + "=true")
	w.program(obj{"events": res(googleTopic, obj{"value": "1"})})
	w.ok("stack", "init", w.stack)
	w.up()
	w.edit("events-1", func(o *simcloud.Object) { o.Value = "by hand" })
	w.up().says("puts back: value")
	require.Contains(t, w.record(w.urn(googleTopic, "events")).States[0].Outputs["effectiveLabels"], "ciphertext")
}
