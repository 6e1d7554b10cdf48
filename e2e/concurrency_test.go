package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// elsewhere is a checkout of the same stack on another machine, with an empty home but for its plugins.
func (w *world) elsewhere(name string, resources obj, top ...obj) *world {
	other := w.in(name, w.project).with("PLUNGE_HOME="+w.mkdir(name+"-home"), "PULUMI_STACK="+w.stack)
	other.write("Pulumi.dev.yaml", w.read("Pulumi.dev.yaml"))
	other.program(resources, top...)
	return other
}

func hold(method, name string) simcloud.Fault {
	return simcloud.Fault{Method: method, Name: name, Effect: simcloud.Hold}
}

// inside starts an update, and returns when it is held in a call.
func (w *world) inside(fault simcloud.Fault, args ...string) *process {
	w.faults(fault)
	calls := w.watch()
	run := w.start(append(args, "--yes")...)
	w.awaitCall(calls, fault.Method+" "+fault.Name)
	return run
}

func (w *world) leases() []string {
	found, _ := filepath.Glob(filepath.Join(w.recordsDir(), "runs/*/*/*"))
	return found
}

func TestRunsOnDifferentResourcesBothLand(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue), "b": res(queue)})
	w.program(obj{"a": res(queue, obj{"value": "first"}), "b": res(queue), "c": res(queue, obj{"value": "${a.arn}"})},
		obj{"outputs": obj{"first": 1}})
	first := w.inside(hold("Update", "a"), "up")

	// The first run is still inside its call when the second ends, so the second has not waited for it.
	second := w.elsewhere("second", obj{"a": res(queue), "b": res(queue, obj{"value": "second"}), "d": res(queue)}, obj{"outputs": obj{"second": 2}})
	require.NotContains(t, second.ok("up", "--yes", "--target", w.urn(queue, "b"), "--target", w.urn(queue, "d"),
		"--target", w.urn("pulumi:pulumi:Stack", "shop-dev")).all(), "waiting")
	w.faults()
	first.wait().exits(0)

	require.Equal(t, []string{"a-1", "b-1", "c-1", "d-1"}, w.ids())
	require.Equal(t, []string{"first", "second"}, []string{w.objects()["a-1"].Value, w.objects()["b-1"].Value})
	require.Len(t, w.export().Resources, 6)
	require.Equal(t, obj{"first": 1.0, "second": 2.0}, parse[obj](t, w.ok("stack", "output", "--json").stdout))
	require.Equal(t, obj{"first": 1.0, "second": 2.0}, parse[obj](t, w.stock("stack", "output", "--json", "--stack", "dev").stdout))
	require.Empty(t, w.leases())
}

// The racers skip the preview, so that they meet at the claim itself.
func TestOfEightRacersOneCallsTheProvider(t *testing.T) {
	t.Parallel()
	w := newWorld(t).with("GITHUB_ACTIONS=true", "GITHUB_REPOSITORY=acme/shop", "GITHUB_RUN_ID=4711")
	w.program(obj{"site": res("pulumi:providers:aws", obj{"region": "east"}), "a": res(queue, nil, obj{"provider": "${site}"})})
	w.faults(hold("Create", "a"))
	calls := w.watch()
	results := make(chan result)
	for range 8 {
		racer := w.start("up", "--yes", "--skip-preview")
		go func() { results <- racer.wait() }()
	}
	host, err := os.Hostname()
	require.NoError(t, err)
	for range 7 {
		(<-results).exits(41).says("plunge: RecordConflictError", w.urn(queue, "a"), "@"+host, "4711", "started 20", "--wait")
	}
	w.faults()
	(<-results).exits(0)
	require.Equal(t, []string{"Create a"}, calls(mutations...))
	w.ok("up", "--yes", "--expect-no-changes")
	w.ok("destroy", "--yes")
	require.Empty(t, w.ids())
}

