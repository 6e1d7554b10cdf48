package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// longerThanFresh is more than the few seconds for which plunge trusts a read.
const longerThanFresh = 3500 * time.Millisecond

func TestADeleteOrAnUpdateLooksAtTheMarkerAgainAfterASlowStep(t *testing.T) {
	t.Parallel()
	after := obj{"value": "${slow.value}"}
	w := deployed(t, obj{"slow": res(queue, obj{"value": "1"}), "taken": res(queue), "updated": res(queue, after)})
	theirs := markersOf("shop/prod", queue+"::theirs")
	takeInASlowStep := func(id string, program obj) result {
		w.program(program)
		run := w.inside(hold("Update", "slow"), "up")
		w.setTags(id, theirs)
		time.Sleep(longerThanFresh)
		w.faults()
		return run.wait()
	}
	refusal := takeInASlowStep("taken-1", obj{"slow": res(queue, obj{"value": "2"}), "updated": res(queue, after)}).refused("DeleteRefusedError")
	require.Equal(t, 1, strings.Count(refusal.stderr, "plunge: DeleteRefusedError"))
	require.Equal(t, theirs, w.objects()["taken-1"].Tags)
	require.Len(t, w.record(w.urn(queue, "taken")).States, 1)
	require.Empty(t, w.export().PendingOperations)
	w.follow(refusal, "to drop").exits(0)

	takeInASlowStep("updated-1", obj{"slow": res(queue, obj{"value": "3"}), "updated": res(queue, after)}).refused("OverwriteRefusedError")
	require.Equal(t, theirs, w.objects()["updated-1"].Tags)
}

func TestADeleteLooksAtWhatOtherRunsHaveRecorded(t *testing.T) {
	t.Parallel()
	site := res(policy, obj{"name": "site"})
	w := deployed(t, obj{"old": site, "slow": res(queue, obj{"value": "1"})})
	w.program(obj{"slow": res(queue, obj{"value": "2"})})
	run := w.inside(hold("Update", "slow"), "up")

	other := w.in("other", w.project).with("PULUMI_STACK=" + w.stack)
	other.write("Pulumi.dev.yaml", w.read("Pulumi.dev.yaml"))
	other.program(obj{"old": site, "new": site, "slow": res(queue, obj{"value": "1"})})
	other.up("--target", w.urn(policy, "new"))

	w.faults()
	run.wait().exits(41).says("another run has recorded an object", w.urn(policy, "new"))
	require.Contains(t, w.ids(), "site")
	w.program(obj{"new": site, "slow": res(queue, obj{"value": "2"})})
	w.up().says("site was not deleted")
	require.Contains(t, w.ids(), "site")
}
