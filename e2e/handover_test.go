package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

// stockStack is a world whose stack stock Pulumi has deployed.
func stockStack(t *testing.T, settings ...string) *world {
	w := bareWorld(t).with(settings...)
	w.install("aws", "1.0.0")
	w.program(obj{"a": res(queue, obj{"password": obj{"fn::secret": "hunter2"}}), "b": res(queue, obj{"value": "${a.arn}"})},
		obj{"outputs": obj{"password": "${a.password}"}})
	w.stock("stack", "init", "dev").exits(0)
	w.stock("up", "--yes", "--skip-preview").exits(0)
	return w
}

func TestAdoptAndEject(t *testing.T) {
	t.Parallel()
	for extension, setting := range map[string]string{
		".json": "PULUMI_DIY_BACKEND_GZIP=false", ".json.gz": "PULUMI_DIY_BACKEND_GZIP=true", ".json.zst": "PULUMI_DIY_BACKEND_ZSTD=true",
	} {
		t.Run(extension, func(t *testing.T) {
			t.Parallel()
			w := stockStack(t, setting)
			state, before, calls := deploymentOf(w.stock("stack", "export")), files(t, w.store), len(w.log())
			keyless := w.with("PULUMI_CONFIG_PASSPHRASE")
			dry := parse[obj](t, keyless.ok("stack", "adopt", "--dry-run", "--json").stdout)
			require.Subset(t, dry, obj{"dryRun": true, "resources": 4.0, "secrets": 3.0, "from": ".pulumi/stacks/shop/dev" + extension})
			keyless.plunge("stack", "adopt").exits(1).says("--yes")
			require.Equal(t, before, files(t, w.store))

			keyless.ok("stack", "adopt", "--yes").says("resources: 4", "plunge up")
			require.Equal(t, before[".pulumi/stacks/shop/dev"+extension], files(t, w.store)[dry["backup"].(string)])
			require.Equal(t, state, w.export(), "the IDs, the order and the ciphertext are kept")
			keyless.ok("stack", "adopt", "--yes").says("adopted already")
			w.stock("up", "--yes").fails().says("locked")
			require.Len(t, w.log(), calls, "no cloud is called")

			if extension == ".json" {
				w.plunge("destroy", "--yes").refused("DeleteRefusedError")
				w.up().says("2 updated")
				state = w.export()
			}
			keyless.ok("stack", "eject", "--yes")
			require.Empty(t, w.storedBesideLog())
			require.Equal(t, state, deploymentOf(w.stock("stack", "export")))
			w.plunge("up", "--yes").refused("AdoptionRequiredError").says("plunge stack adopt")
			w.stock("up", "--yes", "--skip-preview").exits(0)
			require.Equal(t, []string{"a-1", "b-1"}, w.ids())
		})
	}
}

func TestAdoptAsks(t *testing.T) {
	t.Parallel()
	w := stockStack(t)
	// With the DIY backend named as stock has it, and no flag at all.
	w = w.with("PLUNGE_BACKEND_URL", "PULUMI_BACKEND_URL=file://"+w.store)
	lock := filepath.Join(w.mkdir("store/.pulumi/locks/organization/shop/dev"), "held.json")
	require.NoError(t, os.WriteFile(lock, []byte("{}"), 0o600))
	w.plunge("stack", "adopt", "--yes").refused("StockCheckpointError").says("held.json", " cancel --stack")
	require.NoError(t, os.Remove(lock))
	w.plunge("stack", "adopt", "none", "--yes").exits(1).says("--file")

	for _, answer := range []string{"n\r", "\x03", "y\r"} {
		require.Empty(t, w.stored())
		term := w.terminal("stack", "adopt")
		term.await("Go ahead?")
		term.send(answer)
		term.wait()
	}
	require.NotNil(t, w.record(w.urn(queue, "a")))
}

func TestAdoptAnExport(t *testing.T) {
	t.Parallel()
	w := stockStack(t)
	export := w.stock("stack", "export").exits(0).stdout
	redirected, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(export, "\n", "\r\n"))
	require.NoError(t, err)
	fromCloud := func(export string) string {
		return strings.Replace(strings.Replace(export, `"passphrase"`, `"service"`, 1), `"salt"`, `"url"`, 1)
	}
	store := func(name string) *world {
		other := w.with("PLUNGE_BACKEND_URL=plunge+file://" + w.mkdir(name))
		other.store = w.mkdir(name)
		return other
	}
	for name, content := range map[string]string{
		"plain": export, "bom": "\ufeff" + export, "powershell": redirected,
		"clear": fromCloud(w.stock("stack", "export", "--show-secrets").exits(0).stdout),
	} {
		to := store(name)
		to.ok("stack", "adopt", "--yes", "--file", w.write(name+".json", content))
		require.Equal(t, "hunter2\n", to.ok("stack", "output", "password", "--show-secrets").stdout, name)
		for path, body := range files(t, to.store) {
			require.NotContains(t, body, "hunter2", path)
		}
	}
	store("clear").up().says("2 updated")

	to := store("refused")
	to.plunge("stack", "adopt", "--yes", "--file", w.write("cloud.json", fromCloud(export))).refused("HandoverRefusedError").says("--show-secrets")
	to.plunge("stack", "adopt", "--yes", "--file", "Pulumi.yaml").exits(1).says("is not the output of")
	require.Empty(t, files(t, to.store))
}

