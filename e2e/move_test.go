package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/report"
)

func TestMoveToAnotherProject(t *testing.T) {
	t.Parallel()
	jobs, child := res(queue, obj{"value": secret("hunter2")}), res(topic, nil, obj{"parent": "${jobs}"})
	w := deployed(t, obj{"jobs": jobs, "events": child, "user": res(queue, nil, obj{"dependsOn": []string{"${jobs}"}})})
	data := w.in("data", "data")
	data.program(obj{"jobs": jobs, "events": child})
	data.ok("stack", "init", data.stack)
	ids, before := w.ids(), w.stored()

	move := []string{"move", w.urn(queue, "jobs"), "--to", "organization/data/dev"}
	w.ok(append(move, "--dry-run")...).says(data.urn(queue+"$"+topic, "events"), "(is copied)", `Have "user" no longer refer to "jobs"`, "In the program of data/dev")
	w.plunge(move...).fails().says("--yes")
	require.Equal(t, before, w.stored())

	done := parse[report.Move](t, w.through(w.plunged()).ok(append(move, "--yes", "--json")...).stdout)
	require.True(t, done.IsDone)
	require.Len(t, done.Markers, 2)
	require.Equal(t, []report.CutDependency{{URN: done.Cut[0].URN, DependsOn: done.Resources[0].URN, DependencyMoves: true}}, done.Cut)
	w.ok(append(move, "--yes")...).says("nothing left to move")
	w.ok("log").says("move", "to data/dev")

	w.program(obj{"user": res(queue)})
	w.ok("preview", "--expect-no-changes")
	data.ok("preview", "--expect-no-changes")
	require.Equal(t, ids, w.ids())
	w.ok("destroy", "--yes")
	require.Len(t, w.ids(), 2)
	data.ok("destroy", "--yes")
	require.Empty(t, w.ids())
}

func TestStateMoveMovesMarkersAndIsFinishedByRunningItAgain(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue), "b": res(queue, nil, obj{"parent": "${a}"})})
	w.ok("stack", "init", "prod", "--no-select")
	move := []string{"run", "--", "pulumi", "state", "mv", "--include-parents", "--dest=prod", w.urn(queue+"$"+queue, "b")}
	before := w.stored()
	w.plunge(append(move, "--dry-run")...).fails()
	term := w.terminal(move...)
	term.await("Go ahead?")
	term.send("n\r")
	term.await("nothing was changed")
	require.Equal(t, before, w.stored())

	calls := w.watch()
	w.faults(hold("Update", "a"))
	killed := w.start(move...)
	w.awaitCall(calls, "Update a")
	killed.signalGroup(syscall.SIGKILL)
	killed.wait()
	w.faults()
	w.ok(append(move, "--yes")...)
	for id, object := range w.objects() {
		require.Equal(t, "shop/prod", object.Tags["plunge-stack"], id)
	}
	w.ok("preview", "--expect-no-changes", "--stack", "prod")
}

func TestTheAdviceForAMoveThatCannotReachItsObject(t *testing.T) {
	t.Parallel()
	w := awkwardStack(t, obj{oddName: res(queue, obj{"name": "odd"})})
	w.ok("stack", "init", "prod", "--no-select")
	odd := w.urn(queue, oddName)
	w.faults(simcloud.Fault{Method: "Read", Effect: simcloud.Fail})
	w.outside().checkAdvice(refusal.MoveRefused, w.byFlags("move", odd, "--to", "prod", "--yes"), func(a *advice) {
		a.shell.shell(a.after("as they are, run:")).exits(0).says("warning: the records are in stack shop/prod now")
		require.Equal(t, w.withMarkersOf(odd), w.objects()["odd"].Tags)
		w.faults()
	})
	require.Equal(t, w.withMarkersOf(strings.Replace(odd, ":dev:", ":prod:", 1)), w.objects()["odd"].Tags)
}

func TestAPreviewSaysWhatLooksLikeARename(t *testing.T) {
	t.Parallel()
	jobs := func(options ...obj) obj {
		return res(queue, append([]obj{{"value": secret("hunter2")}}, options...)...)
	}
	w := deployed(t, obj{"jobs": jobs(), "old": res(queue, obj{"value": "old"}), "replaced": res(queue, obj{"zone": "a"})})
	program := obj{"tasks": jobs(), "new": res(queue, obj{"value": "new"}), "replaced": res(queue, obj{"zone": "b"}), "like": res(queue, obj{"zone": "a"})}
	w.program(program)
	hinted := w.ok("preview").says("looks like a rename: "+w.urn(queue, "tasks"), "give it an alias: '"+w.urn(queue, "jobs")+"'")
	require.Equal(t, 1, strings.Count(hinted.all(), "looks like a rename"))

	program["tasks"] = jobs(obj{"aliases": []string{w.urn(queue, "jobs")}})
	w.program(program)
	require.NotContains(t, w.ok("preview").all(), "looks like a rename")
}
