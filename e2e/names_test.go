package e2e

import (
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/autoname"
	"github.com/plunge-iac/plunge/e2e/simcloud"
	"github.com/plunge-iac/plunge/records"
)

const (
	vpc = "aws:ec2/vpc:Vpc"
	// A secret's name stays reserved after its delete, so it keeps a random one.
	storedSecret = "aws:secretsmanager/secret:Secret"
	bucketV2     = "aws:s3/bucketV2:BucketV2"
	targetGroup  = "aws:lb/targetGroup:TargetGroup"
)

// naming is a world whose provider names the objects that a program does not.
func naming(t *testing.T) *world {
	return newWorld(t).with(simcloud.AutonameVariable + "=1")
}

func (w *world) stable(token, name string) string {
	return name + "-" + autoname.Hash(resource.URN(w.urn(token, name)))
}

func (w *world) autoname(token, name string) records.Autoname {
	return *w.record(w.urn(token, name)).Ownership.Autoname
}

// sequence lists the changes since a call of watch, in order.
func (w *world) sequence(from int) (calls []string) {
	for _, call := range w.log()[from:] {
		if call.Method == "Create" || call.Method == "Delete" {
			calls = append(calls, call.Method+" "+resource.URN(call.URN).Name())
		}
	}
	return calls
}

func TestStableNames(t *testing.T) {
	t.Parallel()
	w := bareWorld(t).with(simcloud.AutonameVariable+"=1", simcloud.PlainVariable+"=1")
	w.project, w.stack = "corpus-aws-ts", "floci"
	w.install("aws", "1.0.0")
	long := strings.Repeat("n", 100)
	w.secrets.ExpectInTheClear("hunter2")
	w.program(obj{
		"events": res(queue), "odd": named("a (b)#"+long, res(role)), "own": res(queue, obj{"name": "mine"}),
		"hidden": res(queue, obj{"name": obj{"fn::secret": "hunter2"}}), "group": res(targetGroup), "network": res(vpc), "key": res(storedSecret),
	})
	w.ok("stack", "init", w.stack)
	w.ok("up", "--yes")
	require.Contains(t, w.ids(), "events-76012a7")
	require.Equal(t, records.Autoname{By: records.NamedByPlunge, Name: "events-76012a7", PreventsDuplicate: true}, w.autoname(queue, "events"))
	require.Equal(t, records.Autoname{By: records.NamedByProgram, Name: "mine", PreventsDuplicate: true}, w.autoname(queue, "own"))
	require.Equal(t, records.Autoname{By: records.NamedByProgram, PreventsDuplicate: true}, w.autoname(queue, "hidden"))
	require.Equal(t, "a-b-"+long[:52]+"-"+autoname.Hash(resource.URN(w.urn(role, "a (b)#"+long))), w.autoname(role, "a (b)#"+long).Name)
	require.Equal(t, records.Autoname{By: records.NamedByPlunge, Name: w.stable(targetGroup, "group"), PreventsDuplicate: true}, w.autoname(targetGroup, "group"))
	require.Equal(t, "the type's names stay reserved after a delete", w.autoname(storedSecret, "key").Uncovered)
	require.Equal(t, records.Autoname{By: records.NamedByNone, Uncovered: "the provider names no input of the type"}, w.autoname(vpc, "network"))

	before := w.stored()
	w.ok("up", "--yes", "--expect-no-changes")
	require.Equal(t, before, w.stored())
}

