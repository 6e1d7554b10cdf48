package e2e

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/autoname"
)

const simLogGroup = "aws:cloudwatch/logGroup:LogGroup"

func (w *world) successor(token, name, of string) string {
	return autoname.SuccessorName(resource.URN(w.urn(token, name)), of)
}

func TestAStableNameThatIsDependedOnIsReplacedCreateFirst(t *testing.T) {
	t.Parallel()
	w := naming(t)
	program := func(zone string, options obj) {
		w.program(obj{"deploy": res(role, obj{"zone": zone}, options), "profile": res(vpc, obj{"value": "${deploy.name}"})})
	}
	program("a", nil)
	w.up()
	name := w.stable(role, "deploy")
	followed := func() {
		t.Helper()
		name = w.successor(role, "deploy", name)
		require.Equal(t, []string{name, "profile-1"}, w.ids())
		require.Equal(t, name, w.objects()["profile-1"].Value)
	}

	program("b", nil)
	from := len(w.log())
	require.NotContains(t, w.ok("up", "--yes").stderr, "warning")
	require.Equal(t, []string{"Create deploy", "Delete deploy"}, w.sequence(from))
	followed()

	// The run after a killed one comes to the same successor, and binds it.
	program("c", nil)
	w.killAfterCreating("deploy")
	from = len(w.log())
	w.up().says("bound ")
	require.Equal(t, []string{"Delete deploy"}, w.sequence(from))
	followed()

	// The program's own order comes first. The name changes all the same, so the dependent follows.
	program("d", obj{"deleteBeforeReplace": true})
	from = len(w.log())
	w.with("PLUNGE_REPLACE=create-first").up()
	require.Equal(t, []string{"Delete deploy", "Create deploy"}, w.sequence(from))
	followed()
}

func TestAnObjectThatItsDeleteLeavesIsNeverBoundAgain(t *testing.T) {
	t.Parallel()
	w := naming(t)
	program := func(zone string) {
		w.program(obj{"logs": res(simLogGroup, obj{"zone": zone, "skipDestroy": true})})
	}
	program("a")
	w.up()
	w.ok("destroy", "--yes")
	require.Empty(t, w.ok("up", "--yes").stderr)
	program("b")
	from := len(w.log())
	require.Empty(t, w.up().stderr)
	require.Equal(t, []string{"Create logs", "Delete logs"}, w.sequence(from))
	first := w.stable(simLogGroup, "logs")
	second := w.successor(simLogGroup, "logs", first)
	require.ElementsMatch(t, []string{first, second, w.successor(simLogGroup, "logs", second)}, w.ids())
	require.Empty(t, w.ok("preview", "--expect-no-changes").stderr)
}
