package twin

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
)

// withNode is a setup that gives a side an installation of Pulumi which runs JavaScript.
func withNode(s *side) {
	node := rig.InstallNodeWith(s.t, s.installation)
	s.usePulumiIn(node.Bin)
	s.env["NODE_PATH"] = node.Modules
}

// javaScript writes a Node program on both sides. It can use the name pulumi.
func (tw *twin) javaScript(program string) {
	tw.write("Pulumi.yaml", "name: shop\nruntime: nodejs\n")
	tw.write("package.json", "{}")
	tw.write("index.js", `const pulumi = require("@pulumi/pulumi");`+"\n"+program)
}

func TestDynamicResourcesThatShareAnID(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated, withNode)
	program := func(names string) string {
		return `
const provider = {
  create: async (inputs) => ({ id: "same", outs: inputs }),
  delete: async (id, { name }) => require("fs").appendFileSync("deleted", name + "\n"),
};
for (const name of ` + names + `) new pulumi.dynamic.Resource(provider, name, { name });`
	}
	tw.javaScript(program(`["kept", "removed"]`))
	tw.up(noNextPreview)
	tw.javaScript(program(`["kept"]`))
	require.NotContains(t, tw.up().plunge.all(), "warning")
	tw.each(func(s *side) {
		deleted, err := os.ReadFile(filepath.Join(s.dir, "deleted"))
		require.NoError(t, err, s)
		require.Equal(t, "removed\n", string(deleted), s)
	})
}

func TestAPolicyPackStopsAnUpdate(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated, withNode)
	tw.write("policy/PulumiPolicy.yaml", "runtime: nodejs\n")
	tw.write("policy/package.json", `{"version": "1.0.0"}`)
	tw.write("policy/index.js", `
new (require("@pulumi/policy").PolicyPack)("rules", { policies: [{
  name: "no-drafts", description: "A value is final.", enforcementLevel: "mandatory",
  validateResource: ({ props }, report) => { if (props.value === "draft") report("this value is a draft"); },
}] });`)
	tw.program(obj{"jobs": res(queue, obj{"value": "draft"})})
	r := tw.up("--policy-pack", "policy", fails, noNextPreview)
	require.Contains(t, r.plunge.all(), "this value is a draft")
}
