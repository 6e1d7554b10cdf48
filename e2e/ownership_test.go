package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// withMarkersOf returns a resource's markers, and those other keys and values.
func (w *world) withMarkersOf(urn string, others ...string) map[string]string {
	tags, err := markers.Placement{}.For(resource.URN(urn))
	require.NoError(w.t, err)
	tags = tags.WithStore(w.storeID())
	for i := 0; i < len(others); i += 2 {
		tags[others[i]] = others[i+1]
	}
	return tags
}

// killRemarking kills a claim or a release inside its update of an object or, if landed, between that and the record's write.
func (w *world) killRemarking(command, urn string, landed bool, meanwhile func()) {
	w.t.Helper()
	calls, name := w.watch(), resource.URN(urn).Name()
	w.faults(hold("Update", name))
	run := w.start(command, urn, "--yes")
	w.awaitCall(calls, "Update "+name)
	meanwhile()
	if landed {
		calls = w.watch()
		w.faults(hold("Read", name))
		w.awaitCall(calls, "Read "+name)
	}
	run.signalGroup(syscall.SIGKILL)
	run.wait()
	eventually(w.t, "the provider to end", func() bool { return len(w.running()) == 0 })
	w.faults()
	for _, lease := range w.leases() {
		require.NoError(w.t, os.Remove(lease))
	}
}

