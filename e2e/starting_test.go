package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
)

func (w *world) shell(script string) result { return w.spawn("/bin/sh", "-ec", script).wait() }

func TestAMessageThatLooksLikeFlags(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue)})
	for _, message := range [][]string{{"-m", "-hotfix"}, {"-m", "-remove x"}, {"-m", "--wait"}, {"-yfm", "--help"}, {"-m", "--"}} {
		t.Run(message[1], func(t *testing.T) {
			w := w.with()
			w.t = t
			calls := w.watch()
			script := `plunge up "$@" --yes --max-deletes 0; pulumi stack history --json`
			history := w.ok(append([]string{"run", "--", "/bin/sh", "-ec", script + " >history.json", "sh"}, message...)...)
			require.Equal(t, message[1], parse[[]obj](t, w.read("history.json"))[0]["message"], history.all())
			require.Equal(t, []string{"Read a"}, calls("Read"), "the default refresh")
		})
	}
	w.ok("config", "set", "k", "--", "--backend")
	require.Equal(t, "--backend\n", w.ok("config", "get", "k").stdout)
	w.plunge("up", "--yse", "--help").exits(1).says("unknown flag: --yse")
	w.plunge("destory", "--yes").refused("UnsupportedCLIError").says("Did you mean destroy?") //nolint:misspell // on purpose
}

func TestAGuardHoldsHoweverARunIsStarted(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue), "b": res(policy, obj{"zone": "a"})})
	w.program(obj{"a": res(queue), "b": res(policy, obj{"zone": "b"})})
	d, calls := w.plunged("PLUNGE_MAX_DELETES=9"), w.watch()
	d.await("a guard has no effect in plunged's environment")
	w = w.with("UP=up --yes", "STOCK="+filepath.Join(rig.Part(t, "pulumi"), "pulumi"))
	check := func(name string, w *world, script string, check func(result)) {
		t.Run(name, func(t *testing.T) {
			w := w.with()
			w.t = t
			check(w.shell(script))
		})
	}
	refused := func(r result) { r.refused("GuardRefusedError") }
	for name, script := range map[string]string{
		"flag before":              `plunge --max-deletes 0 $UP`,
		"flag after":               `plunge $UP --no-replace`,
		"run":                      `plunge --no-replace run -- $STOCK $UP`,
		"script":                   `PLUNGE_MAX_DELETES=0 plunge run -- sh -ec 'pulumi login $PULUMI_BACKEND_URL; pulumi $UP'`,
		"nested":                   `plunge run --no-replace -- plunge run -- sh -c 'plunge $UP'`,
		"shellenv":                 `eval "$(plunge shellenv --max-deletes 0)"; pulumi $UP`,
		"shellenv with a variable": `bash -ec 'eval "$(PLUNGE_NO_REPLACE=true plunge shellenv)"; plunge $UP'`,
		"another backend":          `plunge run --max-deletes 0 -- sh -c 'PULUMI_BACKEND_URL=file://$HOME pulumi $UP'`,
	} {
		check(name, w, script, refused)
	}
	check("shellenv and plunged", w.through(d), `eval "$(plunge shellenv --no-replace)"; pulumi $UP`, refused)
	w.with("GITHUB_ENV="+w.write("env", ""), "GITHUB_PATH="+w.write("path", "")).ok("shellenv", "--github", "--max-deletes=0")
	check("GitHub", w.nextStep("env", "path"), `pulumi $UP`, refused)

	// These would reach stock Pulumi, which is logged in.
	w.shell(`$STOCK login file://$HOME`).exits(0)
	fenced := func(r result) { r.fails().says("this-pulumi-is-not-under-plunge") }
	check("a CLI by its path", w, `plunge run --no-replace -- sh -c '$STOCK $UP -s dev'`, fenced)
	check("a bad value", w, `eval "$(plunge shellenv --max-deletes few)" || true; pulumi $UP -s dev`, fenced)
	check("a bad flag", w, `eval "$(plunge shellenv --max-delete 0)" || true; pulumi $UP -s dev`, fenced)
	require.Empty(t, calls(mutations...))
}

func TestAnInlineProgramKeepsItsGuardsAndItsStampInAWiredShell(t *testing.T) {
	t.Parallel()
	rig.Program(t, "git")
	w := inlineWorld(t)
	w.shell(`git init -q; git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first`).exits(0)
	w.wired("", "inline up").exits(0)
	require.NotNil(t, w.record(w.urn(queue, "jobs")).Program)
	w.wired("--max-deletes 1", "inline destroy").fails().says("GuardRefusedError", "code: 42")
	w.plunge("run", "--max-deletes", "1", "--", "inline", "destroy").fails().says("GuardRefusedError", "code: 42")
	require.Len(t, w.ids(), 2)
}

func TestACheckoutThatGitCannotRead(t *testing.T) {
	t.Parallel()
	rig.Program(t, "git")
	const warning = "cannot tell whether its program is older"
	w := newWorld(t)
	noGit := w.with("PATH=" + rig.Part(t, "pulumi"))
	require.NotContains(t, noGit.ok("preview").all(), warning, "this is no checkout")
	w.shell("git init -q ..").exits(0)
	require.NotContains(t, w.ok("preview").all(), warning, "there is no commit yet")
	noGit.ok("preview").says(warning, `"git": executable file not found`, "PLUNGE_PROGRAM_COMMIT")
	w.with("GIT_TEST_ASSUME_DIFFERENT_OWNER=1").ok("preview").says(warning, "dubious ownership")
}

func TestWaitWorksForPlungesOwnCommands(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue)})
	w.program(obj{"a": res(queue, obj{"value": "new"})})
	update := w.inside(hold("Update", "a"), "up")
	eject := w.start("stack", "eject", "--yes", "--wait", "5m")
	eject.await("RecordConflictError")
	w.faults()
	update.wait().exits(0)
	eject.wait().exits(0)
	require.Empty(t, w.storedBesideLog())
	// A wrapper script may give every command these flags.
	w.ok("--wait", "5m", "--max-deletes", "0", "stack", "adopt", "--yes")
	w.shell("plunge stack export >state.json && plunge --wait 5m --max-deletes 0 stack import <state.json").exits(0).says("--wait cannot run this command again")
}