func TestReplacingAStableName(t *testing.T) {
	t.Parallel()
	w := naming(t)
	program := func(zone string) {
		w.program(obj{"events": res(topic, obj{"zone": zone}), "reader": res(queue, obj{"zone": "${events.arn}"})})
	}
	program("a")
	w.up()
	events, reader := w.stable(topic, "events"), w.stable(queue, "reader")

	program("b")
	from := len(w.log())
	w.with("PLUNGE_REPLACE=sideways").plunge("up", "--yes").exits(1).says("PLUNGE_REPLACE", "create-first or delete-first")
	output := w.with("PLUNGE_REPLACE=delete-first").ok("up", "--yes").stderr
	require.Equal(t, []string{"Delete reader", "Delete events", "Create events", "Create reader"}, w.sequence(from))
	require.Equal(t, 1, strings.Count(output, "is deleted before its replacement"), output)
	require.Equal(t, 1, strings.Count(output, "::reader is deleted and created again"), output)
	require.Equal(t, []string{events, reader}, w.ids())

	// A forced replacement calls no Diff, so it creates first, under another name.
	w.program(obj{"events": res(topic, obj{"zone": "b"})})
	w.up()
	from = len(w.log())
	w.ok("up", "--yes", "--replace", w.urn(topic, "events"))
	successor := "events-" + autoname.SuccessorHash(resource.URN(w.urn(topic, "events")), events)
	require.Equal(t, []string{"Create events", "Delete events"}, w.sequence(from))
	require.Equal(t, []string{successor}, w.ids())
	require.Equal(t, records.Autoname{By: records.NamedByPlunge, Name: successor, PreventsDuplicate: true}, w.autoname(topic, "events"))

	w.program(obj{"events": res(topic, obj{"zone": "b", "value": "new"}, obj{"replaceOnChanges": []string{"value"}})})
	from = len(w.log())
	w.ok("preview", "--save-plan", "plan.json")
	w.up("--plan", "plan.json").says("is deleted before its replacement")
	require.Equal(t, []string{"Delete events", "Create events"}, w.sequence(from))
	require.Equal(t, []string{successor}, w.ids())

	w.program(obj{"events": res(topic, obj{"zone": "c"})})
	from = len(w.log())
	w.with("PLUNGE_REPLACE=create-first").up()
	require.Equal(t, []string{"Create events", "Delete events"}, w.sequence(from))
	successor = w.successor(topic, "events", successor)
	require.Equal(t, []string{successor}, w.ids())

	// An object that is gone is made again under the name that it had.
	require.NoError(t, w.cloud.Remove(w.objects()[successor]))
	w.up()
	require.Equal(t, []string{successor}, w.ids())
}

// `deleteBeforeReplace: false` overrules the Diff. Only some languages can send it, and Java always does.
func TestAReplacementThatHasToCreateFirstGetsASuccessorName(t *testing.T) {
	t.Parallel()
	w, node := nodeWorld(t)
	w = w.with(simcloud.AutonameVariable + "=1")
	script := w.write("topic.js", `const pulumi = require("@pulumi/pulumi");
pulumi.automation.LocalWorkspace.createOrSelectStack({projectName: "shop", stackName: "dev", program: async () => {
  new pulumi.CustomResource("`+topic+`", "events", {zone: process.argv[2]}, {deleteBeforeReplace: false});
}}).then(stack => stack.up());`)
	w.ok("run", "--", node, script, "a")
	from := len(w.log())
	w.ok("run", "--", node, script, "b")
	require.Equal(t, []string{"Create events", "Delete events"}, w.sequence(from))
	successor := autoname.SuccessorName(resource.URN(w.urn(topic, "events")), w.stable(topic, "events"))
	require.Equal(t, []string{successor}, w.ids())
	require.Equal(t, successor, w.record(w.urn(topic, "events")).States[0].Inputs["name"])
	require.Equal(t, records.Autoname{By: records.NamedByPlunge, Name: successor, PreventsDuplicate: true}, w.autoname(topic, "events"))
}

func TestARetainedObjectKeepsItsNameAndIsNeverBoundAgain(t *testing.T) {
	t.Parallel()
	w := naming(t)
	for _, zone := range []string{"a", "b", "c"} {
		w.program(obj{"events": res(topic, obj{"zone": zone}, obj{"retainOnDelete": true})})
		require.NotContains(t, w.up().all(), "no record")
	}
	retained := w.objects()
	require.Len(t, retained, 3)
	require.Equal(t, "a", retained[w.stable(topic, "events")].Zone)

	// Not even the removal of the stack makes them look lost.
	w.ok("destroy", "--yes", "--remove")
	w.ok("stack", "init", w.stack)
	w.program(obj{"events": res(topic, obj{"zone": "d"})})
	require.NotContains(t, w.ok("up", "--yes").all(), "no record")
	require.Len(t, w.ids(), 4)
	w.ok("destroy", "--yes")
	require.Equal(t, retained, w.objects())
}

