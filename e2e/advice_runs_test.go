package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/refusal"
)

// These tests follow the advice of the refusals that are about other runs, plans and guards.

func TestAdviceFitsTheWayThatPlungeWasStarted(t *testing.T) {
	t.Parallel()
	program := obj{}
	for _, name := range []string{"0", "1", "2", "3", "4", "5", "6", "7"} {
		program[oddName+name] = res(queue, obj{"name": name})
	}
	w := awkwardStack(t, program)
	backend := refusal.Command("--backend", w.env["PLUNGE_BACKEND_URL"])
	const up = "pulumi up --yes --stack dev"
	cwd := " --cwd " + refusal.Command(w.dir)
	beforeTheDashes := func(a *advice) {
		a.command = strings.Replace(a.command, " -- ", " "+a.after("(before the `--` of `plunge run`):")+" -- ", 1)
	}
	wired := w.outside().with("PLUNGE_MAX_DELETES=0")
	wired.with("GITHUB_ENV="+wired.write("env", ""), "GITHUB_PATH="+wired.write("path", "")).shell("plunge shellenv --github " + backend).exits(0)

	next := 0
	removeOne := func() (id string) {
		id, next = strconv.Itoa(next), next+1
		delete(program, oddName+id)
		w.program(program)
		return id
	}
	for _, c := range []struct {
		shell     *world
		command   string
		liftGuard func(*advice)
	}{
		{w.outside(), "plunge run --max-deletes 0 " + backend + " -- " + up + cwd, beforeTheDashes},
		{w.outside(), "plunge run --max-deletes 0 " + backend + " -- " + refusal.Command("sh", "-c", "cd "+refusal.Command(w.dir)+" && "+up), beforeTheDashes},
		{wired.nextStep("env", "path"), up + cwd, func(a *advice) { a.set("(before the command):") }},
		{w.through(w.plunged()).outside(), "plunge" + strings.TrimPrefix(up, "pulumi") + cwd + " --max-deletes 0", func(a *advice) { a.pass("again with:") }},
	} {
		id := removeOne()
		var lifted string
		c.shell.checkAdvice(refusal.GuardRefused, c.command, func(a *advice) {
			c.liftGuard(a)
			lifted = a.command
		})
		require.NotContains(t, w.ids(), id)

		id = removeOne()
		w.setTags(id, nil)
		c.shell.checkAdvice(refusal.DeleteRefused, lifted, func(a *advice) { a.runAndAgree("to mark:") })
		require.NotContains(t, w.ids(), id)
	}
}

func TestTheAdviceOfTheOtherGuards(t *testing.T) {
	t.Parallel()
	w := awkwardWorld(t).with("PLUNGE_PROGRAM_COMMIT=newer", "PLUNGE_PROGRAM_TIME=2026-02-01T00:00:00Z")
	w.ok("stack", "init", w.stack)
	w.program(obj{"a": res(queue), "b": res(policy, obj{"zone": "a"})})
	w.up()

	w.program(obj{"a": res(queue), "b": res(policy, obj{"zone": "b"})})
	w.outside().checkAdvice(refusal.GuardRefused, w.upByFlags("--no-replace"), func(a *advice) {
		a.run("replace them, run:")
		a.pass("again with:")
	})

	w.program(obj{"a": res(queue)})
	older := w.outside().with("PLUNGE_PROGRAM_COMMIT=older", "PLUNGE_PROGRAM_TIME=2026-01-01T00:00:00Z")
	older.checkAdvice(refusal.OlderProgram, w.upByFlags(), func(a *advice) { a.pass("rollback, pass:") })
	require.Equal(t, []string{"a-1"}, w.ids())
}

func TestTheAdviceForASavedPlan(t *testing.T) {
	t.Parallel()
	const plan = "it's my $plan.json"
	w := awkwardStack(t, nil)
	w.program(obj{"a": res(queue, obj{"value": "planned"})})
	w.write(plan, "{}")
	planAgain := func(a *advice) { a.run("Make the plan again with:") }
	w.outside().checkAdvice(refusal.UnstampedPlan, w.upByFlags("--plan", plan), planAgain)

	// Applying the plan has moved the records.
	w.program(obj{"a": res(queue, obj{"value": "planned again"})})
	w.outside().checkAdvice(refusal.PlanMoved, w.upByFlags("--plan", plan), planAgain)
	require.Equal(t, "planned again", w.objects()["a-1"].Value)
}

