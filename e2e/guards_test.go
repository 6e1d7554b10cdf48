package e2e

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// changed is a program with some resources set, or with nil, left out.
func changed(resources, changes obj) obj {
	all := maps.Clone(resources)
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_ string, resource any) bool { return resource == nil })
	return all
}

// guarded runs a command that a guard has to refuse, for just those resources, with no change in the cloud.
func (w *world) guarded(command string, names ...string) result {
	w.t.Helper()
	calls := w.watch()
	r := w.plunge(strings.Fields(command)...).refused("GuardRefusedError")
	require.Empty(w.t, calls(mutations...), "%s", r.all())
	_, refusal, _ := strings.Cut(r.stderr, "plunge: GuardRefusedError: ")
	var listed []string
	for line := range strings.Lines(refusal) {
		if strings.HasPrefix(line, "  urn:") {
			listed = append(listed, strings.TrimSpace(line[strings.LastIndex(line, ":")+1:]))
		}
	}
	require.ElementsMatch(w.t, names, listed, "%s", r.all())
	return r
}

func TestNoReplace(t *testing.T) {
	t.Parallel()
	first := obj{"deleteBeforeReplace": true}
	program := obj{
		"base": res(queue, obj{"zone": "a"}, first), "user": res(policy, obj{"zone": "${base.arn}"}),
		"plain": res(policy, obj{"zone": "a"}), "cluster": res("aws:eks/cluster:Cluster"), "node": res(queue, obj{"zone": "${cluster.arn}"}),
		"spare": res(queue),
	}
	w := deployed(t, program)
	// With no preview and no refresh, the guard has only what the update itself shows.
	const blind = "up --yes --skip-preview --refresh=false "

	w.guarded(blind+"--no-replace --replace "+w.urn(policy, "plain"), "plain")
	w.program(changed(program, obj{"plain": res(policy, obj{"zone": "b"}), "new": res(queue)}))
	w.guarded("up --yes --no-replace", "plain").says("would replace 1 object", "--no-replace=false")

	// A replacement that deletes first is stopped before its dependents go, with or without markers.
	w.program(changed(program, obj{"base": res(queue, obj{"zone": "b"}, first)}))
	w.guarded(blind+"--no-replace", "base", "user")
	w.with("PLUNGE_MARKERS=false", "PLUNGE_MAX_DELETES=1").guarded(blind, "base", "user").says("--max-deletes 2")

	// With no Diff and under a new name, only the open Check tells this from a delete.
	w.program(changed(program, obj{"spare": nil, "renamed": res(queue, nil, obj{"deleteBeforeReplace": true, "aliases": []string{w.urn(queue, "spare")}})}))
	w.guarded(blind+"--no-replace --replace **::renamed", "spare")

	// The cluster's update makes its ARN unknown. That alone is no reason to refuse, but a known change beside it is.
	doubtful := changed(program, obj{"cluster": res("aws:eks/cluster:Cluster", obj{"value": "new"}), "spare": nil})
	w.program(changed(doubtful, obj{"node": res(queue, obj{"zone": "${cluster.arn}", "name": "other"})}))
	w.with("PLUNGE_NO_REPLACE=true").guarded("preview", "node")
	w.program(doubtful)
	calls := w.watch()
	w.ok("up", "--yes", "--no-replace", "--max-deletes", "1").says(w.urn(queue, "node") + " may need replacing")
	require.Equal(t, []string{"Delete spare", "Update cluster"}, calls(mutations...))

	// A provider that goes round the proxy hides the difference, so it takes a preview.
	w.link(binary("provider"), "debugged/pulumi-resource-aws")
	debugged := w.spawn(w.root + "/debugged/pulumi-resource-aws")
	debugged.await("\n")
	w.program(changed(doubtful, obj{"plain": res(policy, obj{"zone": "b"}, first)}))
	w.with("PLUNGE_MARKERS=false", "PULUMI_DEBUG_PROVIDERS=aws:"+strings.TrimSpace(debugged.stdout.String())).
		guarded(blind+"--no-replace --target "+w.urn(policy, "plain"), "plain").says("with its preview")
	require.NoError(t, debugged.cmd.Process.Kill())
	debugged.wait()

	calls = w.watch()
	w.with("PLUNGE_NO_REPLACE=true").up("--no-replace=false", "--max-deletes=1")
	require.Equal(t, []string{"Create plain", "Delete plain"}, calls(mutations...))
}

// Most of these runs skip the preview, since an update that has had none must keep to the limit too.
func TestMaxDeletes(t *testing.T) {
	t.Parallel()
	program := obj{
		"a": res(queue), "b": res(policy, obj{"value": "${a.arn}"}), "c": res(queue, obj{"value": "${b.arn}"}),
		"moved": res(policy, obj{"zone": "a"}), "retained": res(queue, nil, obj{"retainOnDelete": true}),
		"site": res("aws:index/site:Site"), "read": obj{"type": queue, "get": obj{"id": "${a.id}"}},
	}
	w := deployed(t, program)

	// These go one after another, and the first is refused. Components, providers, reads and what is retained do not count.
	w.guarded("destroy --yes --skip-preview --max-deletes 4", "a", "b", "c", "moved", "site-jobs").says("would delete 5 objects", "--max-deletes 5")
	w.write("deploy.sh", "#!/bin/sh\nexec pulumi destroy --preview-only --target-dependents --target \"$1\"\n")
	w.guarded("run --max-deletes 0 -- ./deploy.sh "+w.urn(policy, "b"), "b", "c")

	// The old half of a replacement counts, from before its create until it has gone.
	program["moved"] = res(policy, obj{"zone": "b"})
	w.program(program)
	w.guarded("up --yes --skip-preview --max-deletes 0", "moved")
	w.faults(simcloud.Fault{Method: "Delete", Effect: simcloud.Fail})
	w.plunge("up", "--yes", "--skip-preview", "--max-deletes", "1").fails().says("injected")
	w.faults()
	w.program(changed(program, obj{"c": nil}))
	w.guarded("up --yes --skip-preview --no-replace --max-deletes 1", "c", "moved").says("what an earlier run replaced")

	calls := w.watch()
	w.ok("destroy", "--yes", "--skip-preview", "--max-deletes", "1", "--target", w.urn(queue, "c"))
	require.Equal(t, []string{"Delete c"}, calls(mutations...))
	w.through(w.plunged()).ok("destroy", "--yes", "--no-replace", "--max-deletes", "5")
	require.Len(t, w.ids(), 1)

	w.plunge("up", "--max-deletes", "").exits(1).says("--max-deletes")
	w.plunge("up", "--max-deletes", "-1").exits(1).says("0 or more")
	w.with("PLUNGE_MAX_DELETES=few").plunge("up").exits(1).says("PLUNGE_MAX_DELETES", "0 or more")
	w.with("PLUNGE_NO_REPLACE=please").plunge("up").exits(1).says("true or false")
}

func TestStackHelpListsBothProgramsCommands(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.ok("stack", "--help").says("export", "rename", "adopt", "eject", "recover")
	w.ok("help", "stack", "adopt").says("--dry-run")
}
