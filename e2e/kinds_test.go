package e2e

import (
	"maps"
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
	"github.com/plunge-iac/plunge/records"
)

// These tests are about the types on which a marker would do harm. e2e/twin compares more of them with stock Pulumi.

const (
	defaultVPC     = "aws:ec2/defaultVpc:DefaultVpc"
	aksCluster     = "azure:containerservice/kubernetesCluster:KubernetesCluster"
	routeTable     = "azure:network/routeTable:RouteTable"
	nativeFunction = "aws-native:lambda:Function"
)

func TestWhatTheReleaseMarkedAndShouldNotHave(t *testing.T) {
	t.Parallel()
	w := everyCloud(t)
	program := obj{"network": res(defaultVPC), "file": res(bucketObject), "cluster": res(aksCluster), "routes": res(routeTable)}
	w.program(program)
	w.released("stack", "init", w.stack).exits(0)
	w.released("up", "--yes", "--skip-preview").exits(0)
	w.setTags("network-1", markersOf("shop/prod", defaultVPC+"::network"))
	w.setTags("file-1", nil)
	w.setTags("routes-1", w.objects()["cluster-1"].Tags)
	before, calls := w.objects(), w.watch()

	w.ok("destroy", "--preview-only")
	w.up("--expect-no-changes")
	require.Empty(t, calls(mutations...))
	require.Equal(t, records.ByRecord, w.record(w.urn(defaultVPC, "network")).Ownership.By)

	program["cluster"] = res(aksCluster, obj{"value": "new"})
	w.program(program)
	w.up()
	require.Equal(t, []string{"Update cluster"}, calls(mutations...))
	require.Equal(t, before["cluster-1"].Tags, w.objects()["cluster-1"].Tags)
	w.ok("destroy", "--yes")
	require.Empty(t, w.ids())
}

func TestMarkersWaitForAnUpdateThatWouldDoMore(t *testing.T) {
	t.Parallel()
	w := everyCloud(t)
	program := obj{"function": res(nativeFunction), "group": res(nativeGroup), "plain": res(queue)}
	w.adopt(program)
	calls := w.watch()
	w.ok("claim", "--all", "--yes").says("Claimed: 1", "the next update that the program asks for")
	w.up("--expect-no-changes")
	require.Equal(t, []string{"Update plain"}, calls(mutations...))
	require.True(t, w.record(w.urn(nativeGroup, "group")).Ownership.AwaitsUpdate)

	program["function"] = res(nativeFunction, obj{"value": "new"})
	w.program(program)
	w.up().says("1 updated")
	require.Equal(t, w.ownMarkers("shop/dev", nativeFunction+"::function"), w.objects()["function-1"].Tags)
	require.Equal(t, records.ByMarker, w.record(w.urn(nativeFunction, "function")).Ownership.By)

	// The record's word does not reach to an object that another owner has marked.
	w.setTags("group-1", markersOf("shop/prod", nativeGroup+"::group"))
	w.setTags("function-1", nil)
	w.plunge("destroy", "--yes").refused("DeleteRefusedError").says("would delete 2 objects")
	w.setTags("group-1", nil)
	calls = w.watch()
	w.ok("claim", "--all", "--yes")
	w.up("--expect-no-changes")
	w.ok("destroy", "--yes")
	require.Empty(t, calls("Update"))
	require.Empty(t, w.ids())
}

func TestADeployerThatMayNotTag(t *testing.T) {
	t.Parallel()
	w := newWorld(t).with("PLUNGE_RECORD_OWNED=" + topic)
	w.program(obj{"deploy": res(role)})
	w.faults(simcloud.Fault{Method: "Create", Effect: simcloud.Fail, Message: "AccessDenied: User: ci is not authorized to perform: iam:TagRole"})
	refused := w.plunge("up", "--yes").refused("MarkerRefusedError").says("iam:TagRole", "PLUNGE_RECORD_OWNED="+topic+","+role)
	w.faults()
	advice := regexp.MustCompile(`to leave unmarked: +(.*)`).FindStringSubmatch(refused.stderr)
	require.NotNil(t, advice, refused.stderr)
	w.spawn("/bin/sh", "-c", advice[1]).wait().exits(0)
	w.up()
	require.Empty(t, w.objects()["deploy-1"].Tags)
	w.ok("destroy", "--yes")
	require.Empty(t, w.ids())
}

// markingByAnUpdate is one of the tests of the real Kubernetes provider.
func markingByAnUpdate(t *testing.T, k kubeWorld) {
	patch := func(manager, kind, name string, change obj) {
		require.Equal(t, http.StatusOK, k.cluster.Call(http.MethodPatch, k.path(kind)+"/"+name+"?fieldManager="+manager, change, nil))
	}
	app := obj{"app": "web"}
	jobOf := func(name string) obj {
		return res(job, obj{"metadata": obj{"name": name, "labels": app, "annotations": unawaited}, "spec": obj{"template": pod(app, "Never")}})
	}
	program := obj{
		"settings": res(configMap, obj{"metadata": obj{"name": "settings"}, "data": obj{"a": "b"}}),
		"token":    res("kubernetes:core/v1:Secret", obj{"metadata": obj{"name": "token"}, "stringData": obj{"token": secret("hunter2")}}),
		"older":    jobOf("older"),
	}
	k.program(program)
	k.with("PLUNGE_MARKERS=false").up()
	patch("kubectl-edit", "configmaps", "settings", obj{"metadata": obj{"labels": obj{"cost": "42"}}, "data": obj{"extra": "x"}})
	patch("kubectl-edit", "secrets", "token", obj{"stringData": obj{"extra": "x"}})
	before := map[string]kubeObject{"configmaps": k.list("configmaps")["settings"], "secrets": k.list("secrets")["token"], "jobs": k.list("jobs")["older"]}

	program["newer"] = jobOf("newer")
	k.program(program)
	k.up().says("3 updated")
	for kind, was := range before {
		now := k.list(kind)[was.Metadata.Name]
		require.Contains(t, now.Metadata.Labels, "plunge-urn")
		require.Subset(t, now.Metadata.Labels, was.Metadata.Labels)
		require.Equal(t, was.Data, now.Data)
	}
	newer := k.list("jobs")["newer"].Metadata.Labels
	require.Contains(t, newer, "plunge-urn")

	// A copy of the Job's markers, on an object of another kind, is no orphan.
	copied := obj{"metadata": obj{"name": "copy", "labels": maps.Clone(newer)}}
	require.Equal(t, http.StatusCreated, k.cluster.Call(http.MethodPost, k.path("configmaps"), copied, nil))
	k.ok("preview", "--expect-no-changes")
	// It is a create that has the cluster listed.
	program["listing"] = res(configMap)
	k.program(program)
	require.NotContains(t, k.ok("preview").all(), "has this stack's markers")
}
