package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// loseStore leaves only the checkout.
func (w *world) loseStore() {
	require.NoError(w.t, os.RemoveAll(w.store+"/.pulumi"))
	w.ok("stack", "init", w.stack)
}

// killInside kills an update that is held in a call, and ends its lease, which would otherwise have to run out.
func (w *world) killInside(fault simcloud.Fault, ready func() bool) {
	run := w.inside(fault, "up")
	eventually(w.t, "the cloud to accept the call", ready)
	run.signalGroup(syscall.SIGKILL)
	run.wait()
	w.endOrphanedLanguageHost()
	eventually(w.t, "the provider to end", func() bool { return len(w.running()) == 0 })
	w.faults()
	for _, lease := range w.leases() {
		require.NoError(w.t, os.Remove(lease))
	}
}

func (w *world) killAfterCreating(name string) {
	objects := len(w.ids())
	w.killInside(simcloud.Fault{Method: "Create", Name: name, Effect: simcloud.HoldReply}, func() bool { return len(w.ids()) > objects })
}

func (w *world) put(kind, id string, tags map[string]string) {
	require.NoError(w.t, w.cloud.Put(simcloud.Object{Region: w.env["SIMCLOUD_REGION"], Kind: kind, ID: id, Tags: tags}))
}

// pulumi/pulumi 11599, 5517.
func TestAKilledCreateIsBoundThoughTheIndexLags(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.program(obj{"network": res(vpc, obj{"value": "old", "zone": "old"})})
	w.killAfterCreating("network")
	w.ok("preview").says("would bind " + w.urn(vpc, "network") + " to network-1")

	w.index.Lag(2)
	w.program(obj{"network": res(vpc, obj{"value": "new", "zone": "new"}, obj{"ignoreChanges": []string{"zone"}})})
	calls := w.watch()
	w.up().says("waiting up to 1m0s for the cloud's index", "bound "+w.urn(vpc, "network"))
	require.Equal(t, []string{"Update network"}, calls(mutations...))
	require.Equal(t, []string{"network-1"}, w.ids())
	require.Equal(t, []string{"new", "old"}, []string{w.objects()["network-1"].Value, w.objects()["network-1"].Zone})
	require.Empty(t, w.export().PendingOperations)
	require.Empty(t, w.ok("up", "--yes", "--expect-no-changes").stderr)
}

func TestACreateThatNeverReachedTheCloudIsMadeAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.program(obj{"network": res(vpc)})
	w.killInside(hold("Create", "network"), func() bool { return true })
	w.with("PLUNGE_INDEX_WAIT=soon").plunge("up").exits(1).says("PLUNGE_INDEX_WAIT", "such as 90s")
	interrupted := w.with("PLUNGE_INDEX_WAIT=1h").start("up", "--yes")
	interrupted.await("waiting up to 1h")
	interrupted.signal(syscall.SIGINT)
	interrupted.wait().fails()
	require.Empty(t, w.ids())
	w.with("PLUNGE_INDEX_WAIT=1s").up().says("waiting up to 1s")
	require.Equal(t, []string{"network-1"}, w.ids())
	require.Empty(t, w.export().PendingOperations)
}

func TestAKilledCreateIsBoundByItsName(t *testing.T) {
	t.Parallel()
	w := naming(t)
	w.program(obj{"events": res(queue)})
	w.killAfterCreating("events")
	w.index.Deny()
	calls := w.watch()
	output := w.ok("up", "--yes").says("would bind", "bound ").stderr
	require.Equal(t, 1, strings.Count(output, "lacks the permission tag:GetResources"), output)
	require.NotContains(t, output, "waiting up to")
	require.Empty(t, calls(mutations...))
	require.Equal(t, []string{w.stable(queue, "events")}, w.ids())
}

