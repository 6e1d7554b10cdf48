package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

func TestStackCommands(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	require.Contains(t, w.read("Pulumi.dev.yaml"), "encryptionsalt: v1:")
	w.plunge("stack", "init", "dev").fails().says("already exists")
	w.plunge("stack", "init", "acme/prod").fails().says(`must be "organization"`)
	w.ok("stack", "init", "prod", "--secrets-provider", "default")
	require.Contains(t, w.read("Pulumi.prod.yaml"), "encryptionsalt: v1:")
	require.Equal(t, "prod\n", w.ok("stack", "--show-name").stdout)
	w.ok("stack", "select", "dev")
	w.plunge("stack", "select", "none").fails().says("no stack named 'none'")

	w.program(obj{"a": res(queue, obj{"password": obj{"fn::secret": "hunter2"}})},
		obj{"outputs": obj{"arn": "${a.arn}", "Pass word/1": "${a.password}"}})
	w.ok("up", "--yes")
	require.Equal(t, obj{"arn": "arn:sim:aws_sqs_queue:us-east-1:a-1", "Pass word/1": "hunter2"},
		parse[obj](t, w.ok("stack", "output", "--json", "--show-secrets").stdout))

	var layout []string
	for key := range w.storedBesideLog() {
		layout = append(layout, regexp.MustCompile(`-[0-9a-f]{32}$`).ReplaceAllString(strings.TrimPrefix(key, "stacks/shop/"), ""))
	}
	require.ElementsMatch(t, []string{
		"dev/secrets", "dev/config", "dev/resources/shop-dev", "dev/resources/default", "dev/resources/a",
		"dev/outputs/arn", "dev/outputs/pass-word-1", "prod/secrets",
	}, layout)

	w.ok("stack", "tag", "set", "team", "a")
	require.Equal(t, "a\n", w.ok("stack", "tag", "get", "team").stdout)
	require.Equal(t, "a\n", w.stock("stack", "tag", "get", "team", "--stack", "dev").exits(0).stdout)
	listed := parse[[]obj](t, w.ok("stack", "ls", "--json", "--tag", "team=a").stdout)
	require.Len(t, listed, 1)
	require.Subset(t, listed[0], obj{"name": "dev", "current": true, "resourceCount": 3.0})
	w.stock("stack", "ls").exits(0).says("dev", "prod")
	w.ok("stack", "tag", "rm", "team")

	for _, command := range []string{
		"stack history", "stack export --version 1", "stack rm --yes --remove-backups",
		"stack migrate file://x", "do aws:sqs:Queue delete a-1 --stateless --yes",
	} {
		w.plunge(strings.Fields(command)...).refused("UnsupportedOnRecordsError")
	}
	w.ok("cancel", "--yes")

	w.plunge("stack", "rm", "--yes").fails().says("still has resources")
	w.ok("stack", "rm", "--yes", "--force")
	w.ok("stack", "rm", "--yes", "prod")
	require.Equal(t, []string{"a-1"}, w.ids())
	for path := range files(t, w.store) {
		require.Regexp(t, `^\.pulumi/(meta\.yaml|plunge-store\.json|\.plunge/lock-\d+|records/log/.*)$`, path)
	}
}

func TestExportAndImport(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.program(obj{"a": res(queue, obj{"password": obj{"fn::secret": "hunter2"}}), "b": res(queue, obj{"value": "${a.arn}"})},
		obj{"outputs": obj{"password": "${a.password}"}})
	w.up()
	w.ok("stack", "export", "--file", "state.json")
	w.ok("stack", "export", "--show-secrets", "--file", "clear.json")
	before, exported := w.stored(), w.export()
	w.ok("stack", "import", "--file", "state.json")
	w.ok("stack", "import", "--file", "clear.json")
	require.Equal(t, before, w.stored(), "new ciphertext is no change")

	w.ok("state", "protect", "--yes", w.urn(queue, "a"))
	after := w.storedBesideLog()
	maps.DeleteFunc(after, func(key, body string) bool { return before[key] == body })
	require.Equal(t, []string{w.key(w.urn(queue, "a"))}, slices.Collect(maps.Keys(after)))

	other := w.with("PLUNGE_BACKEND_URL=plunge+file://" + w.mkdir("other-store"))
	other.ok("stack", "init", "dev")
	other.ok("stack", "import", "--file", "state.json")
	require.Len(t, other.export().Resources, len(exported.Resources))
	other.ok("destroy", "--yes", "--take-from-store", w.storeID())
	require.Empty(t, w.ids())

	require.NoError(t, os.Remove(filepath.Join(w.dir, "Pulumi.dev.yaml")))
	third := w.with("PLUNGE_BACKEND_URL=plunge+file://" + w.mkdir("third-store"))
	third.ok("stack", "init", "dev")
	third.plunge("stack", "import", "--file", "state.json").refused("SecretsMismatchError")
	require.Empty(t, third.export().Resources)
}