func TestClaimAndRelease(t *testing.T) {
	t.Parallel()
	w := everyCloud(t).with(simcloud.PlainVariable + "=1")
	program := obj{
		"west":    res("pulumi:providers:aws", obj{"token": secret("swordfish"), "region": "west"}),
		"far":     res(queue, obj{"name": "far"}, obj{"provider": "${west}"}),
		"orders":  res(queue, obj{"name": "orders", "password": secret("hunter2"), "tags": obj{"own": secret("hunter3")}}),
		"drifted": res(queue, obj{"name": "drifted", "value": "${orders.arn}"}, obj{"protect": true}),
		"events":  res(topic, obj{"name": "events"}),
		"theirs":  res(queue, obj{"name": "theirs"}),
		"policy":  res(policy, obj{"name": "policy"}),
		"address": res(googleAddress, obj{"name": "address"}),
		"labels":  res(googleTopic, obj{"name": "labels", "labels": obj{"own": "label"}}),
		"pairs":   res(nativeLogs, obj{"name": "pairs", "tags": pairs("own", "pair")}),
	}
	w.program(program)
	w.stock("stack", "init", "dev").exits(0)
	w.stock("up", "--yes", "--skip-preview").exits(0)
	w.plunge("claim", "--all", "--stack", "dev").refused("AdoptionRequiredError")
	w.ok("stack", "adopt", "dev", "--yes").says("plunge claim --all")
	orders, drifted, events, theirs := w.urn(queue, "orders"), w.urn(queue, "drifted"), w.urn(topic, "events"), w.urn(queue, "theirs")
	object := w.objects()["drifted"]
	object.Value, object.Tags = "drift", map[string]string{"cost": "42"}
	require.NoError(t, w.cloud.Put(object))
	w.setTags("theirs", w.withMarkersOf(strings.Replace(theirs, ":dev:", ":old:", 1)))

	// Neither a dry run nor an unanswered question changes anything.
	objects, stored := w.objects(), w.stored()
	w.plunge("claim", "--all", "--dry-run").refused("ClaimRefusedError").says(
		"markers: none\n         to: plunge-stack=\"shop/dev\" plunge-urn=\""+spelt(queue)+"::orders\"",
		"Skipped:\n  "+w.urn(policy, "policy")+"\n    the type has no tags argument",
		"cannot mark 2 objects", "would replace it", "PLUNGE_RECORD_OWNED="+googleAddress, "names another stack")
	w.plunge("claim", orders).exits(1).says("pass --yes")
	bare, plugin := w.with("PULUMI_HOME="+w.mkdir("bare")), filepath.Join(w.pulumiHome, "plugins/resource-aws-v1.0.0")
	bare.plunge("claim", events).refused("ClaimRefusedError").says("pulumi plugin install resource aws")
	bare.with("PATH="+plugin).ok("claim", events, "--dry-run")
	local := bare.in("local", w.project)
	local.program(obj{}, obj{"plugins": obj{"providers": []obj{{"name": "aws", "path": plugin}}}})
	local.ok("claim", events, "--dry-run")
	asked := w.with("PULUMI_CONFIG_PASSPHRASE").terminal("claim", orders)
	asked.await("Enter your passphrase")
	asked.send("correct horse\r")
	asked.await("Go ahead?")
	asked.send("n\r")
	asked.wait().exits(1).says("nothing was changed")
	w.with("PULUMI_CONFIG_PASSPHRASE").ok("claim", events, "--dry-run")
	// A YAML program cannot ask for envVarMappings, so they go straight into the provider's record.
	provider := w.key(w.urn("pulumi:providers:aws", "default"))
	mapping := parse[records.Record](t, stored[provider])
	mapping.States[0].Inputs = obj{"__internal": obj{"envVarMappings": obj{"ELSEWHERE": "SIMCLOUD_REGION"}}}
	body, err := mapping.Encode()
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(w.recordsDir(), provider), body, 0o600))
	w.with("ELSEWHERE=north").plunge("claim", events, "--dry-run").refused("ClaimRefusedError").says("does not find it")
	require.NoError(t, os.WriteFile(filepath.Join(w.recordsDir(), provider), []byte(stored[provider]), 0o600))
	require.Equal(t, objects, w.objects())
	require.Equal(t, stored, w.stored())

	// An object that changes hands while the question is open is not taken.
	asked = w.terminal("claim", events)
	asked.await("Go ahead?")
	w.setTags("events", w.objects()["theirs"].Tags)
	asked.send("y\r")
	asked.wait().exits(42).says("its markers have changed meanwhile")
	w.setTags("events", nil)

	w.killRemarking("claim", events, false, func() {
		w.plunge("release", events, "--yes", "--wait", "1ms").exits(41).says("the other run has reserved it", "The wait of 1ms is over")
	})
	require.Empty(t, w.objects()["events"].Tags)
	w.killRemarking("claim", events, true, func() {})
	require.Equal(t, w.withMarkersOf(events), w.objects()["events"].Tags)
	require.Equal(t, records.ByRecord, w.record(events).Ownership.By)

	// The rest goes in one run, through a plunged, on a held stack, and with the updates at once.
	w.ok("hold", "--reason", "a repair")
	daemon, calls := w.plunged(), w.watch()
	w.faults(simcloud.Fault{Method: "Update", Effect: simcloud.Hold})
	all := w.through(daemon).start("claim", "--all", "--yes", "--stack", "dev")
	eventually(t, "five updates", func() bool { return len(calls("Update")) == 5 })
	w.faults()
	all.wait().refused("ClaimRefusedError").says("Claimed: 6", "record:  brought up to date", "cannot mark 2 objects")
	require.Empty(t, w.running())
	require.Equal(t, []string{"Update drifted", "Update far", "Update labels", "Update orders", "Update pairs"}, calls(mutations...))
	require.Equal(t, []string{"shop/dev claim drifted succeeded", "shop/dev claim far succeeded", "shop/dev claim orders succeeded"}, daemon.changes())
	object.Tags = w.withMarkersOf(drifted, "cost", "42")
	require.Equal(t, object, w.objects()["drifted"])
	require.Equal(t, w.withMarkersOf(orders, "own", "hunter3"), w.objects()["orders"].Tags)
	require.Equal(t, w.withMarkersOf(w.urn(nativeLogs, "pairs"), "own", "pair"), w.objects()["pairs"].Tags)
	require.Equal(t, "label", w.objects()["labels"].Tags["own"])
	require.Equal(t, records.ByMarker, w.record(events).Ownership.By)
	for key, body := range w.stored() {
		require.NotRegexp(t, "hunter|swordfish", body, key)
	}
	w.plunge("claim", theirs, "--yes", "--from", "shop/other").refused("ClaimRefusedError")
	w.ok("claim", theirs, "--yes", "--from", "organization/shop/old")
	w = w.with("PLUNGE_RECORD_OWNED=" + googleAddress)
	stored = w.stored()
	w.ok("claim", "--all").says("Marked already: 7", "nothing to change")
	require.Equal(t, &records.Ownership{By: records.ByRecord, Why: "the type has no tags argument"}, w.record(w.urn(policy, "policy")).Ownership)
	require.Equal(t, stored, w.stored())

	refused := w.plunge("release", orders, "--yes").refused("ReleaseRefusedError").says("depend on it")
	refused = w.follow(refused, "first").refused("ReleaseRefusedError").says("it is protected")
	w.follow(refused, "first").exits(0)
	w.ok("release", drifted, "--yes").says("record:  dropped")
	object.Tags = map[string]string{"cost": "42"}
	require.Equal(t, object, w.objects()["drifted"])
	require.Nil(t, w.record(drifted))
	w.ok("unhold")
	delete(program, "drifted")
	w.program(program)
	w.up("--expect-no-changes", "--refresh=false")
	w.up("--expect-no-changes")

	w.killRemarking("release", events, false, func() {})
	require.Equal(t, w.withMarkersOf(events), w.objects()["events"].Tags)
	w.killRemarking("release", events, true, func() {})
	require.Empty(t, w.objects()["events"].Tags)
	require.NotNil(t, w.record(events))
	w.ok("release", events, "--yes").says("markers: none, unchanged")
	w.plunge("release", events, "--yes").refused("ReleaseRefusedError").says("released already")

	// A topic's create would accept the object that has its name.
	w.plunge("up", "--yes").refused("OverwriteRefusedError").says("this stack has released it")
	other := w.in("other", "other").with("PULUMI_STACK")
	other.program(obj{"events": res(topic, obj{"name": "events"}, obj{"import": "events"})})
	other.ok("stack", "init", "dev")
	other.up()
	w.ok("destroy", "--yes")
	require.Equal(t, []string{"drifted", "events"}, w.ids())
	require.Equal(t, "other/dev", w.objects()["events"].Tags[markers.StackKey])
}

