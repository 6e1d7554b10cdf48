package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
	"github.com/plunge-iac/plunge/records"
)

// spelt is the end of a URN as a tag has it on AWS, where no value may begin with "aws:".
func spelt(tail string) string {
	if rest, reserved := strings.CutPrefix(tail, "aws:"); reserved {
		return "aws+3A" + rest
	}
	return tail
}

func markersOf(stack, tail string) map[string]string {
	return map[string]string{"plunge-stack": stack, "plunge-urn": spelt(tail)}
}

// The five rows of the table, in every way to come to a delete.
func TestDeleteTable(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{
		"ours": res(queue), "foreign": res(queue), "sibling": res(queue), "stripped": res(queue),
		"untaggable": res(policy), "gone": res(queue),
		// Its delete comes in a wave before the others', and must not happen either.
		"dependent": res(queue, obj{"value": "${stripped.arn} ${foreign.arn} ${sibling.arn}"}),
	})
	w.setTags("foreign-1", markersOf("shop/prod", queue+"::foreign"))
	w.setTags("sibling-1", markersOf("shop/dev", queue+"::ours"))
	w.setTags("stripped-1", map[string]string{"team": "a"})
	require.NoError(t, w.cloud.Remove(w.objects()["gone-1"]))
	w.program(obj{})

	calls := w.watch()
	var refusal result
	for _, command := range []string{
		"destroy --yes", "destroy --yes --skip-preview", "destroy --yes --skip-preview --continue-on-error", "destroy --preview-only",
		"preview --refresh=false", "up --yes --refresh=false", "up --yes --skip-preview --refresh=false",
		"preview", "up --yes",
	} {
		before := w.stored()
		refusal = w.plunge(strings.Fields(command)...).refused("DeleteRefusedError").says("would delete 3 objects")
		require.Equal(t, before, w.stored(), command)
	}
	w.plunge("destroy", "--yes", "--skip-preview", "--refresh").refused("DeleteRefusedError")
	w.plunge("up", "--yes", "--skip-preview").refused("DeleteRefusedError")
	require.Empty(t, calls(mutations...))

	refusal.says(
		"foreign-1", `plunge-stack="shop/prod"`, "names another stack", w.key(w.urn(queue, "foreign")),
		"sibling-1", "names another resource of this stack",
		"stripped-1", "takes markers, but it carries none", "plunge state delete '"+w.urn(queue, "stripped")+"'",
	)
	// The way out works as printed.
	w.ok("destroy", "--yes", "--target", w.urn(queue, "dependent"))
	for _, command := range regexp.MustCompile(`plunge state delete .*`).FindAllString(refusal.stderr, -1) {
		w.spawn("/bin/sh", "-c", command+" --yes").wait().exits(0)
	}
	w.ok("destroy", "--yes")
	require.Equal(t, []string{"Delete dependent", "Delete ours", "Delete untaggable"}, calls(mutations...))
	require.Equal(t, []string{"foreign-1", "sibling-1", "stripped-1"}, w.ids())
	require.Empty(t, w.export().Resources)
}

// The preview is skipped, since it would make a read of its own.
func TestAGoneObjectGetsNoDeleteCall(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"gone": res(queue)})
	require.NoError(t, w.cloud.Remove(w.objects()["gone-1"]))
	calls := w.watch()
	w.ok("destroy", "--yes", "--skip-preview")
	require.Equal(t, []string{"Read gone"}, calls("Read", "Delete"))
	require.Nil(t, w.record(w.urn(queue, "gone")))
}

// This counts the reads of one update, so it skips the preview, which vets too.
func TestVettingReadsEachMarkedObjectOnce(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue), "b": res(queue), "c": res(queue), "p": res(policy)})
	w.program(obj{"b": res(queue), "c": res(queue), "p": res(policy)})
	calls := w.watch()
	w.up("--skip-preview")
	require.Equal(t, []string{"Delete a", "Read a", "Read b", "Read c", "Read p"}, calls("Read", "Delete"), "only the refresh reads")

	calls = w.watch()
	w.ok("destroy", "--yes", "--skip-preview")
	require.Equal(t, []string{"Read b", "Read c"}, calls("Read", "GetMapping"))
}

func TestAFailedReadIsARefusal(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue), "b": res(queue)})
	w.faults(simcloud.Fault{Method: "Read", Name: "a", Effect: simcloud.Fail})
	w.plunge("destroy", "--yes", "--skip-preview").refused("DeleteRefusedError").says("cannot be read", "injected fault")
	w.program(obj{})
	w.plunge("up", "--yes").refused("DeleteRefusedError")
	require.Equal(t, []string{"a-1", "b-1"}, w.ids())
}

