package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
	"github.com/plunge-iac/plunge/internal/refusal"
)

// These tests follow the advice of the refusals that are about objects and their owners.

func TestTheAdviceForARefusedDelete(t *testing.T) {
	t.Parallel()
	ways := []struct {
		name   string
		follow func(*advice)
		// deletes is false for the way that leaves the object.
		deletes bool
	}{
		{"one", func(a *advice) { a.runAndAgree("to mark:") }, true},
		{"all", func(a *advice) { a.runAndAgree("mark them all with:") }, true},
		{"owned", func(a *advice) {
			require.Contains(t, a.after("without that check, with:"), topic, "the type that was listed already")
			a.set("without that check, with:")
		}, true},
		{"dropped", func(a *advice) { a.run("to drop:") }, false},
	}
	program := obj{}
	for _, way := range ways {
		program[oddName+way.name] = res(queue, obj{"name": way.name})
	}
	w := awkwardStack(t, program)
	for _, way := range ways {
		w.setTags(way.name, nil)
		delete(program, oddName+way.name)
		w.program(program)
		w.outside().with("PLUNGE_RECORD_OWNED="+topic).checkAdvice(refusal.DeleteRefused, w.upByFlags(), way.follow)
		require.Equal(t, way.deletes, !w.exists(way.name)(), way.name)
	}
}

func TestTheAdviceForAnotherOwnersObject(t *testing.T) {
	t.Parallel()
	program := obj{oddName: res(queue, obj{"name": "odd"})}
	w := awkwardStack(t, program)
	odd := w.urn(queue, oddName)
	giveAway := func() { w.setTags("odd", w.withMarkersOf(strings.Replace(odd, ":dev:", ":gone:", 1))) }

	giveAway()
	w.outside().checkAdvice(refusal.OverwriteRefused, w.upByFlags(), func(a *advice) { a.runAndAgree("to take:") })
	giveAway()
	w.outside().checkAdvice(refusal.ClaimRefused, w.byFlags("claim", "--all", "--yes"), func(a *advice) { a.runAndAgree("to take:") })
	require.Equal(t, w.withMarkersOf(odd), w.objects()["odd"].Tags)

	require.NoError(t, w.cloud.Put(simcloud.Object{Region: region, Kind: "aws_sns_topic", ID: "events", Name: "events", Tags: w.withMarkersOf("urn:pulumi:gone::shop::" + topic + "::events")}))
	program["events"] = res(topic, obj{"name": "events"}, obj{"import": "events", "protect": true})
	w.program(program)
	w.outside().checkAdvice(refusal.ImportRefused, w.upByFlags(), func(a *advice) { a.runAndAgree("to unmark:") })
	w.outside().checkAdvice(refusal.ReleaseRefused, w.byFlags("release", w.urn(topic, "events"), "--yes"), func(a *advice) { a.run("first:") })
	require.Empty(t, w.objects()["events"].Tags)
}

func TestTheAdviceForAnObjectThatIsInTheWay(t *testing.T) {
	t.Parallel()
	program := obj{"first": res(queue)}
	w := awkwardWorld(t)
	w.ok("stack", "init", w.stack)
	w.program(program)
	w.up()
	add := func(name string, resource obj) {
		program[name] = resource
		w.program(program)
	}

	add(oddName, res(vpc))
	w.put("aws_vpc", "vpc-1", w.withMarkersOf(w.urn(vpc, oddName)))
	w.put("aws_vpc", "vpc-2", w.withMarkersOf(w.urn(vpc, oddName)))
	w.outside().checkAdvice(refusal.Collision, w.upByFlags(), func(a *advice) { a.runAndAgree("to unmark:") }).says("plunge: bound ")

	add(oddName+" logs", res(simLogGroup, obj{"name": "my $logs"}))
	require.NoError(t, w.cloud.Put(simcloud.Object{Region: region, Kind: "aws_cloudwatch_log_group", ID: "my $logs", Name: "my $logs"}))
	w.outside().checkAdvice(refusal.NameInUse, w.upByFlags(), func(a *advice) { a.run("to import:") })

	add(oddName+" lost", res(vpc, obj{"zone": "b"}))
	w.put("aws_vpc", "lost", w.withMarkersOf(w.urn(vpc, oddName+" lost")))
	w.outside().checkAdvice(refusal.BindRefused, w.upByFlags(), func(a *advice) { a.run("to import:") })
	require.NotContains(t, w.ids(), "lost", "it is replaced, as the message says")
}