func TestAClaimMasksErrorsAndKeepsARefreshThatCameBetween(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"orders": res(queue, obj{"name": "orders", "value": "old", "password": secret("injected fault")})})
	orders := w.urn(queue, "orders")
	w.faults(simcloud.Fault{Method: "Read", Effect: simcloud.Fail})
	w.plunge("claim", orders, "--yes").refused("ClaimRefusedError").says("an [secret] in Read")
	w.faults()

	object := w.objects()["orders"]
	object.Value, object.Tags = "new", nil
	require.NoError(t, w.cloud.Put(object))
	asked := w.terminal("claim", orders)
	asked.await("Go ahead?")
	w.ok("refresh", "--yes")
	asked.send("y\r")
	asked.wait().exits(0)
	require.Equal(t, w.withMarkersOf(orders), w.objects()["orders"].Tags)
	require.Equal(t, "new", w.record(orders).States[0].Inputs["value"])
}

// follow runs in a shell the first command that a result gives under a label, and says yes to it.
func (w *world) follow(r result, label string) result {
	w.t.Helper()
	found := regexp.MustCompile(`(?m)^ +` + label + `: +plunge (\S+(?: unprotect| delete)?) (.*)$`).FindStringSubmatch(r.stderr)
	require.NotNil(w.t, found, "no command under %q in: %s", label, r.all())
	// No stack is selected where it runs.
	return w.with("PLUNGE_HOME="+filepath.Join(w.root, "unselected")).spawn("/bin/sh", "-c", "plunge "+found[1]+" --yes "+found[2]).wait()
}