func TestSnippetsAndExtensions(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue)})
	state := w.export()
	for _, name := range []string{"zebra", "aardvark"} {
		state.Snippets = append(state.Snippets, apitype.SnippetV1{
			UUID: "00000000-0000-4000-8000-00000000000" + fmt.Sprint(9-len(name)), Name: name, Type: queue, Code: `value = "x"`,
			Descriptor: apitype.PackageDescriptorV1{Name: "aws"},
		})
	}
	state.Extensions = map[apitype.ExtensionRef]apitype.Extension{"abc": {Name: "ext", Version: "1.0.0", Value: []byte("blob")}}
	deployment, err := json.Marshal(state)
	require.NoError(t, err)
	w.write("state.json", fmt.Sprintf(`{"version": 4, "features": ["snippets-prototype"], "deployment": %s}`, deployment))
	w.ok("stack", "import", "--file", "state.json")

	keys := strings.Join(slices.Sorted(maps.Keys(w.stored())), "\n")
	require.Equal(t, 2, strings.Count(keys, "stacks/shop/dev/snippets/00000000-0000-4000-8000-"))
	require.Equal(t, 1, strings.Count(keys, "stacks/shop/dev/extensions/abc-"))
	back := w.export()
	require.Equal(t, state.Snippets, back.Snippets)
	require.Equal(t, state.Extensions, back.Extensions)
}

func TestConfiguration(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.ok("config", "set", "size", "large")
	w.ok("config", "set", "--secret", "password", "hunter2")
	w.ok("config", "set", "--secret", "--path", "nested.key", "hunter3")
	w.program(obj{"a": res(queue, obj{"value": "${size}", "password": "${password}"})},
		obj{"config": obj{"size": obj{"type": "string"}, "password": obj{"type": "string", "secret": true}}})
	w.up()

	// The same secrets, encrypted anew.
	before := w.stored()
	w.ok("config", "set", "--secret", "password", "hunter2")
	w.ok("config", "set", "--secret", "--path", "nested.key", "hunter3")
	w.up()
	require.Equal(t, before, w.stored())

	require.NoError(t, os.Remove(filepath.Join(w.dir, "Pulumi.dev.yaml")))
	w.ok("config", "refresh")
	require.Equal(t, "hunter2\n", w.ok("config", "get", "password").stdout)
	require.Equal(t, "large\n", w.ok("config", "get", "size").stdout)

	w.in("nowhere", "").ok("destroy", "--yes", "--stack", "organization/shop/dev")
	require.Empty(t, w.ids())
}

// pulumi/pulumi 15218, 4605 and 17457.
func TestANoOpFromAnotherCheckoutWritesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	resources, outputs := obj{"read": obj{"type": queue, "get": obj{"id": "${q0.id}"}}}, obj{}
	for i := range 50 {
		name := fmt.Sprint("q", i)
		resources[name] = res(queue, obj{"password": obj{"fn::secret": fmt.Sprint("plaintext-", i)}})
		outputs[name] = "${" + name + ".password}"
	}
	w.program(resources, obj{"outputs": outputs})
	w.ok("config", "set", "--secret", "token", "plaintext-config")
	w.up()
	before, settings := files(t, w.store), w.read("Pulumi.dev.yaml")

	elsewhere := w.in("deep/er/checkout", "shop")
	elsewhere.write("Pulumi.yaml", w.read("Pulumi.yaml"))
	elsewhere.write("Pulumi.dev.yaml", settings)
	elsewhere.ok("up", "--yes", "--stack", "dev").says("51 unchanged")
	elsewhere.up("--refresh=false", "--stack", "dev")
	maps.DeleteFunc(before, func(path, _ string) bool { return strings.Contains(path, ".plunge/lock-") })
	require.Subset(t, files(t, w.store), before)
	require.Len(t, w.storedBesideLog(), 2+3+50+50)
	require.Equal(t, settings, elsewhere.read("Pulumi.dev.yaml"))

	for _, dir := range []string{w.store, w.home, w.env["TMPDIR"]} {
		for path, content := range files(t, dir) {
			require.NotContains(t, content, "plaintext-", path)
			require.NotContains(t, content, "correct horse", path)
		}
	}
}

