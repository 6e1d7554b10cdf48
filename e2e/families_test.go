package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/autoname"
	"github.com/plunge-iac/plunge/e2e/sandbox"
	"github.com/plunge-iac/plunge/e2e/simcloud"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

const (
	bucketObject  = "aws:s3/bucketObject:BucketObject"
	eksCluster    = "aws:eks/cluster:Cluster"
	nativeLogs    = "aws-native:logs:LogGroup"
	nativeApp     = "aws-native:sagemaker:App"
	azureGroup    = "azure:core/resourceGroup:ResourceGroup"
	nativeGroup   = "azure-native:resources:ResourceGroup"
	googleTopic   = "gcp:pubsub/topic:Topic"
	googleAddress = "gcp:compute/address:Address"
)

// everyCloud has the simulated provider under the name of each family but Kubernetes, and no stack.
// The simulated cloud has no index for Azure, so that lister only warns that it has no credentials.
func everyCloud(t *testing.T) *world {
	w := bareWorld(t)
	for _, name := range []string{"aws", "aws-native", "azure", "azure-native", "gcp"} {
		w.install(name, "1.0.0")
	}
	sandbox.UseSimulatedGoogle(t, w.env, w.cloud)
	// As some editors save it.
	return w.with("PLUNGE_AWS_NATIVE_METADATA="+w.write("metadata.json", "\ufeff"+simcloud.NativeMetadata), "PULUMI_STACK="+w.stack)
}

// adopt deploys with stock Pulumi, and takes the stack over.
func (w *world) adopt(resources obj) {
	w.program(resources)
	w.stock("stack", "init", w.stack).exits(0)
	w.stock("up", "--yes", "--skip-preview").exits(0)
	w.ok("stack", "adopt", "--yes", "--stack", w.stack)
}

func pairs(key string, value any) []obj { return []obj{{"key": key, "value": value}} }

// pulumi/pulumi-aws-native 1486; pulumi/pulumi-aws 4080.
func TestEveryShapeOfTags(t *testing.T) {
	t.Parallel()
	w := everyCloud(t)
	on := obj{"provider": "${tagging}"}
	w.program(obj{
		"tagging":  res("pulumi:providers:aws", obj{"defaultTags": obj{"tags": obj{"team": "a"}}}),
		"map":      res(queue, obj{"tags": obj{"own": "tag"}}, on),
		"null":     res(queue, obj{"tags": nil}, on),
		"unknown":  res(queue, obj{"tags": "${map.tags}"}, on),
		"secret":   res(queue, obj{"tags": secret(obj{"own": "hunter2"})}, on),
		"list":     res(group, obj{"tags": []string{"x"}}),
		"pairs":    res(nativeLogs, obj{"tags": pairs("own", secret("hunter2"))}),
		"copied":   res(nativeLogs, obj{"tags": "${pairs.tags}"}),
		"bare":     res(nativeLogs),
		"frozen":   res(nativeApp),
		"classic":  res(azureGroup, nil, obj{"parent": "${map}"}),
		"native":   res(nativeGroup, obj{"tags": obj{"own": "tag"}}),
		"labelled": res(googleTopic, obj{"labels": obj{"own": "tag"}}),
	})
	w.ok("stack", "init", w.stack)
	w.ok("up", "--yes")
	labels, err := markers.Placement{Digests: true}.For(resource.URN(w.urn(googleTopic, "labelled")))
	require.NoError(t, err)
	for id, want := range map[string]string{
		"map-1": spelt(queue + "::map"), "null-1": spelt(queue + "::null"), "unknown-1": spelt(queue + "::unknown"), "secret-1": spelt(queue + "::secret"), "list-1": "",
		"pairs-1": nativeLogs + "::pairs", "copied-1": nativeLogs + "::copied", "frozen-1": nativeApp + "::frozen",
		"classic-1": queue + "$" + azureGroup + "::classic", "native-1": nativeGroup + "::native", "labelled-1": labels.URN(),
	} {
		require.Equal(t, want, w.objects()[id].Tags["plunge-urn"], id)
	}
	require.Equal(t, "tag", w.objects()["unknown-1"].Tags["own"])
	require.Equal(t, "a", w.objects()["null-1"].Tags["team"])
	for key, body := range w.stored() {
		require.NotContains(t, body, "hunter2", key)
	}
	for i := range 10 {
		w.ok("preview", "--expect-no-changes", "--refresh="+strconv.FormatBool(i%2 == 0))
	}

	// pulumi-gcp has an object's live labels only among its effective ones.
	for _, id := range []string{"pairs-1", "classic-1", "native-1", "labelled-1"} {
		w.setTags(id, map[string]string{"plunge-stack": "other", "plunge-urn": "other"})
	}
	w.plunge("destroy", "--yes").refused("DeleteRefusedError").says("would delete 4 objects")
	for _, id := range []string{"pairs-1", "classic-1", "native-1", "labelled-1"} {
		w.setTags(id, nil)
	}
	w.up().says("4 updated")
	w.ok("destroy", "--yes")
	require.Empty(t, w.ids())
}

