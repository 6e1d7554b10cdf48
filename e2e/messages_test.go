package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
	"github.com/plunge-iac/plunge/internal/limits"
)

func TestARefusalSaysWhetherAnythingWasChanged(t *testing.T) {
	t.Parallel()
	const nothing, something = "\n\nNothing was changed.\n", "had begun to make changes"
	w := deployed(t, obj{"a": res(queue), "b": res(queue)})
	changesNothing := func(name string, args ...string) {
		t.Helper()
		before, objects := w.storedBesideLog(), w.objects()
		r := w.plunge(args...).refused(name)
		require.True(t, strings.HasSuffix(r.stderr, nothing), r.stderr)
		require.Equal(t, 1, strings.Count(r.stderr, strings.TrimSpace(nothing)), r.stderr)
		require.Equal(t, before, w.storedBesideLog())
		require.Equal(t, objects, w.objects())
	}
	w.setTags("a-1", nil)
	changesNothing("UnsupportedOnRecordsError", "stack", "migrate", "file://x")
	changesNothing("DeleteRefusedError", "destroy", "--yes")
	changesNothing("ClaimRefusedError", "claim", "--yes", w.urn(queue, "missing"))

	// With no preview, the delete is refused only after the create.
	w.program(obj{"b": res(queue), "c": res(queue)})
	late := w.plunge("up", "--yes", "--skip-preview").refused("DeleteRefusedError").says(something)
	require.NotContains(t, late.stderr, strings.TrimSpace(nothing))
	require.Contains(t, w.ids(), "c-1")

	// One object is claimed, and the other is another stack's.
	w.setTags("b-1", map[string]string{"plunge-stack": "other/prod", "plunge-urn": "x"})
	w.plunge("claim", "--all", "--yes").refused("ClaimRefusedError").says("Claimed: 1", something)
}

func TestCancelSaysThatALiveRunGoesOn(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue)})
	w.ok("cancel", "--yes").says("Nothing to cancel")
	w.ok("cancel", "--yes", "missing").says("Nothing was cancelled")
	program := obj{"a": res(queue), "b": res(queue)}
	w.program(program)
	live := w.inside(simcloud.Fault{Method: "Create", Name: "b", Effect: simcloud.HoldReply}, "up")
	other := w.elsewhere("other", program)
	require.NotContains(t, other.ok("cancel", "--yes").says("this run goes on: ", "Ctrl-C").all(), "Nothing to cancel")
	// The loser of a conflict has written a lease, which is no change.
	other.plunge("up", "--yes", "--wait", "1s").exits(41).says("Nothing was changed.")
	w.faults()
	live.wait().exits(0)
}

func TestStatusPrintsAStacksNameAsPulumiTakesIt(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue)})
	for _, command := range [][]string{{"status"}, {"status", "--all"}} {
		w.ok("stack", "output", "--stack", regexp.MustCompile(`\S*shop/dev`).FindString(w.ok(command...).stdout))
	}
	w.plunge("stack", "output", "--stack", "shop/dev").fails().says("write organization/shop/dev")
}

func TestStatusAndAuditTellOfMarkersThatAMoveHasLeftBehind(t *testing.T) {
	t.Parallel()
	const leftBehind = "still names the stack that it was in before"
	w := deployed(t, obj{"a": res(queue)})
	w.ok("stack", "init", "prod")
	w.faults(simcloud.Fault{Method: "Read", Effect: simcloud.Fail})
	w.ok("state", "move", "--yes", "--source", "dev", "--dest", "prod", w.urn(queue, "a"))
	w.faults()
	w.ok("status").says(leftBehind, "plunge claim --all --stack organization/shop/prod")
	w.ok("audit").says(leftBehind)
	w.ok("claim", "--all", "--yes")
	require.NotContains(t, w.ok("status").all()+w.ok("audit").all(), leftBehind)
}

func TestAnExportPastALimitIsNotCalledSomethingElse(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("deep.json", `{"version":3,"deployment":`+strings.Repeat("[", limits.Nesting)+strings.Repeat("]", limits.Nesting)+"}")
	r := w.plunge("stack", "adopt", "--yes", "--file", "deep.json").exits(1).says("deep.json cannot be adopted", "past plunge's limit")
	require.NotContains(t, r.all(), "is not the output of")
}

func TestARefusedImportOffersNoCodeToCopy(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue), "b": res(queue)})
	w.ok("stack", "init", "other")
	w.write("both.json", `{"resources": [{"type": "`+queue+`", "name": "x", "id": "a-1"}, {"type": "`+queue+`", "name": "y", "id": "b-1"}]}`)
	r := w.plunge("import", "--yes", "--file", "both.json").refused("ImportRefusedError").says("id:        a-1", "id:        b-1")
	require.NotContains(t, r.all(), "Please copy")
}

func TestAFirstUpWithAProviderThatIsNeverMarkedHasNoWarning(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.install("sim", "1.0.0")
	w.program(obj{"a": res("sim:sqs:Queue")})
	require.Empty(t, w.ok("up", "--yes").stderr)
}
