package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/internal/refusal"
)

// These tests follow the advice of the refusals that are about stacks, their records and their stores.

// commandsAfter cuts out the indented lines that follow those words.
func (a *advice) commandsAfter(words string) []string {
	a.shell.t.Helper()
	found := regexp.MustCompile(regexp.QuoteMeta(words) + `((?:\n  .+)+)`).FindStringSubmatch(a.message)
	require.NotNil(a.shell.t, found, "no commands after %q in: %s", words, a.message)
	a.taken = true
	return strings.Split(found[1], "\n  ")[1:]
}

// wiredOutside is [world.outside] after `plunge shellenv`, where `pulumi` is plunge and stock Pulumi has no backend.
func (w *world) wiredOutside() *world {
	shell := w.outside()
	shell.with("GITHUB_ENV="+shell.write("env", ""), "GITHUB_PATH="+shell.write("path", "")).ok("shellenv", "--github")
	return shell.nextStep("env", "path")
}

func TestTheAdviceForAStackOfStockPulumis(t *testing.T) {
	t.Parallel()
	oldest := rig.Part(t, "oldest-pulumi")
	w := awkwardWorld(t)
	w.program(obj{"a": res(queue)})
	w.stock("stack", "init", w.stack).exits(0)
	w.stock("up", "--yes", "--skip-preview").exits(0)
	// This is the layout that stock Pulumi had before it kept stacks by project.
	stacks := filepath.Join(w.store, ".pulumi/stacks")
	require.NoError(t, os.Rename(filepath.Join(stacks, "shop/dev.json"), filepath.Join(stacks, "dev.json")))
	require.NoError(t, os.RemoveAll(filepath.Join(stacks, "shop")))
	require.NoError(t, os.Remove(filepath.Join(w.store, ".pulumi/meta.yaml")))
	shell := w.wiredOutside()
	shell.checkAdvice(refusal.LegacyLayout, w.byFlags("stack", "export"), func(a *advice) {
		a.shell = a.shell.with("PATH=" + oldest + ":" + shell.env["PATH"])
		a.runAndAgree("first on PATH, and run:")
	})

	require.NoError(t, os.WriteFile(filepath.Join(w.mkdir("it's my $store/.pulumi/locks/organization/shop/dev"), "dead.json"), []byte("{}"), 0o600))
	shell.checkAdvice(refusal.StockCheckpoint, w.byFlags("stack", "adopt", "--dry-run"), func(a *advice) { a.run("with stock Pulumi:") })
	shell.checkAdvice(refusal.AdoptionRequired, w.upByFlags(), func(a *advice) { a.runAndAgree("Move it to records with:") })

	// Stock Pulumi gets at the stack again, and its state is the one to keep.
	w.stock("cancel", "--yes", "--stack", w.stack).exits(0)
	w.stock("stack", "import", "--stack", w.stack, "--file", w.write("state.json", w.ok("stack", "export", "--stack", w.stack).stdout)).exits(0)
	w.program(obj{"a": res(queue), "b": res(queue)})
	w.stock("up", "--yes", "--skip-preview", "--stack", w.stack).exits(0)
	shell.checkAdvice(refusal.StockCheckpoint, w.upByFlags(), func(a *advice) {
		a.run("save it with stock Pulumi:")
		a.runAndAgree("are only in that.")
		a.paste(strings.Join(a.commandsAfter("and these:"), "\n"))
	})
	w.with("PULUMI_STACK=dev").requireOneObjectEach(2)
}

func TestTheAdviceForAProjectThatNamesAStockBackend(t *testing.T) {
	t.Parallel()
	w := awkwardWorld(t)
	w.program(obj{"a": res(queue)}, obj{"backend": obj{"url": "file://" + w.store}})
	w.stock("stack", "init", w.stack).exits(0)
	w.stock("up", "--yes", "--skip-preview").exits(0)
	w.outside().checkAdvice(refusal.BackendMismatch, "plunge up --yes --stack dev --cwd "+refusal.Command(w.dir), func(a *advice) {
		a.runAndAgree("first needs:")
		a.pass("as plunge's store, pass:")
	})
	w.with("PULUMI_STACK=dev").requireOneObjectEach(1)
}

