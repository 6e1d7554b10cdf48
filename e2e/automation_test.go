package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
)

func inlineWorld(t *testing.T) *world {
	w := bareWorld(t).in("nowhere", "shop")
	w.install("aws", "1.0.0")
	w.install("aws", "2.0.0")
	return w
}

func TestAnInlineProgramInGo(t *testing.T) {
	t.Parallel()
	w := inlineWorld(t)
	require.Equal(t, "update succeeded map[create:3] jobs-1 hunter2\n", w.ok("run", "--", "inline", "up").stdout)
	versions := map[string]string{}
	for _, call := range w.log() {
		if call.Method == "Create" {
			versions[call.URN] = filepath.Base(call.Plugin)
		}
	}
	require.Equal(t, map[string]string{w.urn(queue, "jobs"): "resource-aws-v1.0.0", w.urn(queue, "newer"): "resource-aws-v2.0.0"}, versions)

	before := w.stored()
	w.ok("run", "--", "inline", "up").says("map[same:3]")
	require.Equal(t, before, w.stored())

	tags := w.objects()["jobs-1"].Tags
	w.setTags("jobs-1", nil)
	refused := w.plunge("run", "--", "inline", "destroy").exits(1).says("DeleteRefusedError", "code: 42", "plunge state delete")
	require.NotContains(t, refused.all(), "--cwd", "the program's folder is a temporary one")
	w.setTags("jobs-1", tags)
	w.ok("run", "--", "inline", "destroy").says("destroy succeeded")
	require.Empty(t, w.ids())
}

func nodeWorld(t *testing.T) (_ *world, node string) {
	node = rig.Program(t, "node")
	return inlineWorld(t).with("NODE_PATH=" + rig.Part(t, "node") + "/node_modules"), node
}

func TestAnInlineProgramInNode(t *testing.T) {
	t.Parallel()
	w, node := nodeWorld(t)
	script, err := filepath.Abs("programs/inline.js")
	require.NoError(t, err)
	require.Equal(t, w.env["PLUNGE_BACKEND_URL"]+"\nupdate succeeded jobs-1 hunter3\n", w.ok("run", "--", node, script, "up").stdout)
	require.Equal(t, w.ownMarkers("shop/dev", queue+"::jobs"), w.objects()["jobs-1"].Tags)
	before := w.stored()
	w.ok("run", "--", node, script, "up")
	require.Equal(t, before, w.stored())
	w.ok("run", "--", node, script, "destroy").says("destroy succeeded")
	require.Empty(t, w.ids())
}

// pulumi/pulumi 7278.
func TestAnInlineProgramKeepsItsKMSDataKey(t *testing.T) {
	t.Parallel()
	w := inlineWorld(t)
	aws := moto{t, rig.Moto(t)}
	key := aws.call("kms", "TrentService.CreateKey", obj{})["KeyMetadata"].(obj)["KeyId"].(string)
	provider := "awskms://" + key + "?region=us-east-1&endpoint=" + aws.url

	w = w.with("PULUMI_CONFIG_PASSPHRASE")
	w.ok("run", "--", "inline", "up", provider).says("create:3", "hunter2")
	before := w.stored()
	require.Contains(t, before["stacks/shop/dev/secrets"], `"type": "cloud"`)
	w.ok("run", "--", "inline", "up", provider).says("same:3", "hunter2")
	w.ok("run", "--", "inline", "up").says("same:3", "hunter2")
	require.Equal(t, before, w.stored())
	w.ok("run", "--", "inline", "destroy", provider)
}