func TestStableNamesInTheOtherFamilies(t *testing.T) {
	t.Parallel()
	w := everyCloud(t).with(simcloud.AutonameVariable + "=1")
	const long = "theResourceGroupOfTheShop"
	w.program(obj{"logs": res(nativeLogs), "events": res(googleTopic), "group": res(azureGroup), long: res(azureGroup), "native": res(nativeGroup)})
	w.ok("stack", "init", w.stack)
	w.up()
	// The provider rejects the whole name, and gets a shorter one.
	require.ElementsMatch(t, []string{
		w.stable(nativeLogs, "logs"), w.stable(googleTopic, "events"), w.stable(azureGroup, "group"),
		long[:17] + autoname.Hash(resource.URN(w.urn(azureGroup, long))), "native-1",
	}, w.ids())
	require.Equal(t, "plunge reads no autoname schema for this provider", w.autoname(nativeGroup, "native").Uncovered)

	// aws-native's ID is the name, so it needs no lister.
	w.loseStore()
	w.program(obj{"logs": res(nativeLogs, obj{"value": "new"})})
	calls := w.watch()
	w.up().says("bound ")
	require.Equal(t, []string{"Update logs"}, calls(mutations...))
}

func TestCatalogsAreCachedByVersion(t *testing.T) {
	t.Parallel()
	w := everyCloud(t)
	cache := w.mkdir("azure cache")
	// The Azure lister's warning would hide one about the cache.
	w = w.with("PLUNGE_AZURE_NATIVE_CACHE="+cache, "PLUNGE_LISTERS=false")
	w.program(obj{"a": res(queue), "native": res(nativeGroup)})
	w.ok("stack", "init", w.stack)
	calls := w.watch()
	w.up()
	w.up()
	require.Len(t, calls("GetMapping"), 1)
	cached := filepath.Join(cache, "azure-native-1.0.0.3.json")
	require.Contains(t, files(t, cache)[filepath.Base(cached)], nativeGroup)

	require.NoError(t, os.WriteFile(cached, []byte(`{"azure-nat`), 0o600))
	w.install("aws", "1.1.0")
	require.NotContains(t, w.up().all(), "warning")
	require.Len(t, calls("GetMapping"), 2)
	require.Contains(t, files(t, cache)[filepath.Base(cached)], nativeGroup)

	// With no file and no way out, the download fails.
	w.program(obj{"logs": res(nativeLogs)})
	w.with("PLUNGE_AWS_NATIVE_METADATA", "HTTPS_PROXY="+refusingProxy(t)).up().
		says("pulumi-aws-native/v1.0.0/provider/cmd/pulumi-resource-aws-native/metadata.json", "name the file in PLUNGE_AWS_NATIVE_METADATA")
	require.Contains(t, w.record(w.urn(nativeLogs, "logs")).Ownership.Why, "schema could not be read")
}

// hashicorp/terraform-provider-aws 24692.
func TestAFullTagBudget(t *testing.T) {
	t.Parallel()
	tags := func(n int) obj {
		all := obj{}
		for i := range n {
			all[fmt.Sprint("tag", i)] = "x"
		}
		return obj{"tags": all}
	}
	on := obj{"provider": "${tagging}"}
	program := func(grown int) obj {
		return obj{
			"tagging": res("pulumi:providers:aws", obj{"defaultTags": obj{"tags": obj{"team": "a", "tag0": "x"}}}),
			"full":    res(queue, tags(48), on), "grown": res(queue, tags(grown), on),
		}
	}
	w := deployed(t, program(47))
	require.Equal(t, records.ByMarker, w.record(w.urn(queue, "grown")).Ownership.By)
	w.program(program(49))
	w.up()
	require.Equal(t, "it has 49 tags, defaults included, and its type takes 50: no room for 2 markers", w.record(w.urn(queue, "full")).Ownership.Why)
	require.Equal(t, records.ByRecord, w.record(w.urn(queue, "grown")).Ownership.By)
	w.ok("refresh", "--yes")
	w.ok("destroy", "--yes")
	require.Empty(t, w.ids())
}