func TestAKilledReplacementIsBound(t *testing.T) {
	t.Parallel()
	w := naming(t)
	w.program(obj{"events": res(queue, obj{"zone": "a"}), "network": res(vpc, obj{"zone": "a"})})
	w.up()
	w.program(obj{"events": res(queue, obj{"zone": "b"}), "network": res(vpc, obj{"zone": "a"})})
	w.killInside(simcloud.Fault{Method: "Create", Name: "events", Effect: simcloud.HoldReply}, func() bool {
		return w.objects()[w.stable(queue, "events")].Zone == "b"
	})
	w.up("--refresh=false")
	w.program(obj{"events": res(queue, obj{"zone": "b"}), "network": res(vpc, obj{"zone": "b"})})
	w.killAfterCreating("network")
	calls := w.watch()
	w.up()
	require.Equal(t, []string{"Delete network"}, calls(mutations...))
	require.Equal(t, []string{w.stable(queue, "events"), "network-2"}, w.ids())
	require.Empty(t, w.export().PendingOperations)
}

func TestALostStore(t *testing.T) {
	t.Parallel()
	w := naming(t).with(simcloud.PlainVariable + "=1")
	w.program(obj{
		"events": res(queue, obj{"password": obj{"fn::secret": "hunter2"}}), "alerts": res(topic), "named": res(queue, obj{"name": "mine"}),
		"network": res(vpc), "web": res(storedSecret, obj{"value": "${network.arn}"}), "policy": res(policy, obj{"name": "site"}),
	})
	w.up()
	before := w.objects()
	w.loseStore()

	listings, calls := w.index.Listings(), w.watch()
	w.up().says("could not look for existing objects of these types", "lost: "+policy+"\n")
	require.Equal(t, []string{"Create policy", "Update events"}, calls(mutations...), "the cloud does not tell the password")
	require.Equal(t, before, w.objects())
	require.Equal(t, 2, w.index.Listings()-listings, "one listing serves the preview, and one the update")
	for key, body := range w.stored() {
		require.NotContains(t, body, "hunter2", key)
	}
	// The secret keeps its random name, also in the inputs that the next run compares with.
	require.Equal(t, before["web-1"].Name, w.autoname(storedSecret, "web").Name)
	w.ok("up", "--yes", "--expect-no-changes", "--refresh=false")
	w.ok("destroy", "--yes")
	require.Empty(t, w.ids())
}

func TestWhatIsNotBound(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ours := markersOf("shop/dev", vpc+"::network")
	w.put("aws_vpc", "first", ours)
	w.put("aws_vpc", "second", ours)
	// Azure/AKS 3459: a controller has copied the markers onto an object of another type.
	w.put("aws_sqs_queue", "copy", ours)
	w.program(obj{"network": res(vpc, obj{"zone": "a"})})
	calls := w.watch()
	for _, args := range [][]string{{"up", "--yes"}, {"up", "--yes", "--skip-preview"}} {
		require.NotContains(t, w.plunge(args...).refused("CollisionError").says("first", "second").stderr, "copy")
	}

	require.NoError(t, w.cloud.Remove(w.objects()["second"]))
	w.faults(simcloud.Fault{Method: "Read", Effect: simcloud.Fail})
	w.plunge("up", "--yes").refused("BindRefusedError").says("cannot be read", "injected fault")
	w.faults()
	refusal := w.plunge("up", "--yes").refused("BindRefusedError").says("would replace it", "to import: plunge import", "zone")
	require.Empty(t, calls(mutations...))

	// The way out works as printed.
	_, command, _ := strings.Cut(refusal.stderr, "plunge import ")
	command, _, _ = strings.Cut(command, "\n")
	w.spawn("/bin/sh", "-c", "plunge import --yes "+command).wait().exits(0)
	w.up()
	require.Equal(t, []string{"copy", "network-1"}, w.ids())

	// While the record is whole, a copy of the same type is no candidate.
	w.put("aws_vpc", "restored", ours)
	w.program(obj{"network": res(vpc, obj{"zone": "b"})})
	w.up().says("restored has this stack's markers")
	require.Equal(t, []string{"copy", "network-2", "restored"}, w.ids())
}