func TestTheAdviceToWait(t *testing.T) {
	t.Parallel()
	program := func(a, b string) obj {
		return obj{"a": res(queue, obj{"value": a}), "b": res(queue, obj{"value": b}, obj{"dependsOn": []string{"${a}"}})}
	}
	w := awkwardStack(t, program("old", "old"))
	// waitFor starts the command with the advised flag, and lets the other run end once that is waiting.
	waitFor := func(other *process) func(*advice) {
		return func(a *advice) {
			a.pass("have plunge do that:")
			waiting := a.shell.spawn("/bin/sh", "-c", a.command)
			waiting.await("waiting for")
			w.faults()
			other.wait().exits(0)
			waiting.wait().exits(0).says("running it again")
		}
	}
	w.program(program("first", "old"))
	other := w.inside(hold("Update", "a"), "up")
	w.outside().checkAdvice(refusal.RecordConflict, w.upByFlags(), waitFor(other))

	w.program(program("second", "old"))
	other = w.inside(hold("Update", "a"), "up")
	mine := w.elsewhere("mine", program("first", "new"))
	mine.outside().checkAdvice(refusal.InFlightDependency, mine.upByFlags(), waitFor(other))
	require.Equal(t, "new", w.objects()["b-1"].Value)
}

func TestTheHolderCanRunTheRemedyThatAuditPrints(t *testing.T) {
	t.Parallel()
	// Adapting the advice to the flags must leave the reason as it is, though that looks like advice.
	const reason = "it's $(broken), since: plunge up"
	w := awkwardStack(t, obj{oddName: res(queue, obj{"name": "odd", "value": "wanted"})})
	w.ok("hold", "--reason", reason)
	d := w.plunged("PLUNGE_DURING_HOLD=" + reason)
	// With the flag, the remedy names the store. A plunged takes that, since it is its own.
	for _, shell := range []*world{w.outside(), w.through(d).outside()} {
		object := w.objects()["odd"]
		object.Value = "drifted"
		require.NoError(t, w.cloud.Put(object))
		audit := &advice{shell: shell, message: shell.shell(w.byFlags("audit")).exits(2).stdout}
		remedy := audit.after("To put back what the program says:") + " --yes"

		// A setting that is left over from another hold does not help, and nor does one in plunged's own environment.
		shell.with("PLUNGE_DURING_HOLD=an earlier repair").
			checkAdvice(refusal.StackHeld, remedy, func(a *advice) { a.set("put this before it:") }).says("the hold stands")
		require.Equal(t, "wanted", w.objects()["odd"].Value)
	}
	w.outside().checkAdvice(refusal.StackHeld, w.upByFlags(), func(a *advice) { a.run("When the repair is over, run:") })

	w.ok("hold", "--reason", reason)
	require.NoError(t, os.WriteFile(filepath.Join(w.recordsDir(), "holds/shop/dev/hold"), []byte("{"), 0o600))
	w.outside().checkAdvice(refusal.DamagedRecord, w.upByFlags(), func(a *advice) { a.run("repairing the stack, run:") })
}

func TestTheAdviceToServeAStack(t *testing.T) {
	t.Parallel()
	w := awkwardStack(t, nil)
	d := w.plunged("PLUNGE_ALLOW_STACK=other/prod")
	w.through(d).checkAdvice(refusal.StackNotAllowed, "plunge status --stack dev", func(a *advice) {
		settings := w.elsewhereWith("PLUNGE_LISTEN=127.0.0.1:0", "PLUNGE_BACKEND_URL=plunge+file://"+w.store, "PLUNGE_TOKEN="+plungedToken)
		restarted := listening(settings.spawn("/bin/sh", "-c", "exec "+refusal.Command(binary("plunged"))+" "+a.after("start plunged with:")))
		a.command = "PULUMI_PROVIDER_PROXY=" + restarted.address + " " + a.command
	})
}
