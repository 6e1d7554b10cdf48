package e2e

import (
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
)

func TestTheAutomationAPIGetsItsErrorClasses(t *testing.T) {
	t.Parallel()
	w, node := nodeWorld(t)
	script, err := filepath.Abs("programs/errorclass.js")
	require.NoError(t, err)
	classOf := func(args ...string) result {
		return w.plunge(append([]string{"run", "--", node, script}, args...)...).exits(1)
	}
	w.faults(hold("Create", "jobs"))
	calls := w.watch()
	first := w.start("run", "--", "inline", "up")
	w.awaitCall(calls, "Create jobs")

	assert.Equal(t, "StackNotFoundError\n", classOf("select", "missing").stdout)
	assert.Equal(t, "StackAlreadyExistsError\n", classOf("create", "dev").stdout)
	assert.Equal(t, "ConcurrentUpdateError\n", classOf("up", "dev").says("plunge: RecordConflictError: ", "exit code 41").stdout)
	w.plunge("run", "--", "inline", "up").exits(1).says("inline: another update is in the way", "code: 41")
	w.faults()
	first.wait().exits(0)
}

// javaScriptWorld has Pulumi installed with its Node plugins, and a project whose program is index.js.
func javaScriptWorld(t *testing.T, program string) *world {
	node := rig.InstallNode(t)
	w := bareWorld(t)
	w = w.with("PATH="+node.Bin+":"+w.env["PATH"], "NODE_PATH="+node.Modules)
	w.install("aws", "1.0.0")
	w.write("Pulumi.yaml", "name: shop\nruntime: nodejs\n")
	w.write("package.json", "{}")
	w.write("index.js", `const pulumi = require("@pulumi/pulumi");`+"\n"+program)
	w.ok("stack", "init", w.stack)
	return w
}

func TestAProgramSeesTheUsersEnvironment(t *testing.T) {
	t.Parallel()
	w := javaScriptWorld(t, `
// The SDK and the CLI set these anew for each run, under stock Pulumi too.
const pulumisOwn = /^PULUMI_(NODEJS_|LOG_OTLP|CONFIG$|CONFIG_PASSPHRASE)/;
const copied = Object.entries(process.env).filter(([name]) => !pulumisOwn.test(name)).sort();
new pulumi.CustomResource("aws:sqs/queue:Queue", "copy", { value: JSON.stringify(copied) });

const seen = () => ["PULUMI_ACCESS_TOKEN", "PULUMI_BACKEND_URL", "PULUMI_HOME", "PULUMI_API"].map((name) => process.env[name]).join(" ");
const provider = { create: async () => ({ id: "one", outs: { seen: seen() } }) };
exports.program = seen();
exports.provider = new pulumi.dynamic.Resource(provider, "dynamic", { seen: undefined }).seen;
`)
	w = w.with("PULUMI_ACCESS_TOKEN=the-users", "PULUMI_BACKEND_URL=file://"+w.store)
	assert.NotContains(t, w.up().all(), "warning")
	want := "the-users file://" + w.store + " " + w.pulumiHome + " "
	assert.Equal(t, obj{"program": want, "provider": want}, parse[obj](t, w.ok("stack", "output", "--json").stdout))
	w.ok("preview", "--expect-no-changes", "--diff")
}

func TestAProgramsOwnAutomationAPIRunsUnderPlunge(t *testing.T) {
	t.Parallel()
	w := javaScriptWorld(t, `
const inner = async () => ({ id: new pulumi.CustomResource("aws:sqs/queue:Queue", "inner", {}).id });
exports.inner = pulumi.automation.LocalWorkspace.createOrSelectStack({ projectName: "inner", stackName: "dev", program: inner })
  .then((stack) => stack.up()).then(({ summary, outputs }) => summary.result + " " + outputs.id.value);
`)
	w.up().says("succeeded inner-1")
	require.Equal(t, w.ownMarkers("inner/dev", queue+"::inner"), w.objects()["inner-1"].Tags)
}