func TestSkipPreviewIsRefusedAfterCreatesAndBeforeDeletes(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"old": res(queue), "other": res(queue)})
	w.setTags("old-1", nil)
	w.program(obj{"new": res(queue)})
	w.plunge("up", "--yes").refused("DeleteRefusedError")
	require.Equal(t, []string{"old-1", "other-1"}, w.ids())

	w.plunge("up", "--yes", "--skip-preview").refused("DeleteRefusedError")
	require.Equal(t, []string{"new-1", "old-1", "other-1"}, w.ids())
	require.Len(t, w.record(w.urn(queue, "new")).States, 1)
	require.Empty(t, w.export().PendingOperations)
}

func TestReplacementsAreVettedBeforeTheirFirstStep(t *testing.T) {
	t.Parallel()
	program := func(zone string, options obj) obj {
		return obj{
			"base":      res(queue, obj{"zone": zone}, options),
			"dependent": res(queue, obj{"zone": "${base.arn}"}),
			"bystander": res(queue, obj{"value": "${dependent.arn}"}),
		}
	}
	w := deployed(t, program("a", nil))
	marked := w.objects()
	calls := w.watch()

	w.setTags("base-1", nil)
	for _, options := range []obj{nil, {"deleteBeforeReplace": true}} {
		w.program(program("b", options))
		w.plunge("up", "--yes", "--skip-preview").refused("DeleteRefusedError").says("base-1")
		w.plunge("up", "--yes", "--refresh=false").refused("DeleteRefusedError").says("base-1")
	}
	w.program(program("a", obj{"deleteBeforeReplace": true}))
	w.plunge("up", "--yes", "--skip-preview", "--replace", w.urn(queue, "base")).refused("DeleteRefusedError").says("base-1")
	require.Empty(t, calls(mutations...))

	// An unmarked object that is only going to be updated holds up nothing.
	w.setTags("base-1", marked["base-1"].Tags)
	w.setTags("bystander-1", nil)
	w.program(program("b", obj{"deleteBeforeReplace": true}))
	w.up()
	require.Equal(t, []string{"base-2", "bystander-1", "dependent-2"}, w.ids())
	require.Equal(t, marked["bystander-1"].Tags, w.objects()["bystander-1"].Tags)
}

func TestAPendingDeleteIsVetted(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue, obj{"zone": "1"})})
	w.faults(simcloud.Fault{Method: "Delete", Effect: simcloud.Fail})
	w.program(obj{"a": res(queue, obj{"zone": "2"})})
	w.plunge("up", "--yes").fails()
	require.Len(t, w.record(w.urn(queue, "a")).States, 2)

	w.faults()
	tags := w.objects()["a-1"].Tags
	w.setTags("a-1", markersOf("other/dev", "x::y"))
	w.plunge("up", "--yes").refused("DeleteRefusedError").says("a-1")
	w.setTags("a-1", tags)
	w.up()
	require.Equal(t, []string{"a-2"}, w.ids())
}

// Stock Pulumi deletes the only object here, and exits 0.
func TestAnObjectThatALiveStateHoldsIsNeverDeleted(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"events": res(topic, obj{"name": "events"}), "old": res(policy, obj{"name": "site"})})
	calls := w.watch()
	w.up("--replace", w.urn(topic, "events")).says("events was not deleted")
	require.Len(t, w.record(w.urn(topic, "events")).States, 1)

	w.program(obj{"events": res(topic, obj{"name": "events"}), "new": res(policy, obj{"name": "site"})})
	w.up().says("site was not deleted", "If the resource was renamed, an alias says so")
	require.Nil(t, w.record(w.urn(policy, "old")))
	require.Empty(t, calls("Delete"))

	w.program(obj{"events": res(topic, obj{"name": "events", "zone": "b"}, obj{"deleteBeforeReplace": true})})
	w.up()
	require.Equal(t, []string{"Delete events", "Delete new"}, calls("Delete"))
	require.Equal(t, []string{"events"}, w.ids())
}

func TestTheSameIDInAnotherRegionIsAnotherObject(t *testing.T) {
	t.Parallel()
	program := func(region string) obj {
		return obj{
			"cloud": res("pulumi:providers:aws", obj{"region": region}),
			"a":     res(topic, obj{"name": "same"}, obj{"provider": "${cloud}"}),
		}
	}
	w := deployed(t, program("east"))
	w.program(program("west"))
	w.ok("up", "--yes", "--refresh=false")
	objects, err := w.cloud.Objects()
	require.NoError(t, err)
	require.Len(t, objects, 1)
	require.Equal(t, "west", objects[0].Region)
}

