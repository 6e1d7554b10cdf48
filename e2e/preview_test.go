package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

func TestANameInUseIsExplainedAndTheImportResolvesIt(t *testing.T) {
	t.Parallel()
	w := naming(t)
	w.program(obj{
		"own":    res("pulumi:providers:aws", obj{"region": "west"}),
		"events": res(topic),
		"logs":   res(simLogGroup, obj{"name": "/sns/${events.name}"}, obj{"parent": "${events}", "provider": "${own}"}),
	})
	// The service has made the group again, after an earlier destroy.
	name := "/sns/" + w.stable(topic, "events")
	require.NoError(t, w.cloud.Put(simcloud.Object{Region: "west", Kind: "aws_cloudwatch_log_group", ID: name, Name: name}))
	calls := w.watch()
	refused := w.plunge("up", "--yes").refused("NameInUseError").says(name)
	require.Empty(t, calls(mutations...))

	// The import needs the group's parent and provider, which the stack does not have yet.
	w.follow(refused, "first").exits(0)
	again := w.plunge("up", "--yes", "--skip-preview").refused("NameInUseError").says("--parent", "--provider")
	require.NotContains(t, again.stderr, "first:")
	w.follow(refused, "to import").exits(0)
	w.up()
	require.Equal(t, []string{"Create events", "Update logs"}, calls(mutations...))
	require.Equal(t, "shop/dev", w.objects()[name].Tags["plunge-stack"])
}

func TestThePreviewRefusesABindThatWouldReplaceTheObject(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	require.NoError(t, w.cloud.Put(simcloud.Object{Region: region, Kind: "aws_iam_role", ID: "lost", Name: "lost", Zone: "a", Tags: w.withMarkersOf(w.urn(role, "lost"))}))
	program := func(zone string) {
		w.program(obj{"new": res(queue), "lost": res(role, obj{"name": "lost", "zone": zone, "value": "${new.arn}"})})
	}
	program("b")
	calls := w.watch()
	w.plunge("up", "--yes").refused("BindRefusedError").says("would replace it", "zone")
	require.Empty(t, calls(mutations...))

	// An input that is not known yet may turn out to be the same.
	program("${new.arn}")
	w.ok("preview").says("would bind")
}

func TestThePreviewRefusesWhatOnlyAReadShows(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue)})
	w.program(obj{"a": res(queue, obj{"value": "new"})})
	w.setTags("a-1", markersOf("shop/prod", queue+"::a"))
	w.plunge("preview", "--refresh=false").refused("OverwriteRefusedError").says("an update would take", "a-1")
	w.faults(simcloud.Fault{Method: "Read", Name: "a", Effect: simcloud.Fail})
	w.plunge("preview", "--refresh=false").refused("OverwriteRefusedError").says("cannot be read")

	// A create that takes over an existing name has to read that name first. Only another step could make it readable.
	w.faults(simcloud.Fault{Method: "Read", Name: "group", Effect: simcloud.Fail})
	w.setTags("a-1", nil)
	group := res(queue, obj{"name": "group"})
	w.program(obj{"a": res(queue), "group": group})
	w.plunge("preview", "--refresh=false").refused("OverwriteRefusedError").says("cannot be read")
	w.program(obj{"a": res(queue), "group": group, "other": res(vpc)})
	w.ok("preview", "--refresh=false").says("the update will refuse")

	// The zone forces the replacement of the unmarked object, whatever the unknown value turns out to be.
	w.program(obj{"a": res(queue, obj{"zone": "b", "value": "${other.arn}"}), "other": res(vpc)})
	w.plunge("preview", "--refresh=false").refused("DeleteRefusedError").says("a-1")
}
