package twin

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
	"github.com/plunge-iac/plunge/markers"
)

// These scenarios are about what clouds do with tags, where no real provider runs without an account.

func TestADeployerThatMayNotTag(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated)
	tw.faults(simcloud.Fault{Method: "Create", Effect: simcloud.DenyTags})
	tw.program(obj{"deploy": res(role)})
	r := tw.up(refused("MarkerRefusedError"))
	setting := []string{"config", "set", "plunge:recordOwned", role}
	require.Contains(t, r.plunge.stderr, "plunge "+strings.Join(setting, " "))
	tw.prepare(setting...)
	tw.up()
	tw.destroy(noNextPreview)
}

func TestAServiceThatReservesAWSInATagsValue(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated)
	tw.program(obj{"cluster": res("aws:ecs/cluster:Cluster")})
	tw.up(noNextPreview)
	require.Contains(t, tw.plunge.held("cluster").tags, markers.URNKey)
}

func TestAMarkerInTheFirstReleasesSpellingIsLeftAlone(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated)
	upgraded := tw.plunge.cli
	firstRelease(tw.plunge)
	tw.program(obj{"jobs": res(queue)})
	tw.up(noNextPreview)
	before := tw.plunge.held("jobs").tags
	require.Equal(t, queue+"::jobs", before[markers.URNKey])

	tw.plunge.cli = upgraded
	tw.up("--expect-no-changes", noNextPreview)
	require.Equal(t, before, tw.plunge.held("jobs").tags)
}

// adopt deploys the program with stock Pulumi on both sides, and has plunge take its side's stack over.
func (tw *twin) adopt() {
	tw.t.Helper()
	require.NoError(tw.t, os.RemoveAll(filepath.Join(tw.plunge.store, ".pulumi")))
	formerly := *tw.plunge
	formerly.cli, formerly.env = tw.stock.cli, maps.Clone(formerly.env)
	formerly.env["PULUMI_BACKEND_URL"] = "file://" + formerly.store
	for _, r := range []result{
		tw.stock.start("up", "--yes", "--skip-preview")(),
		formerly.start("stack", "init", "dev")(),
		formerly.start("up", "--yes", "--skip-preview")(),
		tw.onPlunge("stack", "adopt", "--yes", "--stack", "dev"),
	} {
		require.Zero(tw.t, r.code, r.all())
	}
	tw.lookAtBoth()
}

// The simulated cloud counts how often each of these objects is sent again, and the two sides' counts are compared.
func TestMarkingAnAdoptedObjectSendsNothingAgain(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated, withNativeAWS, alsoAsAzure)
	program := func(code string) {
		tw.program(obj{
			"template": res("aws:cloudformation/stack:Stack", obj{"value": code}),
			"function": res("aws-native:lambda:Function", obj{"value": code}),
			"site":     res("azure-native:web:WebApp", obj{"value": code}),
		})
	}
	program("one")
	tw.adopt()
	tw.up(noNextPreview)

	program("two")
	tw.up()
	for _, name := range []string{"function", "site"} {
		assert.Equal(t, 1, tw.plunge.simulatedObject(name).Resubmissions, name)
		assert.Contains(t, tw.plunge.held(name).tags, markers.URNKey, "%s is marked with the update that the program asked for", name)
	}
}

// The simulated cloud's update writes all of an object's tags, as Azure's does.
func TestMarkingAnObjectKeepsTheTagsThatOthersHaveAdded(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated, alsoAsAzure)
	const routeTable = "azure:network/routeTable:RouteTable"
	program := func(name string) {
		tw.program(obj{name: res(routeTable, obj{"name": "shop", "tags": obj{"team": "a"}}, obj{"aliases": []string{urn(routeTable, "first")}})})
	}
	addTag := func(key string) {
		tw.edit("first", func(o *simcloud.Object) { o.Tags[key] = "by a policy" })
	}
	program("first")
	tw.adopt()
	addTag("cost")
	tw.up()
	require.Contains(t, tw.plunge.held("first").tags, markers.URNKey)

	addTag("owner")
	program("second")
	tw.up("--refresh=false")
	tw.up(noNextPreview)
	assert.Subset(t, tw.plunge.held("second").tags, map[string]string{"cost": "by a policy", "owner": "by a policy"})
}

func TestAnAKSClusterWritesItsTagsOverARouteTables(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated, alsoAsAzure)
	tw.program(obj{
		"routes":  res("azure:network/routeTable:RouteTable"),
		"cluster": res("azure:containerservice/kubernetesCluster:KubernetesCluster", obj{"value": "${routes.arn}", "tags": obj{"team": "a"}}),
	})
	tw.up(noNextPreview)
	require.Equal(t, "a", tw.plunge.held("routes").tags["team"])
	assert.NotContains(t, tw.up(noNextPreview).plunge.all(), "warning")
	tw.destroy(noNextPreview)
}

func TestAGKEClusterCopiesItsLabelsToItsNodes(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated, alsoAsGoogle)
	tw.program(obj{"cluster": res("gcp:container/cluster:Cluster", obj{"resourceLabels": obj{"team": "a"}})})
	tw.up(noNextPreview)
	node, err := tw.plunge.simcloud().Get(region, "google_compute_instance", tw.plunge.held("cluster").id+"-node")
	require.NoError(t, err)
	require.Contains(t, node.Tags, markers.URNKey)
	assert.NotContains(t, tw.up(noNextPreview).plunge.all(), "warning")
	tw.destroy(noNextPreview)
}

func TestTagsThatTheCloudDropsOrTheProgramCopies(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated, alsoAsAzure)
	tw.faults(simcloud.Fault{Method: "Create", Name: "database", Effect: simcloud.DropTags})
	tw.program(obj{
		"template": res("aws:cloudformation/stack:Stack"),
		"database": res("azure-native:resources:ResourceGroup"),
		"jobs":     res(queue, obj{"tags": obj{"team": "a"}}),
		"reader":   res(queue, obj{"value": obj{"fn::toJSON": "${jobs.tags}"}}),
	})
	assert.NotContains(t, tw.up().plunge.all(), "markers")
	assert.Empty(t, tw.plunge.held("template").tags, "the cloud would copy its tags")
	tw.destroy(noNextPreview)
}

// pulumi-aws 6's s3.Bucket is aws_s3_bucket_legacy, and its s3.BucketV2 is aws_s3_bucket.
func TestALegacyBucketIsABucket(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated)
	tw.program(obj{"legacy": res("aws:s3/bucket:Bucket"), "current": res("aws:s3/bucketV2:BucketV2")})
	assert.NotContains(t, tw.up(noNextPreview).plunge.stderr, "could not look for", "plunge knows how to find each")
	tw.loseState()
	tw.up(binds("legacy"), binds("current"))
}
