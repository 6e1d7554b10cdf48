package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/report"
)

func TestTheReportOfAScript(t *testing.T) {
	t.Parallel()
	const password = "word-in-a-name"
	w := deployed(t, obj{
		"edited": res(queue, obj{"value": "1"}), "gone": res(queue),
		"lost": res(role, obj{"name": "role-" + password}),
	})
	// The name of the object that is to be bound has come to be a secret.
	w.program(obj{
		"edited": res(queue, obj{"value": "1"}), "gone": res(queue),
		"lost": res(role, obj{"name": "role-" + password, "password": secret(password)}),
	})
	// Pulumi stores an ID in the clear, so the usual watch for the program's secrets would find this one in the record.
	w.secrets = newSecretWatch()
	w.edit("edited-1", func(o *simcloud.Object) { o.Value = "by hand" })
	require.NoError(t, w.cloud.Remove(w.objects()["gone-1"]))
	require.NoError(t, os.Remove(filepath.Join(w.recordsDir(), w.key(w.urn(role, "lost")))))

	script := w.write("deploy.sh", "#!/bin/sh\nPLUNGE_NO_OVERWRITE_DRIFT=true pulumi preview\npulumi stack output\ncd /\n"+
		"pulumi up --yes --cwd "+refusal.Command(w.dir)+"\nexit 3\n")
	w.plunge("run", "--report", "report.json", "--", script).exits(3)
	require.NotContains(t, w.read("report.json"), password)
	job := parse[report.Job](t, w.read("report.json"))
	require.Equal(t, 1, job.Version)
	require.Len(t, job.Commands, 3)
	whole, preview, up := job.Commands[0], job.Commands[1], job.Commands[2]
	drift := func(action protocol.DriftAction) []protocol.Drift {
		return []protocol.Drift{
			{URN: resource.URN(w.urn(queue, "edited")), Finding: protocol.DriftChanged, Properties: []string{"value"}, Action: action},
			{URN: resource.URN(w.urn(queue, "gone")), Finding: protocol.DriftGone, Action: action},
		}
	}
	require.Equal(t, []any{"script", report.CommandFailed, 3}, []any{whole.Command, whole.Result, *whole.ExitCode})
	require.Equal(t, []any{"preview", report.CommandRefused, 42}, []any{preview.Command, preview.Result, *preview.ExitCode})
	require.Equal(t, refusal.GuardRefused, preview.Refusal.Name)
	require.Equal(t, drift(protocol.RefuseDrift), preview.Drift)
	require.Equal(t, []any{"up", report.CommandSucceeded, "shop/dev"}, []any{up.Command, up.Result, up.Stack})
	require.Equal(t, drift(protocol.UndoDrift), up.Drift)
	require.Equal(t, []protocol.Bind{{URN: resource.URN(w.urn(role, "lost")), ID: "role-[secret]"}}, up.Binds)

	w.plunge("destroy", "--yes", "--max-deletes", "0", "--report", "report.md").exits(42)
	require.Contains(t, w.read("report.md"), "### `destroy` of stack `shop/dev`: refused\n\n**Refusal**\n\n```text\nGuardRefusedError: ")
}

// The plan is cut short in each kind of step in turn, and the real engine has to accept what is left of it each time.
func TestAPlanThatWasCutShortIsAppliedAgain(t *testing.T) {
	t.Parallel()
	first := obj{"deleteBeforeReplace": true}
	w := newWorld(t)
	w.program(obj{"changed": res(queue), "swapped": res(policy, obj{"zone": "a"}), "rebuilt": res(queue, nil, first), "removed": res(queue)},
		obj{"outputs": obj{"stays": "old", "goes": "old"}})
	w.up()
	planned := obj{
		"created": res(queue),
		"changed": res(queue, obj{"value": "${created.arn}"}),
		"swapped": res(policy, obj{"zone": "b", "value": "${changed.arn}"}),
		"rebuilt": res(queue, obj{"zone": "b", "value": "${swapped.id}"}, first),
	}
	outputs := obj{"outputs": obj{"stays": "new", "comes": "${rebuilt.arn}"}}
	w.program(planned, outputs)
	w.ok("preview", "--save-plan", "plan.json")
	approved, calls := w.read("plan.json"), w.watch()
	apply := []string{"up", "--yes", "--plan", "plan.json"}

	w.faults(simcloud.Fault{Method: "Create", Name: "created", Effect: simcloud.FailInit})
	w.plunge(apply...).fails()

	// The kill comes after one replacement's create, and after the other's delete.
	killed := w.inside(hold("Create", "rebuilt"), "up", "--plan", "plan.json")
	killed.signalGroup(syscall.SIGKILL)
	killed.wait()
	w.endOrphanedLanguageHost()
	eventually(t, "the provider to end", func() bool { return len(w.running()) == 0 })
	for _, lease := range w.leases() {
		require.NoError(t, os.Remove(lease))
	}

	w.faults(simcloud.Fault{Method: "Delete", Name: "removed", Effect: simcloud.Fail})
	// The simulated index never lags, so a wait for it would find no more.
	w.with("PLUNGE_INDEX_WAIT=0s").plunge(apply...).fails().says("applying the steps that are left")
	w.faults()

	// What is left allows no second replacement.
	w.plunge(append(apply, "--replace", w.urn(policy, "swapped"))...).fails().says("not allowed by the plan")

	w.ok(apply...)
	require.Equal(t, []string{
		"Create created", "Create rebuilt", "Create rebuilt", "Create swapped", "Delete rebuilt", "Delete removed", "Delete removed", "Delete swapped",
		"Update changed", "Update created",
	}, calls(mutations...), "only the calls that were cut short are made twice")
	require.Equal(t, approved, w.read("plan.json"))
	w.ok("preview", "--expect-no-changes")
	w.plunge(apply...).exits(40).says("PlanMovedError", "to its end already")
}
