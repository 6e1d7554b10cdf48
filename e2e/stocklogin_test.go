package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// printedCommand returns the first indented line of a message that begins with those words.
func (r result) printedCommand(start string) string {
	r.t.Helper()
	found := regexp.MustCompile(`(?m)^  (` + regexp.QuoteMeta(start) + `.*)$`).FindStringSubmatch(r.stderr)
	require.NotNil(r.t, found, "%s", r.all())
	return found[1]
}

func TestAStockLoginToAFolderIsTheStore(t *testing.T) {
	t.Parallel()
	w := stockStack(t).with("PLUNGE_BACKEND_URL")
	w.shell("pulumi login file://" + w.store).exits(0)
	calls := w.watch()

	// The way that the docs give for an export leads to the default store, which is then the one in use.
	moved := w.with("PLUNGE_HOME=" + w.mkdir("moved"))
	moved.shell("pulumi stack export --file state.json && plunge stack adopt --file state.json --yes").exits(0)
	require.FileExists(t, filepath.Join(w.root, "moved/store/.pulumi/stacks/shop/dev.json"))
	moved.ok("preview").says("2 to update")
	moved.plunge("stack", "select", "--create", "prod").refused("BackendMismatchError").says("plunge stack adopt --backend plunge+file://" + w.store)

	w.ok("stack", "select", "--create", "dev")
	w.plunge("up", "--yes").refused("AdoptionRequiredError").says("plunge stack adopt")
	w.ok("stack", "adopt", "--yes")
	w.up()
	require.Equal(t, []string{"Update a", "Update b"}, calls(mutations...))
	require.NoDirExists(t, w.home+"/.plunge/store")
}

func TestAStockLoginThatPlungeCannotUse(t *testing.T) {
	t.Parallel()
	w := stockStack(t).with("PLUNGE_BACKEND_URL")
	w.write("state.json", w.stock("stack", "export").exits(0).stdout)
	// No test reaches this address: plunge only reads it from the file.
	credentials := filepath.Join(w.pulumiHome, "credentials.json")
	require.NoError(t, os.WriteFile(credentials, []byte(`{"current": "http://127.0.0.1:1"}`), 0o600))

	refused := w.plunge("stack", "select", "--create", "dev").refused("BackendMismatchError").says("http://127.0.0.1:1")
	w.ok("plugin", "ls")
	w.ok("run", "--", "/bin/sh", "-c", "PLUNGE_BACKEND_URL=plunge+file://"+w.store+" pulumi stack ls").says("dev")
	w.shell(refused.printedCommand("plunge stack adopt") + " --yes").exits(0)
	w.ok("run", "--", "/bin/sh", "-ec", "pulumi stack select --create dev; pulumi stack rename old; pulumi stack ls").says("old")

	// The default store's stacks are found, but a new one may be a stack of the login's.
	refused = w.plunge("stack", "init", "prod").refused("BackendMismatchError")
	w.shell(refused.printedCommand("plunge login")).exits(0)
	w.ok("stack", "init", "prod")
}

func TestStockStopsOnAStackOfPlunges(t *testing.T) {
	t.Parallel()
	const message = "this stack is managed by plunge"
	w := stockStack(t)
	w.ok("stack", "adopt", "--yes")
	w.ok("stack", "init", "empty", "--no-select")
	calls := w.watch()
	// Any download, and any other request, would come to this server.
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("a request for %s", r.URL) }))
	defer server.Close()
	w = w.with("PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION", "HTTPS_PROXY="+server.URL, "PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES=.*="+server.URL)
	w.stock("preview").fails().says(message)
	w.stock("preview", "--stack", "empty").fails().says(message)
	w.stock("up", "--yes").fails().says("run-it-with-plunge")
	w.stock("cancel", "--yes").exits(0)
	for _, command := range []string{"up", "refresh", "destroy --remove", "destroy --run-program", "import " + queue + " c a-1"} {
		w.stock(append(strings.Fields(command), "--yes", "--skip-preview")...).fails().says(message)
	}
	require.Empty(t, calls(append([]string{"Configure", "Check", "Read"}, mutations...)...))

	w.stock("stack", "ls").exits(0).says("dev", "empty")
	reader := w.in("reader", "reader")
	reader.program(obj{"ref": res("pulumi:pulumi:StackReference", obj{"name": "organization/shop/dev"})}, obj{"outputs": obj{"seen": `${ref.outputs["password"]}`}})
	reader.stock("stack", "init", "dev").exits(0)
	reader.stock("up", "--yes", "--skip-preview", "--show-secrets").exits(0).says("hunter2")
	w.with("PLUNGE_BACKEND_URL=plunge+file://"+w.mkdir("other")).
		plunge("stack", "adopt", "--yes", "--file", w.write("summary.json", w.stock("stack", "export").exits(0).stdout)).
		refused("HandoverRefusedError").says("plunge stack export")

	// Those runs have written the checkpoint back, which is no obstacle.
	w.up().says("2 updated")
	w.ok("stack", "eject", "--yes")
	require.NotContains(t, files(t, w.store)[".pulumi/stacks/shop/dev.json"], "providers:plunge")
}