func TestStateCommandsLeaveObjectsThatCanBeDeleted(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{
		"parent": res(queue), "child": res(queue, nil, obj{"parent": "${parent}"}), "user": res(queue, obj{"value": "${parent.arn}"}),
		"moved": res(queue), "dropped": res(queue), "edited": res(queue),
	})
	w.ok("state", "rename", "--yes", w.urn(queue, "parent"), "renamed")
	w.ok("state", "protect", "--yes", w.urn(queue, "user"))
	w.ok("state", "unprotect", "--yes", "--all")
	w.ok("state", "taint", "--yes", w.urn(queue, "user"))
	require.True(t, w.record(w.urn(queue, "user")).States[0].Taint)
	w.ok("state", "delete", "--yes", w.urn(queue, "dropped"))
	w.plunge("state", "delete", "--yes", w.urn(queue, "renamed")).fails()

	editor := w.write("editor", "#!/bin/sh\nsed -i.old 's/::edited\"/::by-editor\"/' \"$1\"\n")
	term := w.with("PULUMI_EXPERIMENTAL=true", "EDITOR="+editor).terminal("state", "edit")
	term.await("Do you want to perform this edit?")
	term.send("accept\r")
	term.succeeds()
	require.NotNil(t, w.record(w.urn(queue, "by-editor")))

	w.ok("stack", "init", "other", "--no-select")
	w.ok("state", "move", "--yes", "--source", "dev", "--dest", "other", w.urn(queue, "moved"))
	w.ok("stack", "tag", "set", "team", "a")
	w.plunge("stack", "rename", "other").fails().says("already exists")
	w.ok("stack", "rename", "prod")
	require.Equal(t, "a\n", w.ok("stack", "tag", "get", "team").stdout)
	require.NotContains(t, w.stock("stack", "ls").exits(0).says("prod").stdout, "dev")

	w.ok("destroy", "--yes", "--stack", "other")
	w.ok("destroy", "--yes")
	require.Equal(t, []string{"dropped-1"}, w.ids())
}

// pulumi/pulumi 16638 and 22427.
func TestADanglingParent(t *testing.T) {
	t.Parallel()
	child := res(queue, nil, obj{"parent": "${parent}"})
	w := deployed(t, obj{"parent": res(queue), "one": child, "two": child})
	require.NoError(t, os.Remove(filepath.Join(w.recordsDir(), w.key(w.urn(queue, "parent")))))
	require.Len(t, w.export().Resources, 4)
	w.ok("state", "delete", "--yes", w.urn(queue+"$"+queue, "one"))
	left := w.export().Resources
	require.Len(t, left, 3)
	require.EqualValues(t, w.urn(queue, "parent"), left[2].Parent, "only a repair drops the reference")
	w.ok("state", "repair", "--yes")
	w.ok("destroy", "--yes")
	require.Equal(t, []string{"one-1", "parent-1"}, w.ids())
}

// pulumi/pulumi 17759.
func TestANewStackOfAnOldNameTakesANewPassphrase(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue, obj{"password": obj{"fn::secret": "hunter2"}})})
	w.ok("destroy", "--yes", "--remove")
	w = w.with("PULUMI_CONFIG_PASSPHRASE=another")
	w.ok("stack", "init", "dev")
	w.up()
}

func TestAProviderUpgrade(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue, nil, obj{"version": "1.0.0"})})
	w.install("aws", "2.0.0")
	w.program(obj{"a": res(queue, nil, obj{"version": "2.0.0"})})
	w.ok("up", "--yes")
	var providers []apitype.ResourceV3
	for _, state := range w.export().Resources {
		if state.Type == "pulumi:providers:aws" {
			providers = append(providers, state)
		}
	}
	require.Len(t, providers, 1)
	require.Equal(t, "default_2_0_0", providers[0].URN.Name())
	w.checkWrapped("a-1")
}