// pulumi/pulumi 9047.
func TestRacersThatAllWaitAllFinish(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.program(obj{"a": res(queue), "b": res(queue, obj{"value": "${a.arn}"})})
	first := w.inside(hold("Create", "a"), "up")
	w.plunge("up", "--yes", "--wait", "2s").exits(41).says("The wait of 2s is over")

	script := w.with("PLUNGE_WAIT=5m").start("run", "--", "/bin/sh", "-ec", "echo before; pulumi up --yes; echo after")
	asJSON := w.start("up", "--yes", "--wait=5m", "--json")
	interrupted := w.start("up", "--yes", "--wait=5m")
	for _, waiter := range []*process{script, asJSON, interrupted} {
		waiter.await("plunge: waiting for ")
	}
	interrupted.signal(syscall.SIGINT)
	interrupted.wait().exits(41).says("interrupted")
	w.faults()
	first.wait().exits(0)
	require.Equal(t, 1, strings.Count(script.wait().exits(0).says("running it again", "after").stdout, "before"))
	require.NotContains(t, asJSON.wait().exits(0).stdout, "RecordConflictError")
	require.Equal(t, []string{"a-1", "b-1"}, w.ids())
	w.plunge("up", "--wait", "soon").exits(1).says("such as 90s")
}

func TestAWaitAsksAnInteractiveUserAgain(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue)})
	w.program(obj{"a": res(queue, obj{"value": "mine"})})
	term := w.terminal("up", "--wait", "5m")
	term.await("Do you want to perform this update?")
	w.elsewhere("other", obj{"a": res(queue, obj{"value": "theirs"}), "b": res(queue)}).up()
	term.send("yes\r")
	term.await("running it again")
	term.await("1 to delete")
	term.await("Do you want to perform this update?")
	term.send("no\r")
	term.wait().fails()
	require.Equal(t, []string{"a-1", "b-1"}, w.ids())
	require.Equal(t, "theirs", w.objects()["a-1"].Value)
}

func TestADependentOfAResourceInFlight(t *testing.T) {
	t.Parallel()
	dependent := func(value string) obj { return res(queue, obj{"value": value}, obj{"dependsOn": []string{"${a}"}}) }
	w := deployed(t, obj{"a": res(queue), "b": dependent("old")})
	w.program(obj{"a": res(queue, obj{"value": "new"}), "b": dependent("old")})
	first := w.inside(hold("Update", "a"), "up")
	other := w.elsewhere("other", obj{"a": res(queue), "b": dependent("new")})
	other.plunge("up", "--yes").exits(41).says("plunge: InFlightDependencyError", w.urn(queue, "b"), w.urn(queue, "a"))

	// Nor does what needs the whole stack go ahead.
	other.ok("stack", "export", "--file", "state.json")
	for _, command := range []string{"stack rm --yes --force", "stack rename other", "stack import --file state.json", "stack eject --yes"} {
		other.plunge(strings.Fields(command)...).exits(41).says("needs the stack to itself")
	}
	w.faults()
	first.wait().exits(0)
	require.Equal(t, "old", w.objects()["b-1"].Value)
	require.Empty(t, w.export().PendingOperations)
}

func TestAnUpdateNeverDeletesWhatAnotherRunHasComeToNeed(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue), "other": res(queue)})
	term := w.terminal("destroy")
	term.await("Do you want to perform this destroy?")
	w.elsewhere("other", obj{"a": res(queue), "other": res(queue), "b": res(queue, obj{"value": "${a.arn}"})}).up()
	term.send("yes\r")
	term.wait().exits(41)
	require.Equal(t, []string{"a-1", "b-1", "other-1"}, w.ids())
	require.Len(t, w.export().Resources, 5)
}

// pulumi/pulumi 1924.
func TestAPendingOperationSurvivesOtherRuns(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"b": res(queue)})
	program := obj{"a": res(queue), "b": res(queue)}
	w.program(program)
	first := w.inside(simcloud.Fault{Method: "Create", Name: "a", Effect: simcloud.HoldReply}, "up")
	other := w.elsewhere("other", program)
	require.NotContains(t, other.ok("preview").all()+other.ok("refresh", "--yes", "--clear-pending-creates").all(), "pending")
	other.plunge("up", "--yes").exits(41)
	other.ok("cancel", "--yes")
	require.Len(t, w.record(w.urn(queue, "a")).Pending, 1)
	w.faults()
	first.wait().exits(0)
	require.Equal(t, []string{"a-1", "b-1"}, w.ids())
}