func TestAnInstalledLanguageHostSeesTheSameEnvironmentInEachRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// The address for logs is new in each run under stock Pulumi too.
	w.write("../home/.pulumi/plugins/language-shell-v1.0.0/pulumi-language-shell", "#!/bin/sh\nenv | grep -v ^PULUMI_LOG_OTLP | sort >seen\nexit 1\n")
	w.write("Pulumi.yaml", "name: shop\nruntime: shell\n")
	for _, script := range []string{"plunge preview", "plunge run -- sh -c 'pulumi preview'", `eval "$(plunge shellenv)"; pulumi preview`} {
		var seen [2]string
		for i := range seen {
			w.write("seen", "")
			w.shell(script).fails()
			seen[i] = w.read("seen")
		}
		assert.Contains(t, seen[0], "PULUMI_HOME="+w.pulumiHome+"\n", script)
		assert.Equal(t, seen[0], seen[1], script)
	}
}

func TestStackAndAboutShowTheStore(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	store := w.env["PLUNGE_BACKEND_URL"]
	for _, shown := range []result{w.ok("stack"), w.ok("stack", "--output", "json"), w.ok("about"), w.terminal("stack").succeeds()} {
		assert.Contains(t, shown.stdout, store)
		assert.NotContains(t, shown.all(), "127.0.0.1")
	}
	about := parse[struct{ Backend struct{ Name, URL string } }](t, w.ok("about", "--json").stdout)
	assert.Equal(t, store, about.Backend.Name)
	assert.Equal(t, store, about.Backend.URL)

	w.ok("stack", "unselect")
	term := w.terminal("stack")
	term.await("Please choose a stack")
	term.send("dev\r")
	term.succeeds().says("Managed by " + store)
}

func TestARunThatGoesRoundPlungeIsReported(t *testing.T) {
	t.Parallel()
	const notice = "runs without plunge"
	w := newWorld(t)
	w.program(obj{"a": res(queue)})
	w = w.with("OWN=" + filepath.Join(rig.Part(t, "pulumi"), "pulumi"))
	w.shell(`$OWN login file://` + w.mkdir("stock") + `; $OWN stack init other`).exits(0)

	// As the Automation API does, the script keeps the CLI's output to itself.
	w.faults(hold("Create", "a"))
	run := w.start("run", "--", "/bin/sh", "-ec", `pulumi stack ls; $OWN up --yes --skip-preview >/dev/null 2>&1`)
	run.await(notice)
	w.faults()
	assert.Equal(t, 1, strings.Count(run.wait().exits(0).says(w.env["OWN"]).stderr, notice))

	w.ok("run", "--", "/bin/true").says("no Pulumi command under plunge")
	assert.NotContains(t, w.ok("run", "--", "/bin/sh", "-ec", `$OWN version; pulumi preview`).stderr, "warning")
}

func TestStartingLeavesTheTerminalAlone(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	// The keys are typed before plunge starts, and this terminal answers no questions.
	cmd := w.with("TERM=xterm").command("/bin/sh", "-c", `read go; plunge version; plunge run -- sh -c 'read answer; echo "got $answer on $TERM"'`)
	screen := typeAhead(t, cmd, "go\ny\n")
	assert.Contains(t, screen, "got y on xterm")
	assert.NotContains(t, screen, "\x1b")

	// Stock Pulumi asks for the background colour once, and so it does under plunge.
	nested := w.terminal("run", "--", "/bin/sh", "-c", "pulumi stack ls; true").succeeds()
	assert.LessOrEqual(t, strings.Count(nested.stdout, "\x1b]11;?"), 1)
}

// typeAhead runs a command on a terminal that has the keys waiting and says nothing more. It returns the screen.
func typeAhead(t *testing.T, cmd *exec.Cmd, keys string) string {
	terminal, err := pty.Start(cmd)
	require.NoError(t, err)
	defer terminal.Close()
	// The last keys end the input, so that a command that has lost the others does not wait for ever.
	_, err = terminal.WriteString(keys + "\x04")
	require.NoError(t, err)
	hung := time.AfterFunc(patience, func() { _ = cmd.Process.Kill() })
	defer hung.Stop()
	// A terminal reports an error, and not an end, when its last process has gone.
	screen, _ := io.ReadAll(terminal)
	assert.NoError(t, cmd.Wait())
	return string(screen)
}