func TestImportRefusesStockPulumisExportOfAStackThatPlungeKeeps(t *testing.T) {
	t.Parallel()
	w := awkwardStack(t, obj{"a": res(queue)})
	w.write("state.json", w.stock("stack", "export", "--stack", w.stack).exits(0).stdout)
	before := w.stored()
	w.plunge("stack", "import", "--force", "--file", "state.json").refused("HandoverRefusedError")
	w.outside().checkAdvice(refusal.HandoverRefused, w.byFlags("stack", "import", "--file", "state.json"), func(a *advice) {
		require.Equal(t, before, w.stored())
		a.paste(strings.Join(a.commandsAfter("and import that:"), "\n"))
	})
	w.requireOneObjectEach(1)
}

func TestTheAdviceForDamagedRecords(t *testing.T) {
	t.Parallel()
	w := awkwardStack(t, obj{"a": res(topic, obj{"name": "a"}), oddName: res(queue, obj{"value": "${a.arn}"})})
	require.NoError(t, os.WriteFile(filepath.Join(w.recordsDir(), w.key(w.urn(topic, "a"))), []byte("{"), 0o600))
	w.outside().checkAdvice(refusal.DamagedRecord, w.byFlags("stack", "export"), func(a *advice) { a.runAndAgree("which prints the rest:") })
	w.outside().checkAdvice(refusal.MissingReference, w.upByFlags(), func(a *advice) { a.runAndAgree("drop the references with:") })
	w.requireOneObjectEach(2)

	// The stack's file has lost its key, and has that of another stack.
	w.ok("stack", "init", "other", "--no-select")
	w.write("Pulumi.dev.yaml", w.read("Pulumi.other.yaml"))
	w.outside().checkAdvice(refusal.SecretsMismatch, w.upByFlags(), func(a *advice) {
		w.write("Pulumi.dev.yaml", strings.Join(a.commandsAfter("any secret there:"), "\n"))
	})
}

func TestTheAdviceForAnInterruptedRun(t *testing.T) {
	t.Parallel()
	w := awkwardStack(t, obj{"a": res(policy)})
	w.program(obj{"a": res(policy, obj{"value": "saved"})})
	moved := w.loseTheStore(hold("Update", "a"))
	shell := w.outside()
	saved := filepath.Join(w.mkdir("outside-home/unstored"), "it's $saved.json")
	require.NoError(t, os.Rename(moved, saved))
	results, err := os.ReadFile(saved)
	require.NoError(t, err)
	shell.checkAdvice(refusal.UnstoredResults, w.byFlags("claim", "--all", "--yes"), func(a *advice) { a.run("run the command again:") })
	require.Equal(t, "saved", w.record(w.urn(policy, "a")).States[0].Outputs["value"])

	w.program(obj{"a": res(policy, obj{"value": "saved"}), "b": res(policy)})
	w.killProviderAfterCreating("b", w.exists("b-1"))
	w.program(obj{"a": res(policy, obj{"value": "later"})})
	w.up()
	recoverAgain := refusal.Command("plunge", "stack", "recover", "--backend", w.env["PLUNGE_BACKEND_URL"], "--file", w.write("it's $old.json", string(results)))
	shell.checkAdvice(refusal.RecoveryRefused, recoverAgain, func(a *advice) { a.command = a.after("the other results, run:") })

	shell.checkAdvice(refusal.PendingCreate, w.byFlags("stack", "rename", "prod"), func(a *advice) { a.run("imported or deleted it, run:") })
}

// The commands that are refused here never work, so the advice takes their place.
func TestTheAdviceForWhatPlungeDoesNotDo(t *testing.T) {
	t.Parallel()
	w := awkwardStack(t, obj{"a": res(queue, obj{"password": obj{"fn::secret": "hunter2"}})})
	w.outside().checkAdvice(refusal.UnsupportedOnRecords, w.byFlags("stack", "history"), func(a *advice) {
		a.command = a.after("To list the runs:")
	}).says("update", "succeeded")

	backup := w.mkdir("a $backup")
	require.NoError(t, os.CopyFS(backup, os.DirFS(w.store)))
	w.outside().checkAdvice(refusal.NoEarlierState, w.byFlags("stack", "export", "--at", "1h"), func(a *advice) {
		a.command = strings.Replace(a.after("export from that:"), "<its URL>", refusal.Command("plunge+file://"+backup), 1)
	}).says("a-1")

	w.outside().checkAdvice(refusal.NoEarlierState, w.byFlags("restore", "99"), func(a *advice) {
		a.command = a.after("To see the runs that it has:")
	}).says("update", "succeeded")
}
