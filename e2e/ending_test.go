package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// Stock Pulumi waits for ever after the delete of a delete-first replacement has failed under this flag.
// These runs skip the preview, so that each refusal comes in the middle of an update.
func TestARunThatContinuesOnErrorAlwaysEnds(t *testing.T) {
	t.Parallel()
	program := func(zone string) obj {
		first := obj{"deleteBeforeReplace": true}
		return obj{
			"a": res(queue, obj{"zone": zone}, first), "user": res(queue, obj{"zone": "${a.arn}"}), "b": res(queue, obj{"zone": zone}, first),
			"other": res(queue, obj{"value": zone}), "site": res("sim:index/site:Site", obj{"value": zone}),
		}
	}
	ready := func(t *testing.T) *world {
		w := newWorld(t)
		w.install("sim", "1.0.0")
		w.program(program("old"), obj{"outputs": obj{"zone": "old"}})
		w.up()
		w.program(program("new"), obj{"outputs": obj{"zone": "new"}})
		return w
	}
	ends := func(w *world, cause string, args ...string) result {
		w.t.Helper()
		others := len(w.leases())
		r := w.plunge(append(args, "--yes", "--skip-preview")...).fails()
		require.NotContains(w.t, r.all(), "panic")
		require.Equal(w.t, 1, strings.Count(r.stderr, "plunge: "+cause+": "), "%s", r.all())
		require.Len(w.t, w.leases(), others)
		return r
	}

	together(t, "the delete fails", func(t *testing.T) {
		w := ready(t)
		w.faults(simcloud.Fault{Method: "Delete", Name: "a", Effect: simcloud.Fail})
		r := w.plunge("up", "--yes", "--skip-preview", "--continue-on-error").fails().says("an injected fault in Delete")
		require.NotContains(t, r.all(), "panic")
		require.Equal(t, "new", w.objects()["other-1"].Value)
		require.Equal(t, "new", w.objects()["b-2"].Zone)
		require.EqualValues(t, "a-1", w.record(w.urn(queue, "a")).States[0].ID)
		require.Empty(t, w.export().PendingOperations)
		w.with("PULUMI_CONTINUE_ON_ERROR=1").plunge("up", "--yes", "--skip-preview", "--parallel", "1").fails()
		w.plunge("destroy", "--yes", "--skip-preview", "--continue-on-error").fails()
		require.Equal(t, []string{"a-1"}, w.ids())
	})
	together(t, "the delete is refused", func(t *testing.T) {
		w := ready(t)
		calls := w.watch()
		ends(w, "GuardRefusedError", "up", "--continue-on-error", "--no-replace").exits(42)
		w.setTags("a-1", nil)
		w.setTags("b-1", nil)
		ends(w, "DeleteRefusedError", "up", "--continue-on-error", "--refresh=false", "--parallel", "1").exits(42)
		ends(w, "DeleteRefusedError", "destroy", "--continue-on-error").exits(42)
		require.Empty(t, calls("Delete"))
	})
	together(t, "the delete is refused at its call", func(t *testing.T) {
		w := ready(t)
		run := w.inside(hold("Delete", "user"), "up", "--continue-on-error")
		w.setTags("a-1", markersOf("shop/prod", queue+"::a"))
		// The marker is read again only once the last read is a few seconds old.
		time.Sleep(6 * time.Second)
		w.faults()
		r := run.wait().refused("DeleteRefusedError")
		require.Equal(t, 1, strings.Count(r.stderr, "plunge: DeleteRefusedError: "), "%s", r.all())
		require.Contains(t, w.ids(), "a-1")
	})
	together(t, "a conflict", func(t *testing.T) {
		w := ready(t)
		first := w.inside(hold("Update", "other"), "up", "--target", w.urn(queue, "other"))
		second := w.elsewhere("second", obj{})
		for _, inputs := range []obj{{"value": "second"}, {"zone": "second"}} {
			second.program(obj{"other": res(queue, inputs, obj{"deleteBeforeReplace": true})}, obj{"outputs": obj{"zone": "second"}})
			// The longer period puts the stack's own entry in one batch with the step that is refused.
			for _, period := range []string{"1", "1000"} {
				ends(second.with("PULUMI_JOURNALING_BATCH_PERIOD="+period), "RecordConflictError", "up", "--continue-on-error", "--refresh=false").exits(41)
			}
		}
		// Though plunge has interrupted its CLI, a run that was told to wait tries again.
		waiting := second.start("up", "--yes", "--skip-preview", "--continue-on-error", "--refresh=false", "--wait", "10m")
		waiting.await("plunge: RecordConflictError")
		w.faults()
		first.wait().exits(0)
		waiting.wait().exits(0).says("interrupting it", "running it again")
	})
}