// The preview is skipped, since only an update writes.
func TestARunWithAnotherKeyIsRefusedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue, obj{"password": obj{"fn::secret": "hunter2"}})})
	own := strings.TrimSpace(w.read("Pulumi.dev.yaml"))
	w.ok("stack", "init", "other", "--no-select")
	w.write("Pulumi.dev.yaml", w.read("Pulumi.other.yaml"))
	before := w.stored()
	w.plunge("up", "--yes", "--skip-preview", "--refresh=false").refused("SecretsMismatchError").says(own)
	w.program(obj{"b": res(queue)})
	w.plunge("up", "--yes", "--skip-preview", "--continue-on-error").refused("SecretsMismatchError")
	require.Equal(t, before, w.stored())
	require.Equal(t, []string{"a-1"}, w.ids())

	// With no key in the file, the stored one is used.
	require.NoError(t, os.Remove(filepath.Join(w.dir, "Pulumi.dev.yaml")))
	w.up()
}

func TestRefreshIsOnUnlessTurnedOff(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue, obj{"value": "wanted"})})
	drifted := w.objects()["a-1"]
	drifted.Value = "drifted"
	require.NoError(t, w.cloud.Put(drifted))
	off := w.with("PLUNGE_REFRESH=false")
	for _, c := range []struct {
		w       *world
		command string
		reads   bool
	}{
		{w, "preview", true}, {w, "pre --refresh=false", false}, {w, "up --yes --refresh=false", false},
		{w.with("PULUMI_OPTION_REFRESH=false"), "preview", false}, {off, "up --yes", false}, {off, "preview --refresh", true},
	} {
		calls := w.watch()
		c.w.ok(strings.Fields(c.command)...)
		require.Equal(t, c.reads, len(calls("Read")) > 0, c.command)
	}
	w.ok("refresh", "--yes")
	require.Equal(t, "drifted", w.record(w.urn(queue, "a")).States[0].Outputs["value"])
	w.up()
	require.Equal(t, "wanted", w.objects()["a-1"].Value)
}

func TestARefreshDropsAGoneResourceAndItsReferences(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue), "b": res(queue, obj{"value": "${a.arn}"})})
	require.NoError(t, w.cloud.Remove(w.objects()["a-1"]))
	w.ok("refresh", "--yes")
	require.Nil(t, w.record(w.urn(queue, "a")))
	require.Empty(t, w.record(w.urn(queue, "b")).States[0].Dependencies)
	w.up()
	require.Equal(t, []string{"a-2", "b-1"}, w.ids())
}

func TestOurRefreshInAnEmptyAccountDropsNothing(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue), "b": res(queue), "c": res(queue)})
	wrong := w.with("SIMCLOUD_REGION=elsewhere")
	before, calls := w.stored(), w.watch()
	wrong.plunge("up", "--yes").refused("EmptyRefreshError")
	wrong.plunge("up", "--yes", "--skip-preview").refused("EmptyRefreshError").says("plunge refresh")
	require.Equal(t, before, w.stored())
	require.Empty(t, calls(mutations...))
	wrong.ok("refresh", "--yes")
	require.Nil(t, w.record(w.urn(queue, "a")))
}

// pulumi/pulumi-cloudflare 498.
func TestUpSucceedsAfterATokenIsRotatedAndRevoked(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.ok("config", "set", "--secret", "aws:token", "first")
	w.program(obj{"a": res(queue, obj{"password": obj{"fn::secret": "hunter2"}}), "b": res(queue), "c": res(queue)})
	w.up()

	require.NoError(t, w.cloud.SetRules(simcloud.Rules{Revoked: []string{"first"}}))
	w.ok("up", "--yes").says("3 objects could not be refreshed", "ExpiredToken")
	w.ok("config", "set", "--secret", "aws:token", "second")
	w.program(obj{"a": res(queue, obj{"password": obj{"fn::secret": "hunter2"}, "value": "new"}), "b": res(queue)})
	require.NotContains(t, w.ok("up", "--yes").all(), "could not be refreshed")
	require.Equal(t, []string{"a-1", "b-1"}, w.ids())
	require.Equal(t, "new", w.objects()["a-1"].Value)

	require.NoError(t, w.cloud.SetRules(simcloud.Rules{RevokedAtOnce: []string{"second"}}))
	w.plunge("up", "--yes").fails().says("InvalidClientTokenId")
	w.ok("config", "set", "--secret", "aws:token", "third")
	w.ok("up", "--yes")
	require.NotContains(t, w.stored()[w.key(w.urn(queue, "a"))], "hunter2")
}