func TestOrphansAreReportedAndNeverDeleted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.program(obj{"kept": res(queue), "dropped": res(queue), "deleted": res(queue)})
	w.up()
	stale, err := w.cloud.Objects()
	require.NoError(t, err)
	w.ok("state", "delete", "--yes", w.urn(queue, "dropped"))
	w.put("aws_sqs_queue", "theirs", markersOf("shop/prod", queue+"::kept"))
	w.index.Lag(100, stale...)

	// Only a create has the cloud listed, and each of these runs has one.
	program := obj{"kept": res(queue)}
	for i, command := range []string{"up --yes --skip-preview", "preview", "up --yes"} {
		program[fmt.Sprint("new", i)] = res(queue)
		w.program(program)
		output := w.ok(strings.Fields(command)...).says(queue + " dropped-1 has this stack's markers").stderr
		require.Equal(t, 1, strings.Count(output, "has this stack's markers"), output)
	}
	w.ok("destroy", "--yes")
	require.Equal(t, []string{"dropped-1", "theirs"}, w.ids())
}

// pulumi/pulumi 9925.
func TestTwoStacksWithOneTopicName(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.program(obj{"events": res(topic, obj{"name": "events"})})
	w.up()
	first := w.objects()
	w.ok("stack", "init", "other")
	calls := w.watch()
	w.plunge("preview").refused("OverwriteRefusedError").says(`plunge-stack="shop/dev"`)
	w.plunge("up", "--yes", "--skip-preview").refused("OverwriteRefusedError")
	w.faults(simcloud.Fault{Method: "Read", Effect: simcloud.Fail})
	w.plunge("up", "--yes").refused("OverwriteRefusedError").says("cannot be read")
	w.faults()
	w.ok("destroy", "--yes")
	require.Empty(t, calls(mutations...))
	require.Equal(t, first, w.objects())

	// A role's create fails by itself on a name that is taken.
	w.faults(simcloud.Fault{Method: "Read", Name: "deploy", Effect: simcloud.Fail})
	w.program(obj{"deploy": res(role, obj{"name": "deploy"})})
	w.up()
	w.faults()

	w.program(obj{"events": res(topic, obj{"name": "events"})})
	w.setTags("events", nil)
	w.up().says("events existed, unmarked")
}

// They have no record in the old stack, and may have its markers until their new stack's next `up`.
func TestObjectsThatHaveMovedToAnotherStackAreNotBound(t *testing.T) {
	t.Parallel()
	stateMove := func(w *world) {
		w.ok("stack", "init", "prod", "--no-select")
		w.ok("state", "move", "--yes", "--dest", "prod", w.urn(vpc, "network"), w.urn(topic, "events"), w.urn(topic, "named"))
	}
	for name, move := range map[string]func(*world){
		"stack rename": func(w *world) {
			w.ok("stack", "rename", "prod")
			w.ok("stack", "init", "dev")
		},
		"state move":                    stateMove,
		"state move that marks nothing": func(w *world) { stateMove(w.with("PLUNGE_MARKERS=false")) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := naming(t)
			w.program(obj{"network": res(vpc), "events": res(topic), "named": res(topic, obj{"name": "mine"})})
			w.up()
			move(w)
			theirs := w.objects()
			w.plunge("up", "--yes").refused("OverwriteRefusedError").says("urn:pulumi:prod::")
			w.program(obj{"network": res(vpc), "events": res(topic)})
			require.NotContains(t, w.ok("up", "--yes").stderr, "plunge")
			require.Len(t, w.ids(), 5)
			w.ok("preview", "--expect-no-changes", "--refresh=false")
			w.ok("destroy", "--yes")
			require.Equal(t, theirs, w.objects())
		})
	}
}
