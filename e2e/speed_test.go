package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/mems3"
	"github.com/plunge-iac/plunge/e2e/sandbox"
	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// These tests hold what makes an everyday run fast: the work that plunge leaves out, or does early. `make bench` has the times.

func TestARunWithNoCreateReadsEachObjectOnceAndListsNothing(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue), "b": res(queue)})
	calls := w.watch()
	log := w.with("PLUNGE_LOG=debug").up().stderr
	assert.Len(t, calls("Read"), 2)
	assert.Equal(t, 1, strings.Count(log, "starting a provider for the host"), "one process makes the reads, and no spare is left over")
	assert.NotContains(t, log, "starting a lister")

	w.program(obj{"a": res(queue), "b": res(queue), "c": res(queue)})
	assert.Contains(t, w.with("PLUNGE_LOG=debug").up().stderr, "starting a lister")
}

func TestTheStubEndsBeforeTheLibrariesAreInitialised(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.link(binary("plunge"), "stub/pulumi-resource-aws")
	w.link("/bin/sh", "stub/.pulumi-resource-aws.real")
	ran := w.with("GODEBUG=inittrace=1").spawn(filepath.Join(w.root, "stub/pulumi-resource-aws"), "-c", "echo $TERM; exit 3").wait().exits(3)
	assert.NotContains(t, ran.stdout, "screen")
	assert.Contains(t, ran.stderr, "init os @")
	assert.NotContains(t, ran.stderr, "init net/http @")
	assert.NotContains(t, ran.stderr, "init github.com/pulumi/pulumi/sdk/v3/go/common/workspace @")
}

func TestTheUpdateGetsAProviderThatWasStartedDuringThePreview(t *testing.T) {
	t.Parallel()
	w := bareWorld(t).with(simcloud.NoHandshakeVariable+"=1", "PLUNGE_LOG=debug")
	w.install("any", "1.0.0")
	sandbox.DeclareAWS(t, w.dir, "any", "1.0.0", "parameter")
	w.ok("stack", "init", "dev")
	w.program(obj{"a": res(queue)})
	w.up()

	assert.NotContains(t, w.ok("preview").stderr, "spare=true", "no update follows")

	w.program(obj{"a": res(queue, obj{"value": "new"})})
	const served = "a provider that was started during the preview serves the update"
	w.up().says(served)
	require.Equal(t, "new", w.objects()["a-1"].Value)
	// A destroy has no language host, so the spare is the update's only process.
	ran := w.ok("destroy", "--yes", "--debug").says(served)
	require.Empty(t, w.ids())

	// No process is set up twice, so none that has served a preview or its reads serves the update.
	times, deleter := map[string]int{}, 0
	for _, call := range w.log() {
		if times[fmt.Sprint(call.Method, call.Pid)]++; call.Method == "Delete" {
			deleter = call.Pid
		}
		require.LessOrEqual(t, max(times[fmt.Sprint("Parameterize", call.Pid)], times[fmt.Sprint("Configure", call.Pid)]), 1, "%+v", call)
	}
	// What the spare logged and printed before its engine existed reaches that engine.
	_, update, _ := strings.Cut(ran.stdout, "Destroying (dev)")
	assert.Contains(t, update, fmt.Sprintf("process %d logs", deleter))
	assert.Contains(t, update, fmt.Sprintf("process %d prints", deleter))
}

func TestReadingOutputsCostsTheSameInAStackOfAnySize(t *testing.T) {
	t.Parallel()
	c := newCounted(t)
	reader := c.in("reader", "reader")
	reader.program(obj{"shop": res("pulumi:pulumi:StackReference", obj{"name": "organization/shop/dev"})}, obj{"outputs": obj{"read": "${shop.outputs[\"first\"]}"}})
	reader.ok("stack", "init", "dev")
	cost := func(queues int) (names []string) {
		c.requests(simcloud.Program{Queues: queues}, upAtOnce...)
		require.NoError(t, os.RemoveAll(filepath.Join(c.home, ".cache/plunge/records")))
		c.bucket.Take()
		first := strings.TrimSpace(c.ok("stack", "output", "first").stdout)
		require.Contains(t, first, "q0-")
		reader.ok("preview").says(first)
		return requests(c.bucket.Take()).of(mems3.Read, mems3.List, mems3.Write, mems3.Delete)
	}
	assert.Equal(t, cost(2), cost(40))
}

