package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/report"
)

func TestAProtectedStack(t *testing.T) {
	t.Parallel()
	program := obj{"orders": res(queue), "grant": res(policy), "spare": res(queue)}
	w := deployed(t, program)
	orders, grant := w.urn(queue, "orders"), w.urn(policy, "grant")
	w.ok("stack", "init", "other", "--no-select")
	d := w.plunged()
	w.through(d).ok("protect", "--stack", "dev", "--no-destroy", "--no-stack-rm", "--urn", orders, "--urn", grant, "--require-vetting").says("is protected")
	require.Equal(t, []string{"shop/dev stack protect succeeded"}, d.changes())
	w.ok("status").says("Protected", "--urn "+orders)
	require.True(t, parse[report.StackProtection](t, w.ok("protect", "--json").stdout).Protection.NoDestroy)

	state, calls := w.export().Resources, w.watch()
	refused := func(w *world, command string) result {
		t.Helper()
		return w.plunge(strings.Fields(command)...).refused("StackProtectedError")
	}
	for _, command := range []string{
		"destroy --yes --target " + w.urn(queue, "spare"), "stack rm --yes --force", "state delete --yes " + orders, "release --yes " + orders,
		"state move --yes --dest other " + orders, "preview --no-replace=false --replace " + orders,
	} {
		refused(w, command)
	}
	require.Empty(t, deploymentOf(w.plunge("stack", "export", "--stack", "other")).Resources)
	refused(w.with("PLUNGE_MARKERS=false"), "up --yes").says("PLUNGE_MARKERS is false")

	// This type has no markers, so no provider is called for its new name.
	w.program(changed(program, obj{"grant": nil, "renamed": res(policy, nil, obj{"aliases": []string{grant}})}))
	refused(w, "preview").says("an alias")
	refused(w, "up --yes --skip-preview").says("an alias")
	require.Empty(t, calls(mutations...))
	require.ElementsMatch(t, state, w.export().Resources)

	w.program(changed(program, obj{"orders": res(queue, obj{"value": "new"}), "spare": nil}))
	w.up()
	require.Equal(t, []string{"Delete spare", "Update orders"}, calls(mutations...))
}

func TestARuleStopsARunThatIsAtItsPrompt(t *testing.T) {
	t.Parallel()
	w := awkwardStack(t, obj{"kept": res(queue), oddName: res(topic)})
	w.program(obj{"kept": res(queue)})
	prompted, calls := w.terminal("up"), w.watch()
	prompted.await("Do you want to perform this update?")
	w.ok("protect", "--urn", w.urn(topic, oddName), "--delete-limit", "1")
	prompted.send("yes\r")
	prompted.wait().exits(42).says("StackProtectedError")
	require.Empty(t, calls(mutations...))

	w.outside().checkAdvice(refusal.StackProtected, w.upByFlags(), func(a *advice) { a.run("can lift the rule with:") })
	require.Len(t, calls("Delete"), 1)
	w.ok("log").says("unprotect", "to --delete-limit 1")
}