func TestSettingsThatWouldHideAMarker(t *testing.T) {
	t.Parallel()
	w := everyCloud(t)
	w.ok("stack", "init", w.stack)
	for cause, provider := range map[string]obj{
		`keyPrefixes has "pl"`:          res("pulumi:providers:aws", obj{"ignoreTags": obj{"keyPrefixes": []string{"kubernetes.io/", "pl"}}}),
		`keys has "plunge-urn"`:         res("pulumi:providers:aws", obj{"ignoreTags": obj{"keys": []string{"plunge-urn"}}}),
		`defaultTags.tags has "plunge-`: res("pulumi:providers:aws-native", obj{"defaultTags": secret(obj{"tags": obj{"plunge-stack": "x"}})}),
		`defaultLabels has "plunge-`:    res("pulumi:providers:gcp", obj{"defaultLabels": obj{"plunge-team": "x"}}),
	} {
		w.program(obj{"cloud": provider})
		w.plunge("up", "--yes").refused("MarkerRefusedError").says(cause)
	}
	w.with("PLUNGE_MARKERS=false").up()
	w.program(obj{"cloud": res("pulumi:providers:gcp", obj{"defaultLabels": obj{"team": "plunge-"}})})
	w.up()
}

// hashicorp/terraform-provider-google 17670.
func TestMarkingReplacesNothing(t *testing.T) {
	t.Parallel()
	w := everyCloud(t)
	always := obj{"replaceOnChanges": []string{"*"}}
	program := obj{
		"queue": res(queue, nil, always), "logs": res(nativeLogs, nil, always),
		"edited":  res(nativeLogs, nil, obj{"replaceOnChanges": []string{"tags"}}),
		"address": res(googleAddress), "app": res(nativeApp),
	}
	w.adopt(program)
	ids, calls := w.ids(), w.watch()
	w.with("PLUNGE_RECORD_OWNED="+nativeApp).plunge("up", "--yes").refused("MarkerRefusedError").says("address-1", "PLUNGE_RECORD_OWNED="+nativeApp+","+googleAddress)
	w.with("PLUNGE_RECORD_OWNED="+googleAddress).plunge("up", "--yes").refused("MarkerRefusedError").says("app-1", "PLUNGE_RECORD_OWNED="+googleAddress+","+nativeApp)
	require.Empty(t, calls(mutations...))

	program["edited"].(obj)["properties"] = obj{"value": "new"}
	w.program(program)
	lenient := w.with("PLUNGE_RECORD_OWNED=" + googleAddress + "," + nativeApp)
	lenient.ok("up", "--yes")
	require.Equal(t, []string{"Update edited", "Update logs", "Update queue"}, calls(mutations...))
	require.Equal(t, ids, w.ids())
	require.Equal(t, w.ownMarkers("shop/dev", nativeLogs+"::logs"), w.objects()["logs-1"].Tags)
	lenient.ok("preview", "--expect-no-changes")

	w.put("app", "existing", nil)
	w.plunge("import", "--yes", nativeApp, "existing", "existing").refused("ImportRefusedError").says("only at its creation")
	lenient.ok("import", "--yes", nativeApp, "existing", "existing")
}

// pulumi/pulumi-eks 271.
func TestIgnoredTagsAreStillMarked(t *testing.T) {
	t.Parallel()
	for _, refresh := range []string{"--refresh=true", "--refresh=false"} {
		w := everyCloud(t)
		ignoring := func(rule string) obj { return obj{"ignoreChanges": []string{rule}} }
		w.adopt(obj{"a": res(queue, nil, ignoring("tags")), "b": res(queue, obj{"value": "old"}, ignoring("*")), "c": res(nativeLogs, nil, ignoring("tags"))})
		for _, id := range w.ids() {
			w.setTags(id, map[string]string{"kubernetes.io/cluster": "shared"})
		}
		drifted := w.objects()["b-1"]
		drifted.Value = "drifted"
		require.NoError(t, w.cloud.Put(drifted))
		w.up(refresh).says("3 updated")
		for id, object := range w.objects() {
			require.Equal(t, "shared", object.Tags["kubernetes.io/cluster"], id)
			require.Len(t, object.Tags, 4, id)
		}
		require.Equal(t, drifted.Value, w.objects()["b-1"].Value)
		w.ok("preview", "--expect-no-changes", refresh)
		w.ok("destroy", "--yes")
		require.Empty(t, w.ids())
	}
}