// These are the refusals of updates that have had no preview, and so have recorded their earlier steps.
func TestEachRefusalGoesWithItsOwnAdvice(t *testing.T) {
	t.Parallel()
	const odd, network = "it's $HOME", "aws:ec2/vpc:Vpc"
	w := newWorld(t).with(simcloud.AutonameVariable + "=1")
	gone := func(urn string) map[string]string { return w.withMarkersOf(strings.Replace(urn, ":dev:", ":gone:", 1)) }
	program := obj{odd: res(queue, obj{"name": "odd"}), "net": res(network)}
	w.program(program)
	up := func() result { return w.plunge("up", "--yes", "--skip-preview") }

	// The stack has no record yet, even of its provider.
	w.put("aws_vpc", "vpc-1", w.withMarkersOf(w.urn(network, "net")))
	w.put("aws_vpc", "vpc-2", w.withMarkersOf(w.urn(network, "net")))
	refused := w.plunge("preview").refused("CollisionError")
	w.follow(refused, "first").exits(0)
	w.follow(refused, "to unmark").exits(0)
	up().exits(0).says("plunge: bound ")
	require.Equal(t, []string{"odd", "vpc-1", "vpc-2"}, w.ids())
	held := string(w.record(w.urn(network, "net")).States[0].ID)
	w.plunge("release", w.urn(network, "any"), "--id", held, "--yes").refused("ReleaseRefusedError").says("has a record of it")
	w.plunge("release", w.urn(network, "any"), "--id", "vpc-3", "--yes").refused("ReleaseRefusedError").says("does not find it")
	w.plunge("release", w.urn(network, "net"), "--id", "", "--yes").exits(1).says("--id is empty")

	w.setTags("odd", gone(w.urn(queue, odd)))
	w.follow(up().refused("OverwriteRefusedError"), "to take").exits(0)

	// From here on the stack has two providers of one package.
	program["second"] = res("pulumi:providers:aws", obj{"region": "west"})
	program["events"] = res(topic, obj{"name": "events"})
	w.program(program)
	require.NoError(t, w.cloud.Put(simcloud.Object{Region: region, Kind: "aws_sns_topic", ID: "events", Name: "events", Tags: gone(w.urn(topic, "events"))}))
	refused = up().refused("OverwriteRefusedError").says("a create would take")
	unclear := w.plunge("release", w.urn(topic, "events"), "--id", "events").refused("ReleaseRefusedError")
	w.follow(unclear, "either").refused("ReleaseRefusedError").says("names another owner", "--from shop/gone")
	w.follow(refused, "to unmark").exits(0)
	w.follow(refused, "to import").exits(0)

	// A name of plunge's own gives way to its successor, where the program's is refused.
	program["named"] = res(topic)
	w.program(program)
	w.up()
	w.ok("release", w.urn(topic, "named"), "--yes")

	w.put("aws_sqs_queue", "lost", w.withMarkersOf(w.urn(queue, "lost")))
	program["listing"] = res(queue)
	w.program(program)
	w.follow(up().exits(0).says("has this stack's markers"), "to unmark").exits(0)
	require.Empty(t, w.objects()["lost"].Tags)
	require.Contains(t, w.ids(), w.stable(topic, "named"))
	require.Empty(t, w.objects()[w.stable(topic, "named")].Tags)
	require.NotEqual(t, w.stable(topic, "named"), string(w.record(w.urn(topic, "named")).States[0].ID))

	w.put("aws_sqs_queue", "late", w.withMarkersOf(w.urn(queue, "late")))
	program["late"] = res(queue, obj{"name": "late", "zone": "b"})
	w.program(program)
	w.follow(up().refused("BindRefusedError"), "to import").exits(0)
	delete(program, "late")
	w.program(program)

	other := w.in("other", "other")
	other.program(obj{"mine": res(topic, obj{"name": "events"}, obj{"import": "events"})})
	other.ok("stack", "init", "dev")
	refused = other.plunge("up", "--yes", "--skip-preview").refused("ImportRefusedError")
	other.follow(refused, "to unmark").refused("ReleaseRefusedError").says("stack shop/dev has a record of it")
	other.follow(refused, "to release").exits(0)
	other.up()

	w.stock("cancel", "--yes", "--stack", "dev").exits(0)
	w.stock("stack", "import", "--stack", "dev", "--file", w.write("state.json", w.ok("stack", "export").stdout)).exits(0)
	w.plunge("claim", "--all").refused("StockCheckpointError")
	w.stock("stack", "rm", "--force", "--preserve-config", "--yes", "--stack", "dev").exits(0)

	w.setTags("odd", nil)
	w.setTags(held, gone(w.urn(network, "net")))
	refused = w.plunge("destroy", "--yes", "--skip-preview").refused("DeleteRefusedError").says("would delete 2 objects")
	w.follow(refused, "to mark").exits(0)
	w.follow(refused, "to take").exits(0)
	w.ok("destroy", "--yes")
	require.Len(t, w.ids(), 4)
	require.Subset(t, w.ids(), []string{"events", "lost", w.stable(topic, "named")})
}