func TestImportCommandAndOption(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, id := range []string{"one", "two"} {
		require.NoError(t, w.cloud.Put(simcloud.Object{Region: region, Kind: "aws_sqs_queue", ID: id, Value: id}))
	}
	generated := w.ok("import", "--yes", "--protect=false", queue, "one", "one")
	require.NotContains(t, generated.all(), "plunge-")
	require.Empty(t, w.objects()["one"].Tags)
	w.plunge("destroy", "--yes").refused("DeleteRefusedError")

	w.program(obj{"one": res(queue, obj{"value": "one"}), "two": res(queue, obj{"value": "two"}, obj{"import": "two"})})
	w.ok("up", "--yes")
	require.Equal(t, w.ownMarkers("shop/dev", queue+"::one"), w.objects()["one"].Tags)
	require.Equal(t, w.ownMarkers("shop/dev", queue+"::two"), w.objects()["two"].Tags)
	w.ok("destroy", "--yes")
	require.Empty(t, w.ids())
}

func reference(stack string) obj {
	return res("pulumi:pulumi:StackReference", obj{"name": "organization/" + stack})
}

func TestStackReferencesInAHalfMovedBucket(t *testing.T) {
	t.Parallel()
	base := newWorld(t)
	base.program(obj{"a": res(queue)}, obj{"outputs": obj{"arn": "${a.arn}", "key": obj{"fn::secret": "hunter2"}}})
	base.up()

	middle := base.in("middle", "middle")
	middle.program(obj{"base": reference("shop/dev")}, obj{"outputs": obj{"both": `${base.outputs["arn"]} ${base.outputs["key"]}`}})
	middle.stock("stack", "init", "dev").exits(0)
	middle.with("PULUMI_DIY_BACKEND_GZIP=true").stock("up", "--yes", "--skip-preview").exits(0)

	top := base.in("top", "top")
	top.program(obj{"base": reference("shop/dev"), "middle": reference("middle/dev")},
		obj{"outputs": obj{"direct": `${base.outputs["key"]}`, "indirect": `${middle.outputs["both"]}`}})
	top.ok("stack", "init", "dev")
	top.ok("up", "--yes")
	require.Equal(t, obj{"direct": "hunter2", "indirect": "arn:sim:aws_sqs_queue:us-east-1:a-1 hunter2"},
		parse[obj](t, top.ok("stack", "output", "--json", "--show-secrets").stdout))
	before := base.stored()
	top.up()
	require.Equal(t, before, base.stored())
}

func TestStockAndPlungeNeverBothOwnAStack(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue)})
	calls := w.watch()
	w.stock("up", "--yes", "--stack", "dev").fails().says("locked", "plunge")
	w.stock("cancel", "--yes", "--stack", "dev").exits(0)
	w.up()
	w.stock("up", "--yes", "--stack", "dev").fails().says("locked")
	require.Empty(t, calls(mutations...))

	w.stock("cancel", "--yes", "--stack", "dev").exits(0)
	w.stock("stack", "import", "--stack", "dev", "--file", w.write("state.json", w.ok("stack", "export").stdout)).exits(0)
	w.plunge("up", "--yes").refused("StockCheckpointError").says(".pulumi/stacks/shop/dev.json")
	require.NoError(t, os.Remove(filepath.Join(w.store, ".pulumi/stacks/shop/dev.json")))
	w.up()

	w.stock("stack", "init", "theirs").exits(0)
	w.stock("up", "--yes", "--skip-preview").exits(0)
	before := files(t, w.store)
	for _, command := range []string{"up --yes --skip-preview", "preview", "destroy --yes", "stack rm --yes --force"} {
		w.plunge(append(strings.Fields(command), "--stack", "theirs")...).refused("AdoptionRequiredError")
	}
	require.Equal(t, before, files(t, w.store))

	// A stack that stock has only created is free to take.
	w.stock("stack", "init", "empty").exits(0)
	w.up("--stack", "empty")
	w.stock("up", "--yes").fails().says("locked")
}

func TestALegacyBucketIsRefused(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	require.NoError(t, os.WriteFile(filepath.Join(w.mkdir("store/.pulumi/stacks"), "old.json"), []byte("{}"), 0o600))
	w.plunge("stack", "init", "dev").refused("LegacyLayoutError").says("pulumi state upgrade")
	require.Len(t, files(t, w.store), 1)
}

func TestBadRecordsAreRefusedByKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.program(obj{"a": res(queue), "b": res(queue, obj{"value": "${a.arn}"})})
	w.up()
	key := w.key(w.urn(queue, "a"))
	path, good := filepath.Join(w.recordsDir(), key), w.stored()[key]
	calls := w.watch()
	for name, body := range map[string]string{
		"DamagedRecordError":     good[:len(good)/2],
		"NewerRecordFormatError": strings.Replace(good, `"format": 1`, `"format": 99`, 1),
	} {
		require.NoError(t, os.WriteFile(path, []byte(body), 0o600))
		w.plunge("up", "--yes").refused(name).says(key)
		w.plunge("destroy", "--yes").refused(name).says(key)
		require.Equal(t, body, w.stored()[key])
	}

	damaged := map[string]string{key: good[:len(good)/2], "stacks/shop/dev/secrets": "", "stacks/shop/dev/it's stray": "notes"}
	for key, body := range damaged {
		require.NoError(t, os.WriteFile(filepath.Join(w.recordsDir(), key), []byte(body), 0o600))
	}
	refused, before := w.plunge("up", "--yes").refused("DamagedRecordError"), w.stored()
	w.paste(refused, "stack set-aside").exits(1).says(key, "pass --yes")
	require.Equal(t, before, w.stored())
	daemon := w.plunged("PLUNGE_ALLOW_STACK=shop/dev")
	w.through(daemon).plunge("stack", "set-aside", "--stack", "other").refused("StackNotAllowedError")
	aside := w.through(daemon).paste(refused, "stack set-aside", "--yes").exits(0).says("Set aside: 3")
	require.Equal(t, []string{"shop/dev stack set-aside succeeded"}, daemon.changes())
	for key, body := range damaged {
		require.Equal(t, body, w.stored()[fmt.Sprintf("set-aside/shop/dev/%.6x/%s", sha256.Sum256([]byte(body)), key)])
	}
	w.ok("stack", "set-aside").says("No record of stack shop/dev is damaged")

	w.plunge("up", "--yes").refused("MissingReferenceError").says(w.urn(queue, "b"), w.urn(queue, "a"), w.key(w.urn(queue, "b")))
	require.Empty(t, calls(mutations...))
	require.Len(t, w.export().Resources, 3)
	w.paste(aside, "state repair", "--yes").exits(0)
	w.paste(aside, "preview").exits(0).says("would bind " + w.urn(queue, "a"))
	w.paste(aside, "up", "--yes").exits(0)
	require.Len(t, w.ids(), 2)
	require.EqualValues(t, w.ids()[0], w.record(w.urn(queue, "a")).States[0].ID)

	provider := w.record(w.urn(queue, "a")).States[0].Provider
	require.NoError(t, os.Remove(filepath.Join(w.recordsDir(), w.key(provider[:strings.LastIndex(provider, "::")]))))
	w.plunge("preview").refused("MissingReferenceError").says("plunge state delete '<urn>'")
}

// P4: a result that cannot be stored fails the run, stops later steps, and is reported with its ID.
func TestARunWhoseStateWasNotStoredFails(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.program(obj{"first": res(queue), "second": res(queue, obj{"value": "${first.arn}"})})
	w.faults(simcloud.Fault{Method: "Create", Name: "first", Effect: simcloud.HoldReply})
	calls := w.watch()
	run := w.start("up", "--yes", "--continue-on-error")
	w.awaitCall(calls, "Create first")
	require.Len(t, w.record(w.urn(queue, "first")).Pending, 1, "the operation is durable before the provider is called")

	require.NoError(t, os.Rename(w.store, w.store+".away"))
	w.faults()
	run.wait().fails().says("was not stored", w.urn(queue, "first"), "id: first-1")
	require.Equal(t, []string{"Create first"}, calls(mutations...))
	require.NoDirExists(t, w.store)
}

func TestAnUpdateActsOnTheBaseOfItsPreview(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue)})
	w.program(obj{"a": res(queue, obj{"value": "new"})})
	terminal := w.terminal("up")
	terminal.await("Do you want to perform this update?")

	other := w.in("other", "shop")
	other.write("Pulumi.dev.yaml", w.read("Pulumi.dev.yaml"))
	other.program(obj{"a": res(queue), "b": res(queue)})
	other.up("--stack", "dev")

	terminal.send("yes\r")
	terminal.succeeds()
	require.Equal(t, []string{"a-1", "b-1"}, w.ids())
	require.Len(t, w.export().Resources, 4)
}

func TestTargetsAndTheDefaultRefresh(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue)})
	w.program(obj{"a": res(queue), "b": res(queue)})
	w.ok("up", "-yt", w.urn(queue, "b"))
	calls := w.watch()
	w.in("nowhere", "").ok("preview", "-jC", w.dir, "--target", w.urn(queue, "b"))
	require.Equal(t, []string{"Read b"}, calls("Read"))

	// The old objects are not to be looked for in the new region.
	w.ok("config", "set", "aws:region", "west")
	w.up("--run-program")
	require.Equal(t, []string{"a-2", "b-2"}, w.ids())
}