// pulumi/pulumi 9033.
func TestReadersDuringALargeUpdate(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	outputs := obj{"outputs": obj{"arn": "${q0.arn}"}}
	resources := obj{"q0": res(queue)}
	w.program(resources, outputs)
	w.up()
	reader := w.in("reader", "reader")
	reader.program(obj{"shop": reference("shop/dev")}, obj{"outputs": obj{"arn": `${shop.outputs["arn"]}`}})
	reader.ok("stack", "init", "dev")

	for i := 1; i < 200; i++ {
		resources[fmt.Sprint("q", i)] = res(queue, obj{"value": fmt.Sprintf("${q%d.arn}", max(0, i-3))})
	}
	w.program(resources, outputs)
	calls := w.watch()
	w.faults(hold("Create", "q199"))
	writer := w.start("up", "--yes")
	for last := false; !last; {
		last = len(calls("Create")) == 199
		require.Equal(t, "arn:sim:aws_sqs_queue:us-east-1:q0-1\n", w.ok("stack", "output", "arn").stdout)
		reader.ok("preview").says("q0-1")
	}
	w.faults()
	writer.wait().exits(0)
}

// pulumi/pulumi-kubernetes-operator 252, at each kind of boundary.
func TestAfterAKillTheNextRunSucceeds(t *testing.T) {
	t.Parallel()
	before := obj{"done": res(queue), "changed": res(queue), "replaced": res(queue), "removed": res(queue)}
	after := obj{
		"done":     res(queue, obj{"value": "new"}),
		"created":  res(queue, obj{"value": "${done.arn}"}),
		"changed":  res(queue, obj{"value": "${created.arn}"}),
		"replaced": res(queue, obj{"zone": "${changed.arn}"}, obj{"deleteBeforeReplace": true}),
	}
	held := func(method, name string) simcloud.Fault {
		return simcloud.Fault{Method: method, Name: name, Effect: simcloud.HoldReply}
	}
	for name, c := range map[string]struct {
		fault simcloud.Fault
		waits bool
		// unlisted turns the listers off, so the object of the interrupted create is not found, and stays as an orphan.
		unlisted bool
	}{
		"in the refresh":                    {fault: hold("Read", "done")},
		"after a claim, before its call":    {fault: hold("Create", "created"), waits: true},
		"after a create, before its record": {fault: held("Create", "created"), waits: true},
		"the same, with the listers off":    {fault: held("Create", "created"), waits: true, unlisted: true},
		"in an update":                      {fault: hold("Update", "changed"), waits: true},
		"inside a replacement":              {fault: hold("Create", "replaced"), waits: true},
		"after a delete, before its record": {fault: held("Delete", "removed"), waits: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The simulated index never lags, so a minute's wait for it would find no more.
			w := deployed(t, before).with("PLUNGE_INDEX_WAIT=1s", fmt.Sprint("PLUNGE_LISTERS=", !c.unlisted))
			w.program(after)
			killed := w.inside(c.fault, "up")
			if c.fault.Effect == simcloud.HoldReply {
				eventually(t, "the call to take effect", func() bool {
					_, exists := w.objects()[c.fault.Name+"-1"]
					return exists == (c.fault.Method == "Create")
				})
			}
			killed.signalGroup(syscall.SIGKILL)
			killed.wait()
			w.endOrphanedLanguageHost()
			eventually(t, "the providers to end", func() bool { return len(w.running()) == 0 })
			w.faults()

			calls := w.watch()
			next := w.elsewhere("next", after).ok("run", "--", "/bin/sh", "-ec", "pulumi cancel --yes; pulumi up --yes")
			if c.waits {
				require.NotContains(t, calls(mutations...), "Update done", "a finished step was repeated")
			}
			if c.fault.Method == "Create" && c.fault.Effect == simcloud.HoldReply && !c.unlisted {
				next.says("bound " + w.urn(queue, c.fault.Name))
			} else if c.fault.Method == "Create" {
				next.says("a run ended while it was creating " + w.urn(queue, c.fault.Name))
			}
			require.Len(t, w.ids(), map[bool]int{false: 4, true: 5}[c.unlisted])
			require.Empty(t, w.leases())
			w.ok("destroy", "--yes")
			if c.unlisted {
				w.ok("refresh", "--yes", "--clear-pending-creates")
			}
			w.ok("stack", "rm", "--yes")
		})
	}
}

