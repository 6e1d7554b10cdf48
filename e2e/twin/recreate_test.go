package twin

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// These scenarios are about objects that were deleted by hand, which the default refresh may create again.

func TestCreatingAnObjectAgainReplacesNoOther(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated, withKeyService)
	tw.program(obj{
		"key": res(vpc), "database": res(queue, obj{"zone": "${key.id}"}),
		"image": res(vpc), "template": res(queue, obj{"value": "${image.id}"}), "server": res(queue, obj{"zone": "${template.arn}"}),
		"source": res(vpc), "watcher": res(queue, obj{"value": "${source.id}"}, obj{"replaceOnChanges": []string{"value"}}),
		"network": res(vpc), "subnet": res(vpc, obj{"zone": "${network.id}"}), "cluster": res(queue, obj{"zone": "${subnet.id}"}),
		// Nothing that exists is replaced for these.
		"bucket": res(vpc, nil, obj{"deleteBeforeReplace": true}), "policy": res(vpc, obj{"zone": "${bucket.id}"}), "reader": res(queue, obj{"value": "${policy.arn}"}),
	})
	tw.up(noNextPreview)
	for _, name := range []string{"key", "image", "source", "network", "subnet", "bucket", "policy"} {
		tw.remove(name)
	}
	output := tw.up(repairs("bucket"), repairs("policy")).plunge.stderr
	for gone, dependent := range map[string]string{"key": "database", "image": "server", "source": "watcher", "network": "cluster", "subnet": "cluster"} {
		require.Contains(t, output, urn(vpc, gone)+" is gone, and is not created again, since "+urn(queue, dependent)+" depends on it")
	}
	require.NotContains(t, output, "was not found")
}

func TestAnObjectWithDeleteHooksIsNotCreatedAgain(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated, withKeyService, withNode)
	tw.javaScript(`
const empty = new pulumi.ResourceHook("empty", () => { throw new Error("the hook has run"); });
new pulumi.CustomResource("aws:sqs/queue:Queue", "jobs", {}, { hooks: { beforeDelete: [empty] } });`)
	tw.up(noNextPreview)
	tw.remove("jobs")
	require.Contains(t, tw.up(noNextPreview).plunge.stderr, "since it has delete hooks")
}

func TestADeleteFirstReplacementAfterAnObjectThatIsGone(t *testing.T) {
	t.Parallel()
	const group = "aws:lb/targetGroup:TargetGroup"
	tw := newTwin(t, simulated, withKeyService)
	tw.program(obj{
		"gone":  res(topic),
		"group": res(group, nil, obj{"deleteBeforeReplace": true, "dependsOn": []string{"${gone}"}}),
		"user":  res(queue, obj{"value": "${group.arn}", "zone": "${group.id}"}),
	})
	tw.up(noNextPreview)
	tw.remove("gone")
	tw.up("--replace", urn(group, "group"), noNextPreview, repairs("gone"))
}

func TestASavedPlanReplacesAnObjectThatIsGone(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated, withKeyService, func(s *side) { s.env["PULUMI_EXPERIMENTAL"] = "true" })
	inZone := func(zone string) {
		tw.program(obj{"first": res(topic), "jobs": res(queue, obj{"zone": zone}, obj{"dependsOn": []string{"${first}"}})})
	}
	inZone("a")
	tw.up(noNextPreview)
	tw.remove("jobs")
	inZone("b")
	tw.prepare("preview", "--save-plan", "plan.json")
	tw.up("--plan", "plan.json", noNextPreview)
}

func TestARunThatFailsAsItCreatesAnObjectAgain(t *testing.T) {
	t.Parallel()
	// With no markers, nothing but the records keeps the new object from a delete that was meant for the old one.
	tw := newTwin(t, simulated, withKeyService, func(s *side) { s.env["PLUNGE_MARKERS"] = "false" })
	up := func(args ...string) result {
		return tw.onPlunge(append([]string{"up", "--yes"}, args...)...)
	}
	program := obj{"first": res(queue, obj{"name": "first"}, obj{"deleteBeforeReplace": true}), "data": res(queue, obj{"name": "data"})}
	tw.program(program)
	tw.up(noNextPreview)

	tw.remove("first")
	tw.faults(simcloud.Fault{Method: "Create", Name: "first", Effect: simcloud.Fail})
	require.Contains(t, up().stderr, "up --refresh=false")
	advised := up("--refresh=false", "--expect-no-changes")
	require.Zero(t, advised.code, advised.all())

	tw.remove("data")
	program["later"] = res(topic, obj{"value": "${data.arn}"})
	tw.program(program)
	tw.faults(simcloud.Fault{Method: "Create", Name: "later", Effect: simcloud.Fail})
	require.NotZero(t, up().code)
	tw.faults()
	tw.up(repairs("first"), repairs("data"), noNextPreview)
}

func TestAWrongRegionIsNoticedWhenOnlyChangedObjectsAreRead(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated, withKeyService, func(s *side) { s.env["PLUNGE_REFRESH"] = "changed" })
	withValue := func(value string) {
		each := res(queue, obj{"value": value})
		tw.program(obj{"a": each, "b": each, "c": each})
	}
	withValue("1")
	tw.up(noNextPreview)
	withValue("2")
	tw.plunge.env["SIMCLOUD_REGION"] = "eu-west-1"
	tw.up(refused("EmptyRefreshError"))
}