func TestTheAdviceForAStockCheckpointLosesNothing(t *testing.T) {
	t.Parallel()
	w := stockStack(t)
	w.stock("stack", "tag", "set", "team", "a").exits(0)
	w.write("stock.json", strings.ReplaceAll(w.stock("stack", "export").exits(0).stdout, `"b-1"`, `"b-2"`))
	w.plunge("stack", "adopt", "--yes", "--keep-records").refused("HandoverRefusedError").says("no records to keep")
	w.ok("stack", "adopt", "--yes")
	w.stock("cancel", "--yes").exits(0)
	w.stock("stack", "import", "--file", "stock.json").exits(0)
	before, history := files(t, w.store), w.stock("stack", "history", "--json").exits(0).stdout

	advice := w.plunge("preview").refused("StockCheckpointError")
	w.plunge("stack", "adopt", "--yes").refused("HandoverRefusedError").says(advice.printedCommand("plunge stack adopt"))
	done := w.shell(advice.printedCommand("plunge stack adopt") + " --yes --json").exits(0).says(w.urn(queue, "b") + "\n    id: b-2")
	require.NotContains(t, done.all(), "a-1")
	require.Equal(t, before[".pulumi/stacks/shop/dev.json"], files(t, w.store)[parse[obj](t, done.stdout)["backup"].(string)])
	require.EqualValues(t, "b-1", w.record(w.urn(queue, "b")).States[0].ID)
	w.ok("stack", "ls").says("dev")
	require.Equal(t, "a\n", w.ok("stack", "tag", "get", "team").stdout)
	require.Equal(t, history, w.stock("stack", "history", "--json").exits(0).stdout)
	w.ok("preview")
	w.stock("preview").fails().says("managed by plunge")

	w.shell(advice.printedCommand("plunge stack export") + "; " + advice.printedCommand("plunge stack import")).exits(0)
	require.EqualValues(t, "b-2", w.record(w.urn(queue, "b")).States[0].ID)
}

func TestACheckpointFromBeforeTheStopGetsItInOneWrite(t *testing.T) {
	t.Parallel()
	const key = ".pulumi/stacks/shop/dev.json"
	w := deployed(t, obj{"a": res(queue)})
	checkpoint := parse[obj](t, files(t, w.store)[key])
	latest := checkpoint["checkpoint"].(obj)["latest"].(obj)
	latest["resources"] = latest["resources"].([]any)[:1]
	body, err := json.Marshal(checkpoint)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(w.store, key), body, 0o600))
	w.stock("preview", "--stack", "dev").exits(0).says("to create")

	records := w.stored()
	w.up()
	require.Equal(t, records, w.stored())
	w.stock("preview", "--stack", "dev").fails().says("managed by plunge")
	all := files(t, w.store)
	w.up()
	require.Equal(t, all, files(t, w.store))
}

func TestLoginTakesItsFolderFromPulumisOption(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	elsewhere := w.mkdir("elsewhere")
	w.with("PULUMI_OPTION_CWD="+elsewhere).ok("login", "plunge+file://state?create_dir=true").says(filepath.Join(elsewhere, "state"))
}

// The first update after an adoption notes in each record how the object is named, which Pulumi does not see.
func TestAnUpdateThatChangesNothingHasNoChangesInTheLog(t *testing.T) {
	t.Parallel()
	w := newMachine(t).world
	w = w.with("PLUNGE_BACKEND_URL=plunge+file://"+w.store, "PULUMI_BACKEND_URL=file://"+w.store)
	w.program(obj{"a": res(queue)})
	w.stock("stack", "init", "dev").exits(0)
	w.stock("up", "--yes", "--skip-preview").exits(0)
	w.ok("stack", "adopt", "--stack", "dev", "--yes")
	w.ok("claim", "--all", "--stack", "dev", "--yes")
	w.up("--stack", "dev", "--expect-no-changes")
	listed := w.ok("log", "--stack", "dev").stdout
	require.Regexp(t, `2 claim .* succeeded +~1 `, listed)
	require.Regexp(t, `3 update .* succeeded +[^ ~]`, listed)
	w.ok("log", "show", "3", "--stack", "dev").says("It left the state of each resource and output as it was")
}

func TestAdoptSaysToChangeTheBackendsURLOnlyIfThatIsNeeded(t *testing.T) {
	t.Parallel()
	w := newMachine(t).world
	w = w.with("PLUNGE_BACKEND_URL", "PULUMI_BACKEND_URL=file://"+w.store)
	w.program(obj{})
	w.stock("stack", "init", "first").exits(0)
	w.stock("stack", "init", "second").exits(0)
	w.ok("stack", "adopt", "--stack", "first", "--yes").says("before the URL in PULUMI_BACKEND_URL")
	w.ok("login", "plunge+file://"+w.store)
	require.NotContains(t, w.ok("stack", "adopt", "--stack", "second", "--yes").all(), "before the URL")
	w.ok("stack", "export", "--stack", "second")
}