// pulumi/pulumi-aws 4220.
func TestATargetGroupInUseIsReplacedCreateFirst(t *testing.T) {
	t.Parallel()
	w := naming(t)
	for _, port := range []string{"80", "443"} {
		w.program(obj{"web": res(targetGroup, obj{"zone": port}), "listener": res(vpc, obj{"value": "${web.arn}"})})
		w.ok("up", "--yes")
	}
	require.Equal(t, []string{"listener-1", "web-2"}, w.ids())
}

func TestABucketsNameIsStableWithinItsStoreAndIsNeverGivenUp(t *testing.T) {
	t.Parallel()
	w := naming(t)
	w.program(obj{"assets": res(bucketV2)})
	w.up()
	first := w.ids()
	require.Regexp(t, "^assets-[0-9a-f]{7}$", first[0])
	require.NotEqual(t, w.stable(bucketV2, "assets"), first[0], "the store's ID is in the hash")

	w.ok("destroy", "--yes")
	w.loseStore()
	w.up()
	require.Equal(t, first, w.ids(), "a store that is made again in the same place has the same ID")

	w.program(obj{"assets": res(bucketV2, obj{"zone": "b"})})
	from := len(w.log())
	w.up()
	require.Equal(t, []string{"Create assets", "Delete assets"}, w.sequence(from))
	require.NotEqual(t, first, w.ids())
}

func TestAdoptingAStackKeepsItsNames(t *testing.T) {
	t.Parallel()
	w := bareWorld(t).with(simcloud.AutonameVariable + "=1")
	w.install("aws", "1.0.0")
	w.program(obj{"events": res(queue)})
	w.stock("stack", "init", "dev").exits(0)
	w.stock("up", "--yes", "--skip-preview").exits(0)
	random := w.ids()
	w.ok("stack", "adopt", "--yes", "--stack", "dev")
	w.ok("up", "--yes", "--stack", "dev").says("1 updated")
	require.Equal(t, random, w.ids())
	require.Equal(t, records.Autoname{By: records.NamedByProvider, Name: random[0], Uncovered: "the object keeps the name that it had"}, w.autoname(queue, "events"))

	// The replacement has another name, so nothing needs deleting first.
	w.program(obj{"events": res(queue, obj{"zone": "b"})})
	from := len(w.log())
	w.up("--stack", "dev")
	require.Equal(t, []string{"Create events", "Delete events"}, w.sequence(from))
	require.Equal(t, []string{w.stable(queue, "events")}, w.ids())
}

func TestNamingPatterns(t *testing.T) {
	t.Parallel()
	w := naming(t)
	w.ok("config", "set", "--path", "pulumi:autonaming.pattern", "${stack}-${name}")
	w.program(obj{"fixed": res(queue)})
	w.up()
	require.Equal(t, records.Autoname{By: records.NamedByPattern, Name: "dev-fixed", PreventsDuplicate: true}, w.autoname(queue, "fixed"))

	// An object that exists, and a type that is not covered, are no reason to refuse.
	w.ok("config", "set", "--path", "pulumi:autonaming.pattern", "${name}-${hex(4)}")
	w.program(obj{"fixed": res(queue), "key": res(storedSecret)})
	w.up()
	w.program(obj{"fixed": res(queue), "key": res(storedSecret), "random": res(queue)})
	w.plunge("up", "--yes").refused("RandomAutonamePatternError").says("${hex(4)}", "PLUNGE_ALLOW_RANDOM_AUTONAMES")
	require.Len(t, w.ids(), 2)
	w.with("PLUNGE_ALLOW_RANDOM_AUTONAMES=true").up()
	require.Equal(t, "its pattern has a random part", w.autoname(queue, "random").Uncovered)

	// The project's file may have the pattern, too.
	w.ok("config", "rm", "pulumi:autonaming")
	w.program(obj{"other": res(queue)}, obj{"config": obj{"pulumi:autonaming": obj{"value": obj{"providers": obj{"aws": obj{"pattern": "${name}-${uuid}"}}}}}})
	w.plunge("preview").refused("RandomAutonamePatternError")
}