func TestAPausedRunStartsNoCallAfterATakeover(t *testing.T) {
	t.Parallel()
	// With the listers on, the next run would bind the paused one's object, and the two results would not differ.
	w := newWorld(t).with("PLUNGE_LISTERS=false")
	program := obj{"a": res(queue), "b": res(queue, obj{"value": "${a.arn}"})}
	w.program(program)
	paused := w.inside(simcloud.Fault{Method: "Create", Name: "a", Effect: simcloud.HoldReply}, "up")
	eventually(t, "the create", func() bool { return len(w.ids()) == 1 })
	paused.signalGroup(syscall.SIGSTOP)
	w.faults()
	w.elsewhere("next", program).up().says("for the lease of a run that seems to have died")

	calls := w.watch()
	paused.signalGroup(syscall.SIGCONT)
	paused.wait().exits(41).says("no record has them", "id: a-1")
	require.Empty(t, calls(mutations...))
	require.EqualValues(t, "a-2", w.record(w.urn(queue, "a")).States[0].ID)
}

func TestAnOlderProgramDoesNotDeleteANewerOnesResources(t *testing.T) {
	t.Parallel()
	git := rig.Program(t, "git")
	w := newWorld(t)
	commit := func(date string) {
		for _, args := range [][]string{{"init", "-q"}, {"add", "-A"}, {"-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm", date}} {
			w.with("GIT_COMMITTER_DATE="+date).spawn(git, args...).wait().exits(0)
		}
	}
	older, newer := obj{"a": res(queue)}, obj{"a": res(queue), "b": res(queue)}
	w.program(newer)
	commit("2026-02-01T00:00:00Z")
	w.up()
	stamp := w.record(w.urn(queue, "b")).Program
	require.Regexp(t, `^[0-9a-f]{40} 2026-02-01`, fmt.Sprint(stamp.Commit, " ", stamp.Time))

	unstamped := w.elsewhere("old", older)
	old := unstamped.with("PLUNGE_PROGRAM_COMMIT=abc123", "PLUNGE_PROGRAM_TIME=2026-01-01T00:00:00Z")
	old.plunge("up", "--yes").refused("OlderProgramError").says(w.urn(queue, "b"), "abc123", stamp.Commit, "--allow-older-program")
	old.with("PLUNGE_MARKERS=false").plunge("up", "--yes", "--skip-preview").refused("OlderProgramError")
	old.with("PLUNGE_PROGRAM_TIME=yesterday").plunge("preview").exits(1).says("PLUNGE_PROGRAM_TIME")
	require.Len(t, w.ids(), 2)
	unstamped.ok("preview").says("1 to delete")
	old.with("PLUNGE_PROGRAM_TIME=1800000000").ok("preview").says("1 to delete")
	old.up("--allow-older-program")
	require.Equal(t, []string{"a-1"}, w.ids())
	require.Equal(t, stamp, w.record(w.urn(queue, "a")).Program)
}

func TestSavedPlans(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue), "b": res(queue)})
	w.program(obj{"a": res(queue, obj{"value": "planned"}), "b": res(queue)})
	w.ok("preview", "--save-plan", "plan.json")
	w.ok("up", "--yes", "--plan", "plan.json")
	require.Equal(t, "planned", w.objects()["a-1"].Value)

	w.program(obj{"a": res(queue, obj{"value": "late"}), "b": res(queue)})
	w.ok("preview", "--save-plan=plan.json")
	w.elsewhere("other", obj{"a": res(queue, obj{"value": "other"}), "c": res(queue)}).up()
	before, calls := w.stored(), w.watch()
	w.plunge("up", "--yes", "--skip-preview", "--plan", "plan.json").exits(40).says("plunge: PlanMovedError",
		w.urn(queue, "a")+"\n    change:    moved", w.urn(queue, "c")+"\n    change:    appeared", w.key(w.urn(queue, "b"))+"\n    change:    went")

	w.write("stock.json", strings.Replace(w.read("plan.json"), `"plunge"`, `"other"`, 1))
	w.plunge("up", "--yes", "--plan", "stock.json").exits(40).says("plunge: UnstampedPlanError", "--save-plan")
	require.Equal(t, before, w.stored())
	require.Empty(t, calls(mutations...))
}

func TestAnotherRunsCreateIsNoOrphan(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"jobs": res(queue)})
	w.program(obj{"jobs": res(queue), "slow": res(vpc), "quick": res(vpc)})
	slow := w.inside(simcloud.Fault{Method: "Create", Name: "slow", Effect: simcloud.HoldReply}, "up", "--target", w.urn(vpc, "slow"))
	eventually(t, "the slow create's object", func() bool { return len(w.ids()) == 2 })
	require.NotContains(t, w.up("--target", w.urn(vpc, "quick")).stderr, "no record")
	w.faults()
	slow.wait().exits(0)
}
