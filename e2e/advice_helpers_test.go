package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/refusal"
)

// oddName is a resource's name that a shell would split, expand or choke on, if advice did not quote it.
const oddName = "it's $HOME `now`"

// awkwardWorld is [bareWorld] with the simulated cloud's provider, and with its project and its store in folders whose names need quoting.
func awkwardWorld(t *testing.T) *world {
	t.Helper()
	w := bareWorld(t).in("it's my $project", "shop")
	w.store = w.mkdir("it's my $store")
	w.install("aws", "1.0.0")
	w.program(obj{})
	return w.with("PLUNGE_BACKEND_URL=plunge+file://" + w.store)
}

// awkwardStack is an [awkwardWorld] in which those resources are up.
func awkwardStack(t *testing.T, resources obj) *world {
	t.Helper()
	w := awkwardWorld(t)
	w.ok("stack", "init", w.stack)
	if len(resources) > 0 {
		w.program(resources)
		w.up()
	}
	return w
}

// outside is the world from a shell that is in no project, names no store and has no stack selected.
func (w *world) outside() *world {
	other := w.with("PLUNGE_BACKEND_URL", "PULUMI_STACK", "PLUNGE_HOME="+filepath.Join(w.root, "outside-home"))
	other.dir = w.mkdir("outside")
	return other
}

// byFlags spells a plunge command that finds its store, its project and its stack by flags alone.
func (w *world) byFlags(args ...string) string {
	flags := refusal.Command("--backend", w.env["PLUNGE_BACKEND_URL"], "--cwd", w.dir, "--stack", w.stack)
	return "plunge " + refusal.Command(args...) + " " + flags
}

func (w *world) upByFlags(args ...string) string {
	return w.byFlags(append([]string{"up", "--yes"}, args...)...)
}

// advice is a refusal's message, in the hands of a user who follows it.
type advice struct {
	shell   *world
	message string
	// command is the one that was refused. It is run again at the end, with whatever the advice has added to it.
	command string
	taken   bool
}

// checkAdvice runs a command in a shell, and requires that it is refused by that name. follow takes advice from the message.
// The command must then succeed. [TestEachRefusalsAdviceIsTried] looks for the calls of this method.
func (w *world) checkAdvice(name refusal.Name, command string, follow func(*advice)) result {
	w.t.Helper()
	refused := w.shell(command).exits((&refusal.Error{Name: name}).ExitCode())
	_, message, found := strings.Cut(refused.stderr, "plunge: "+string(name)+": ")
	require.True(w.t, found, "no %s in: %s", name, refused.all())
	// This answers Pulumi's own questions, which need a terminal.
	a := &advice{shell: w.with("PULUMI_SKIP_CONFIRMATIONS=true"), message: message, command: command}
	follow(a)
	require.True(w.t, a.taken, "no advice was taken from: %s", message)
	again := w.shell(a.command)
	require.Zero(w.t, again.code, "after the advice in: %s\n$ %s\n%s", message, a.command, again.all())
	return again
}

// after cuts out what follows those words to the end of their line, or the next line if they end theirs.
func (a *advice) after(words string) string {
	a.shell.t.Helper()
	found := regexp.MustCompile(regexp.QuoteMeta(words) + `\s+(.+)`).FindStringSubmatch(a.message)
	require.NotNil(a.shell.t, found, "no advice after %q in: %s", words, a.message)
	a.taken = true
	return found[1]
}

// run pastes the command that follows those words.
func (a *advice) run(words string) {
	a.shell.t.Helper()
	a.paste(a.after(words))
}

// runAndAgree is [advice.run] for a command of plunge's own that asks first.
func (a *advice) runAndAgree(words string) {
	a.shell.t.Helper()
	a.paste(a.after(words) + " --yes")
}

// paste runs a command that was cut out of the message.
func (a *advice) paste(command string) {
	a.shell.t.Helper()
	done := a.shell.shell(command)
	require.Zero(a.shell.t, done.code, "the advice in: %s\n$ %s\n%s", a.message, command, done.all())
}

// set puts the setting that follows those words before the refused command.
func (a *advice) set(words string) {
	a.shell.t.Helper()
	a.command = a.after(words) + " " + a.command
}

// pass adds the flag that follows those words to the refused command.
func (a *advice) pass(words string) {
	a.shell.t.Helper()
	a.command += " " + a.after(words)
}