func TestWhatGetsNoDeleteCallNeedsNoMarker(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	require.NoError(t, w.cloud.Put(simcloud.Object{Region: region, Kind: "aws_sqs_queue", ID: "theirs"}))
	w.program(obj{
		"retained":  res(queue, nil, obj{"retainOnDelete": true}),
		"container": res(queue),
		"contained": res(queue, nil, obj{"deletedWith": "${container}", "dependsOn": []string{"${container}"}}),
		"read":      obj{"type": queue, "get": obj{"id": "theirs"}},
	})
	w.up()
	w.setTags("retained-1", nil)
	w.setTags("contained-1", nil)
	w.ok("destroy", "--yes")
	require.Equal(t, []string{"contained-1", "retained-1", "theirs"}, w.ids())
	require.Empty(t, w.objects()["theirs"].Tags)
}

func TestTargetedAndProgramDestroys(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue), "b": res(queue), "c": res(queue), "last": res(queue, obj{"value": "${c.arn}"})})
	w.setTags("c-1", nil)
	w.plunge("destroy", "--yes", "--skip-preview", "--run-program").refused("DeleteRefusedError")
	require.Len(t, w.ids(), 4)
	w.ok("destroy", "--yes", "--target", w.urn(queue, "a"))
	w.ok("destroy", "--yes", "--run-program", "--target", w.urn(queue, "b"))
	require.Equal(t, []string{"c-1", "last-1"}, w.ids())
}

func TestARenamedResourceCanBeDeletedUnderItsOldMarker(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"first": res(queue), "second": res(queue)})
	w.ok("state", "rename", "--yes", w.urn(queue, "second"), "by-hand")
	require.Equal(t, w.urn(queue, "second"), string(w.record(w.urn(queue, "by-hand")).Ownership.Formerly[0]))

	w.program(obj{"renamed": res(queue, nil, obj{"aliases": []string{w.urn(queue, "first")}})})
	w.with("PLUNGE_MARKERS=false").up("--target", w.urn(queue, "renamed"), "--target", w.urn(queue, "first"))
	require.Nil(t, w.record(w.urn(queue, "first")))
	require.Equal(t, records.ByMarker, w.record(w.urn(queue, "renamed")).Ownership.By)
	require.Len(t, w.record(w.urn(queue, "renamed")).Ownership.Formerly, 1)
	w.ok("destroy", "--preview-only")

	w.up()
	require.Equal(t, w.ownMarkers("shop/dev", queue+"::renamed"), w.objects()["first-1"].Tags)
	require.Empty(t, w.record(w.urn(queue, "renamed")).Ownership.Formerly)
	require.Equal(t, []string{"first-1"}, w.ids())

	w.setTags("first-1", markersOf("shop/dev", queue+"::first"))
	w.plunge("destroy", "--yes").refused("DeleteRefusedError")
}

func TestAnotherStacksStateGivesNoRightToItsObjects(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue)})
	w.ok("stack", "export", "--file", "state.json")
	w.ok("stack", "init", "copy")
	w.ok("stack", "import", "--force", "--file", "state.json")
	refusal := w.plunge("destroy", "--yes").refused("DeleteRefusedError").says("names another stack")
	require.NotContains(t, refusal.stderr, "plunge up", "that would take the other stack's marker")
	require.Equal(t, []string{"a-1"}, w.ids())
}

func TestWhatAFailedStepSkipsIsKept(t *testing.T) {
	t.Parallel()
	kept := obj{"name": "site", "value": "${q.arn}"}
	w := deployed(t, obj{"q": res(queue), "old": res(policy, obj{"name": "site"}), "kept": res(policy, kept), "skipped": res(queue, obj{"value": "${q.arn}"})})
	w.setTags("skipped-1", nil)
	w.faults(simcloud.Fault{Method: "Update", Name: "q", Effect: simcloud.Fail})
	w.program(obj{"q": res(queue, obj{"value": "new"}), "kept": res(policy, kept), "skipped": res(queue, obj{"value": "${q.arn}"})})
	require.NotContains(t, w.plunge("up", "--yes", "--continue-on-error").fails().all(), "DeleteRefusedError")
	require.Equal(t, []string{"q-1", "site", "skipped-1"}, w.ids())
}