func TestTheAdviceToListATypeAsRecordOwnedKeepsTheOthers(t *testing.T) {
	t.Parallel()
	w := awkwardStack(t, nil)
	program := obj{}
	shell := w.outside().with("PLUNGE_RECORD_OWNED=" + topic)
	for _, c := range []struct {
		name, token string
		follow      func(*advice)
	}{
		{"variable", role, func(a *advice) { a.set("as shown, or with") }},
		{"configuration", queue, func(a *advice) { a.run("to leave unmarked:") }},
	} {
		program[c.name], program[c.name+"-listed"] = res(c.token, obj{"name": c.name}), res(topic, obj{"name": c.name + "-listed"}, obj{"dependsOn": []string{"${" + c.name + "}"}})
		w.program(program)
		w.faults(simcloud.Fault{Method: "Create", Name: c.name, Effect: simcloud.Fail, Message: "AccessDenied: User: ci is not authorized to perform: iam:TagRole"})
		shell.checkAdvice(refusal.MarkerRefused, w.upByFlags(), func(a *advice) {
			w.faults()
			c.follow(a)
		})
		require.Empty(t, w.objects()[c.name].Tags)
		require.Empty(t, w.objects()[c.name+"-listed"].Tags)
	}
}

func TestTheAdviceForAnotherStoreOrAnEmptyAccount(t *testing.T) {
	t.Parallel()
	program := obj{oddName: res(topic, obj{"name": "odd"}), "b": res(topic, obj{"name": "b"}), "c": res(topic, obj{"name": "c"})}
	first := awkwardStack(t, nil)
	first.program(program)
	first.up()
	w := first.withOtherStore("a new $store")
	// The advice has to keep to this file too: the stack's usual one has a value that must not be deployed.
	w.ok("stack", "init", w.stack)
	w.write("my $config.yaml", w.read("Pulumi.dev.yaml")+"config:\n  shop:value: named\n")
	w.write("Pulumi.dev.yaml", w.read("Pulumi.dev.yaml")+"config:\n  shop:value: usual\n")
	program["b"] = res(topic, obj{"name": "b", "value": "${value}"})
	w.program(program, obj{"config": obj{"value": obj{"type": "string"}}})
	up := w.upByFlags("--config-file", "my $config.yaml")
	w.outside().checkAdvice(refusal.OtherStore, up, func(a *advice) {
		a.run("to take:")
		require.Equal(t, "named", w.objects()["b"].Value)
	})

	for _, object := range w.objects() {
		require.NoError(t, w.cloud.Remove(object))
	}
	w.outside().checkAdvice(refusal.EmptyRefresh, up, func(a *advice) { a.run("really are gone, run:") })
	require.Len(t, w.ids(), 3)
}

func TestTheAdviceToTurnACheckOff(t *testing.T) {
	t.Parallel()
	w := awkwardStack(t, nil).with(simcloud.AutonameVariable + "=1")
	w.program(obj{"a": res(queue)}, obj{"config": obj{"pulumi:autonaming": obj{"value": obj{"pattern": "${name}-${hex(4)}"}}}})
	w.outside().checkAdvice(refusal.RandomAutonamePattern, w.upByFlags(), func(a *advice) { a.set("To keep it, set:") })

	w.link(binary("provider"), "debugged/pulumi-resource-aws")
	debugged := w.spawn(w.root + "/debugged/pulumi-resource-aws")
	debugged.await("\n")
	w.outside().with("PULUMI_DEBUG_PROVIDERS=aws:"+strings.TrimSpace(debugged.stdout.String())).
		checkAdvice(refusal.UnwrappedProvider, w.byFlags("destroy", "--yes"), func(a *advice) { a.set("or vetting, set:") })
	require.Empty(t, w.ids())
	require.NoError(t, debugged.cmd.Process.Kill())
	debugged.wait()
}

// A warning's advice comes by another way than a refusal's: while Pulumi runs, or after it has ended well.
func TestTheAdviceInWarnings(t *testing.T) {
	t.Parallel()
	w := awkwardStack(t, obj{oddName: res(queue, obj{"zone": "a"})})
	shell := w.outside().with("PULUMI_SKIP_CONFIRMATIONS=true")
	id := w.ids()[0]
	w.edit(id, func(object *simcloud.Object) { object.Zone = "moved by hand" })
	replacement := &advice{shell: shell, message: shell.shell(w.upByFlags()).exits(0).stderr}
	require.Equal(t, "moved by hand", w.objects()[id].Zone)
	replacement.run("To replace it, run:")
	require.Equal(t, "a", w.objects()[w.ids()[0]].Zone)

	w.ok("hold", "--reason", "a repair")
	held := &advice{shell: shell, message: shell.shell(w.byFlags("preview")).exits(0).stderr}
	held.run("No run can change it until:")
	w.ok("unhold").says("is not on hold")
}