func TestOutputsComeFromTheRecordsEvenIfTheCheckpointIsBehind(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.program(obj{"a": res(queue)}, obj{"outputs": obj{"old": "1", "token": sandbox.Secret("first")}})
	w.up()
	checkpoint := filepath.Join(w.store, ".pulumi/stacks/shop/dev.json")
	behind, err := os.ReadFile(checkpoint)
	require.NoError(t, err)
	w.program(obj{"a": res(queue)}, obj{"outputs": obj{"new": "2", "token": sandbox.Secret("second")}})
	w.up()
	require.NoError(t, os.WriteFile(checkpoint, behind, 0o600))
	assert.JSONEq(t, `{"new": "2", "token": "second"}`, w.ok("stack", "output", "--json", "--show-secrets").stdout)
	assert.JSONEq(t, `{"new": "2", "token": "[secret]"}`, w.ok("stack", "output", "--json").stdout)

	w.ok("stack", "eject", "--yes")
	assert.JSONEq(t, `{"new": "2", "token": "second"}`, w.ok("stack", "output", "--json", "--show-secrets").stdout)
}

func TestTheBundleHoldsNoValueThatWasMadeSecretAndGoesWithItsStack(t *testing.T) {
	t.Parallel()
	c := newCounted(t)
	const bundles = ".pulumi/records/bundles/"
	resources := obj{}
	for i := range 200 {
		resources[fmt.Sprint("q", i)] = res(queue)
	}
	deploy := func(value any) map[string][]byte {
		resources["q0"] = res(queue, obj{"value": value})
		c.program(resources)
		c.ok(upAtOnce...)
		return c.bucket.Objects(bundles)
	}
	first := deploy("open sesame")
	require.Len(t, first, 1)
	require.Equal(t, first, deploy("second"), "one change is not worth a new bundle")
	require.NotEqual(t, first, deploy(sandbox.Secret("open sesame")))

	c.ok("stack", "rename", "prod")
	require.Empty(t, c.bucket.Objects(bundles+"shop/dev/"))
	require.Len(t, c.bucket.Objects(bundles+"shop/prod/"), 1)
	c.ok("stack", "rm", "--yes", "--force", "prod")
	require.Empty(t, c.bucket.Objects(bundles))
}

func TestOutputsWithNoSecretAreReadWithoutTheKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.program(obj{"a": res(queue, obj{"password": sandbox.Secret("hunter2")})}, obj{"outputs": obj{"port": "8080"}})
	w.up()
	require.Equal(t, "8080\n", w.with("PULUMI_CONFIG_PASSPHRASE_FILE=/missing", "PULUMI_CONFIG_PASSPHRASE").ok("stack", "output", "port").stdout)
}

func TestStackOutputStartsWhileTheStoreIsOpenedAndPrintsNothingUntilThen(t *testing.T) {
	t.Parallel()
	c := newCounted(t)
	c.requests(simcloud.Program{Queues: 1}, upAtOnce...)
	// opening starts the command, and returns when the CLI is running and the store has yet to answer. deny has it answer.
	opening := func() (_ *process, deny func()) {
		denied := make(chan struct{})
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			select {
			case <-denied:
			case <-r.Context().Done():
			}
			http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
		}))
		t.Cleanup(server.Close)
		run := c.with("PLUNGE_BACKEND_URL=plunge+"+mems3.URL(server.URL), "PLUNGE_LOG=debug").start("stack", "output", "--stack", c.stack)
		run.await("starting pulumi")
		return run, func() { close(denied) }
	}

	run, deny := opening()
	deny()
	refused := run.wait().exits(1).says("renew the credentials")
	assert.Empty(t, refused.stdout)
	assert.Equal(t, 1, strings.Count(refused.stderr, "error:"), refused.stderr)

	for _, stop := range []func(*process, syscall.Signal){(*process).signal, (*process).signalGroup} {
		run, _ = opening()
		stop(run, syscall.SIGINT)
		assert.Empty(t, run.wait().stdout)
		assert.Equal(t, syscall.SIGINT, run.cmd.ProcessState.Sys().(syscall.WaitStatus).Signal(), run.stderr.String())
	}
}