// hashicorp/terraform-provider-aws 49949.
func TestACloudThatDropsTheTags(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.faults(simcloud.Fault{Method: "Create", Effect: simcloud.DropTags})
	w.program(obj{"a": res(queue)})
	w.up()
	require.Equal(t, records.ByRecord, w.record(w.urn(queue, "a")).Ownership.By)
	w.up("--expect-no-changes")

	w.setTags("a-1", w.ownMarkers("shop/other", queue+"::a"))
	w.plunge("destroy", "--yes").refused("DeleteRefusedError").says("its marker names another stack")
	w.setTags("a-1", nil)
	w.ok("destroy", "--yes")
	require.Empty(t, w.ids())
}

// pulumi/pulumi 4326.
func TestMarkingAClusterCausesNoFalseRefusal(t *testing.T) {
	t.Parallel()
	w := everyCloud(t)
	program := func(zone, value string) obj {
		return obj{
			"cluster": res(eksCluster, obj{"zone": zone, "value": value}),
			"inside":  res("pulumi:providers:aws", obj{"region": "${cluster.arn}"}),
			"app":     res(queue, nil, obj{"provider": "${inside}"}),
			"peer":    res(queue, obj{"zone": "${cluster.arn}"}),
		}
	}
	w.adopt(program("a", "1"))
	require.NotContains(t, w.ok("preview").stdout, "to replace")

	// With an update of its own, the preview does not know the cluster's ARN, as under stock.
	w.program(program("a", "2"))
	calls := w.watch()
	w.ok("up", "--yes").says("to replace", "has no markers yet")
	require.Equal(t, []string{"Update app", "Update cluster", "Update peer"}, calls(mutations...))

	// Where the cluster really is replaced, so is what is in it.
	w.setTags("app-1", nil)
	w.program(program("b", "2"))
	w.plunge("preview").refused("DeleteRefusedError").says("app-1")
}

// pulumi/pulumi-awsx 979.
func TestAChildOfARemoteComponentUnderAnExplicitProvider(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.install("sim", "1.0.0")
	w.program(obj{
		"west": res("pulumi:providers:aws", obj{"region": "west"}),
		"site": res("sim:index/site:Site", nil, obj{"providers": []string{"${west}"}}),
	})
	w.up()
	child := w.objects()["site-jobs-1"]
	require.Equal(t, "west", child.Region)
	require.Equal(t, w.ownMarkers("shop/dev", "sim:index/site:Site+24"+queue+"::site-jobs"), child.Tags)
}

// refusingProxy keeps on loopback a request that is meant for the internet.
func refusingProxy(t *testing.T) string {
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	return server.URL
}

func TestTagsThatCannotBeChangedOutliveARename(t *testing.T) {
	t.Parallel()
	w := everyCloud(t)
	w.program(obj{"app": res(nativeApp), "address": res(googleAddress)})
	w.ok("stack", "init", w.stack)
	w.up()
	made := w.objects()
	renamed := func(token, from string) obj {
		return res(token, obj{"value": "new"}, obj{"aliases": []string{w.urn(token, from)}})
	}
	w.program(obj{
		"app2": renamed(nativeApp, "app"), "address2": renamed(googleAddress, "address"),
		"queue": res(queue, nil, obj{"replaceOnChanges": []string{"*"}}), "plain": res(queue),
	})
	w.ok("up", "--yes").says("2 updated")
	w.ok("up", "--yes", "--expect-no-changes")
	for id, object := range made {
		require.Equal(t, object.Tags, w.objects()[id].Tags)
	}
	warned := w.ok("stack", "eject", "--dry-run").says("would replace "+w.urn(nativeApp, "app2"), "would replace "+w.urn(queue, "queue"))
	require.NotContains(t, warned.all(), "::plain")
	w.ok("destroy", "--yes")
	require.Empty(t, w.ids())
}
