package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/report"
)

func TestAPreviewNamesTheStacksThatItWouldBreak(t *testing.T) {
	t.Parallel()
	base := newWorld(t)
	outputs := obj{"arn": "${a.arn}", "key": secret("hunter2"), "spare": "one"}
	base.program(obj{"a": res(queue, obj{"zone": "x"})}, obj{"outputs": outputs})
	base.up()
	app := base.in("app", "app")
	app.program(obj{
		"shop": reference("shop/dev"), "sender": res(policy, obj{"value": `send to ${shop.outputs["arn"]}`}),
		"client": res(policy, obj{"value": `${shop.outputs["key"]}`}),
	})
	app.ok("stack", "init", "dev")
	app.up()
	sender, client := app.urn(policy, "sender"), app.urn(policy, "client")
	indexed := base.stored()
	app.up("--skip-preview")
	require.Equal(t, indexed, base.stored(), "a reader's run that changes nothing writes nothing")
	base.ok("status").says("Read by 1 stack", "app/dev: arn, key, in 2 resources")

	// An update in place and an output that nobody uses break nothing.
	outputs["spare"] = "two"
	base.program(obj{"a": res(queue, obj{"zone": "x", "value": "new"})}, obj{"outputs": outputs})
	require.NotContains(t, base.up("--no-break").all(), "app/dev")

	require.NotContains(t, base.ok("refresh", "--yes", "--no-break").all(), "app/dev")
	base.put("aws_sqs_queue", "by-hand", nil)
	require.NotContains(t, base.ok("import", "--preview-only", "--no-break", queue, "other", "by-hand").all(), "app/dev")

	// A preview cannot see that a secret changes, so the update keeps the old outputs.
	outputs["key"] = secret("hunter3")
	base.program(obj{"a": res(queue, obj{"zone": "x", "value": "new"})}, obj{"outputs": outputs})
	base.plunge("up", "--yes", "--no-break").refused("GuardRefusedError").says(client)
	require.Contains(t, base.ok("stack", "output", "key", "--show-secrets").stdout, "hunter2")

	base.program(obj{"a": res(queue, obj{"zone": "y"})}, obj{"outputs": obj{"arn": "${a.arn}"}})
	base.ok("preview", "--report", "report.md").says(
		"this run replaces "+base.urn(queue, "a")+", which stack app/dev uses in "+sender,
		`this run may change the output "arn", which stack app/dev uses in `+sender,
		`this run removes the output "key", which stack app/dev uses in `+client)
	require.Contains(t, base.read("report.md"), "uses `arn`: change (not certain)\n")
	require.Contains(t, base.read("report.md"), "uses `key`: remove\n")
	before := base.stored()
	base.guarded("up --yes --no-break", "sender", "sender", "client")
	require.Equal(t, before, base.stored())
	base.with("PLUNGE_NO_BREAK=true").guarded("up --yes --skip-preview", "sender")
	base.guarded("destroy --yes --no-break", "sender", "sender", "client")

	// A store of the last release has no index.
	require.NoError(t, os.RemoveAll(filepath.Join(base.recordsDir(), "readers")))
	base.ok("reindex").says("made 1 change")
	base.program(obj{"a": res(queue, obj{"zone": "x", "value": "new"})})
	base.outside().checkAdvice(refusal.GuardRefused, base.upByFlags("--no-break"), func(a *advice) {
		a.run("of readers again with:")
		a.pass("command again with:")
	}).says(`removes the output "arn"`)

	app.ok("destroy", "--yes", "--skip-preview")
	require.NotContains(t, base.ok("status").stdout, "Read by")
}

func TestLookingAcrossABucketsStacks(t *testing.T) {
	t.Parallel()
	base := newWorld(t)
	base.program(obj{"a": res(queue)}, obj{"outputs": obj{"arn": "${a.arn}"}})
	base.up()
	app := base.in("app", "app")
	app.program(obj{"shop": reference("shop/dev"), "b": res(queue, obj{"value": `${shop.outputs["arn"]}`})})
	for _, name := range []string{"dev", "my_prod"} {
		app.stock("stack", "init", name).exits(0)
		app.stock("up", "--yes", "--skip-preview").exits(0)
	}

	for query, stacks := range map[string][]string{
		"a-1": {"shop/dev"}, "arn:sim:aws_sqs_queue:us-east-1:a-1": {"shop/dev"}, "b": {"app/dev", "app/my_prod"}, queue: {"app/dev", "app/my_prod", "shop/dev"},
	} {
		var found []string
		for _, match := range parse[report.Found](t, base.ok("find", query, "--json").stdout).Matches {
			found = append(found, match.Stack)
		}
		require.Equal(t, stacks, found, query)
	}
	base.onScreen(100, "find", "a-1").says("reading stacks: 3 of 3", "Stack shop/dev", base.urn(queue, "a"))
	base.plunge("find", "nothing").exits(2)
	base.plunge("find").exits(1).says("give one ID")

	base.ok("graph").says("app/dev\n  uses shop/dev: arn, in 1 resource")
	require.Equal(t, []string{"arn"}, parse[report.Graph](t, base.ok("graph", "--json").stdout).Stacks[1].Uses[0].Outputs)
	require.Equal(t, "flowchart LR\n  s1[\"app/dev\"]\n  s2[\"app/my#95;prod\"]\n  s3[\"shop/dev\"]\n  s1 --> s3\n  s2 --> s3\n", base.ok("graph", "--mermaid").stdout)
	base.ok("audit", "--all").says("Clean. 1 stack: 1 clean", "Skipped 2 stacks that stock Pulumi keeps")

	broken := filepath.Join(base.store, ".pulumi/stacks/app/broken.json")
	require.NoError(t, os.WriteFile(broken, []byte("{"), 0o600))
	before := files(t, base.store)
	base.plunge("find", "a-1").exits(1).says("Stack shop/dev", "Stack app/broken could not be read")
	base.plunge("audit", "--all", "--markdown").exits(1).says("Incomplete.", "`app/broken` could not be audited")
	base.plunge("stack", "adopt", "--all", "--dry-run").exits(1).says("To adopt 2 stacks")
	base.plunge("stack", "adopt", "--all").exits(1).says("pass --yes")
	base.plunge("stack", "adopt", "--all", "dev").exits(1).says("cannot go with")
	require.Equal(t, before, files(t, base.store))
	base.onScreen(200, "stack", "adopt", "--all", "--yes").exits(1).says("adopting stacks: 3 of 3", "Adopted 2 stacks", "Stack app/broken could not be adopted", "Left to claim: 2 objects")
	require.NoError(t, os.Remove(broken))
	base.ok("status").says("Read by 2 stacks")

	base.onScreen(200, "audit", "--all").exits(2).says("auditing stacks: 3 of 3", "Audit of stack app/my_prod", "Findings. 3 stacks: 1 clean, 2 with findings")
	for _, adoption := range parse[report.StoreAdoption](t, base.ok("stack", "adopt", "--all", "--json").stdout).Stacks[:2] {
		base.shell(adoption.Claim + " --yes").exits(0)
	}
	audit := parse[report.StoreAudit](t, base.through(base.plunged()).ok("audit", "--all", "--json").stdout)
	require.Equal(t, 3, audit.Counts[report.InSync])
}