// claimAndReleaseAmongFieldManagers is one of the tests of the real Kubernetes provider.
func claimAndReleaseAmongFieldManagers(t *testing.T, k kubeWorld) {
	const secretType = "kubernetes:core/v1:Secret"
	patch := func(manager, kind, name string, change obj) {
		require.Equal(t, http.StatusOK, k.cluster.Call(http.MethodPatch, k.path(kind)+"/"+name+"?fieldManager="+manager, change, nil))
	}
	labelled := func(labels any) obj { return obj{"metadata": obj{"labels": labels}} }
	named := func(name string) obj { return obj{"metadata": obj{"name": name}, "data": obj{"a": "b"}} }
	app := obj{"app": "web"}
	program := obj{
		"settings": res(configMap, named("settings")), "orphan": res(configMap, named("orphan")),
		"token": res(secretType, obj{"metadata": obj{"name": "token"}, "stringData": obj{"token": secret("hunter2")}}),
		"web": res(deployment, obj{
			"metadata": obj{"name": "web", "annotations": unawaited},
			"spec":     obj{"selector": obj{"matchLabels": app}, "template": pod(app, "Always")},
		}),
	}
	k.program(program)
	k.with("PLUNGE_MARKERS=false").up()
	// The provider takes over the fields of kubectl, and would then drop them. Those of another manager conflict.
	patch("kubectl-edit", "configmaps", "settings", obj{"metadata": obj{"labels": obj{"cost": "42"}}, "data": obj{"extra": "x"}})
	patch("operator", "secrets", "token", labelled(obj{markers.StackKey: "0123456789abcdef", markers.URNKey: "f"}))
	patch("autoscaler", "deployments", "web", obj{"spec": obj{"replicas": 3}})
	spec := func() obj {
		var web struct{ Spec obj }
		require.Equal(t, http.StatusOK, k.cluster.Call(http.MethodGet, k.path("deployments")+"/web", nil, &web))
		return web.Spec
	}
	before, scaled, token := k.list("configmaps"), spec(), k.list("secrets")["token"]

	k.follow(k.plunge("claim", "--all", "--yes").refused("ClaimRefusedError").says("Claimed: 3"), "to take").exits(0)
	settings := k.list("configmaps")["settings"]
	require.Subset(t, settings.Metadata.Labels, k.labels(configMap, "settings"))
	require.Equal(t, "42", settings.Metadata.Labels["cost"])
	require.Equal(t, before["settings"].Data, settings.Data)
	token.Metadata.Labels = k.labels(secretType, "token")
	require.Equal(t, token, k.list("secrets")["token"])
	require.Equal(t, scaled, spec())
	for key, body := range k.stored() {
		require.NotRegexp(t, "hunter2|aHVudGVyMg", body, key)
	}
	k.ok("preview", "--expect-no-changes")

	k.ok("release", k.urn(configMap, "settings"), "--yes")
	k.ok("state", "delete", "--yes", k.urn(configMap, "orphan"))
	byID := []string{"release", k.urn(configMap, "any"), "--id", k.project + "/orphan", "--yes"}
	k.ok(byID...)
	require.Equal(t, before, k.list("configmaps"))
	// As after a restore from a backup, the labels are not the provider's to remove.
	patch("restorer", "configmaps", "orphan", labelled(k.labels(configMap, "orphan")))
	k.ok(byID...)
	require.Equal(t, before, k.list("configmaps"))

	k.ok("destroy", "--yes")
	require.Empty(t, k.list("secrets"))
	require.Equal(t, before, k.list("configmaps"))
}
