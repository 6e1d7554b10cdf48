package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/e2e/sandbox"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

const (
	configMap  = "kubernetes:core/v1:ConfigMap"
	service    = "kubernetes:core/v1:Service"
	deployment = "kubernetes:apps/v1:Deployment"
	job        = "kubernetes:batch/v1:Job"
)

// kubeWorld has the real provider, and a namespace of its own in a real cluster. The project is named after that.
type kubeWorld struct {
	*world
	cluster *rig.Cluster
}

func newKubeWorld(t *testing.T, cluster *rig.Cluster, kubeconfig, namespace string) kubeWorld {
	w := bareWorld(t)
	w.project = namespace
	w.env["KUBECONFIG"] = w.write("kubeconfig", strings.Replace(kubeconfig, "user: rig}", "user: rig, namespace: "+namespace+"}", 1))
	sandbox.InstallProvider(t, rig.Part(t, "kubernetes")+"/pulumi-resource-kubernetes", w.home, "kubernetes", "4.25.0")
	require.Equal(t, http.StatusCreated, cluster.Call(http.MethodPost, "/api/v1/namespaces", obj{"metadata": obj{"name": namespace}}, nil))
	w.program(obj{})
	w.ok("stack", "init", w.stack)
	return kubeWorld{w, cluster}
}

type kubeObject struct {
	Metadata struct {
		Name, UID string
		Labels    map[string]string
	}
	Data map[string]string
	Spec struct{ Selector obj }
}

func (k kubeWorld) path(kind string) string {
	group := map[string]string{"deployments": "apis/apps/v1", "jobs": "apis/batch/v1"}[kind]
	if group == "" {
		group = "api/v1"
	}
	return "/" + group + "/namespaces/" + k.project + "/" + kind
}

func (k kubeWorld) list(kind string) map[string]kubeObject {
	var list struct{ Items []kubeObject }
	require.Equal(k.t, http.StatusOK, k.cluster.Call(http.MethodGet, k.path(kind), nil, &list))
	byName := map[string]kubeObject{}
	for _, item := range list.Items {
		byName[item.Metadata.Name] = item
	}
	return byName
}

func (k kubeWorld) relabel(kind, name string, labels obj) {
	require.Equal(k.t, http.StatusOK, k.cluster.Call(http.MethodPatch, k.path(kind)+"/"+name, obj{"metadata": obj{"labels": labels}}, nil))
}

func (k kubeWorld) labels(token, name string) map[string]string {
	tags, err := markers.Placement{Digests: true}.For(resource.URN(k.urn(token, name)))
	require.NoError(k.t, err)
	tags["plunge-store"] = k.storeID()
	return tags
}

// The cluster has no nodes, so nothing that runs a container ever becomes ready.
var unawaited = obj{"pulumi.com/skipAwait": "true"}

func pod(labels obj, restart string) obj {
	return obj{"metadata": obj{"labels": labels}, "spec": obj{"restartPolicy": restart, "containers": []obj{{"name": "app", "image": "app"}}}}
}

func TestTheRealKubernetesProvider(t *testing.T) {
	t.Parallel()
	rig.Part(t, "kubernetes")
	cluster := rig.Kubernetes(t)
	kubeconfig, err := os.ReadFile(cluster.Kubeconfig(rig.Admin))
	require.NoError(t, err)
	for name, test := range map[string]func(*testing.T, kubeWorld){
		"main":    markBindRefuseAndDestroy,
		"rename":  renameWithAndWithoutAnAlias,
		"charts":  chartsAndPatches,
		"expired": anExpiredJob,
		"owners":  claimAndReleaseAmongFieldManagers,
		"marking": markingByAnUpdate,
		"audit":   auditOnKubernetes,
		"gone":    aClusterThatIsGone,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newKubeWorld(t, cluster, string(kubeconfig), name))
		})
	}
}

func markBindRefuseAndDestroy(t *testing.T, k kubeWorld) {
	app := obj{"app": "web"}
	program := func(value string) obj {
		return obj{
			"settings": res(configMap, obj{"data": obj{"value": value}}),
			"token":    res("kubernetes:core/v1:Secret", obj{"metadata": obj{"name": "token"}, "stringData": obj{"token": secret("hunter2")}}),
			"web": res(deployment, obj{
				"metadata": obj{"name": "web", "labels": app, "annotations": unawaited},
				"spec":     obj{"replicas": len(value), "selector": obj{"matchLabels": app}, "template": pod(app, "Always")},
			}),
			"front": res(service, obj{
				"metadata": obj{"name": "front", "annotations": unawaited},
				"spec":     obj{"selector": "${web.metadata.labels}", "ports": []obj{{"port": 80}}},
			}),
		}
	}
	k.program(program("a"))
	require.Empty(t, k.ok("up", "--yes").stderr)
	require.Equal(t, k.labels(service, "front"), k.list("services")["front"].Metadata.Labels)
	require.Equal(t, app, k.list("services")["front"].Spec.Selector, "no pod has the Deployment's markers")
	require.Empty(t, k.ok("preview", "--expect-no-changes").stderr)
	maps, web := k.list("configmaps"), k.list("deployments")["web"]
	require.Len(t, maps, 1)

	k.loseStore()
	changed := program("abc")
	changed["settings"] = program("a")["settings"]
	k.program(changed)
	require.Equal(t, 4, strings.Count(k.ok("up", "--yes").stderr, "plunge: bound "))
	require.Equal(t, maps, k.list("configmaps"))
	require.Equal(t, web.Metadata.UID, k.list("deployments")["web"].Metadata.UID)
	k.ok("preview", "--expect-no-changes", "--refresh=false")
	for key, body := range k.stored() {
		require.NotContains(t, body, "hunter2", key)
		require.NotContains(t, body, "aHVudGVyMg", key)
	}

	k.relabel("services", "front", obj{"plunge-stack": nil, "plunge-urn": nil})
	k.relabel("secrets", "token", obj{"plunge-stack": "0123456789abcdef"})
	k.plunge("destroy", "--yes").refused("DeleteRefusedError").says("would delete 2 objects", "carries none", "names another stack")
	k.plunge("up", "--yes").refused("OverwriteRefusedError").says("main/token")
	k.relabel("secrets", "token", obj{"plunge-stack": web.Metadata.Labels["plunge-stack"]})
	k.ok("state", "delete", "--yes", k.urn(configMap, "settings"))
	// It is a create that has the cluster listed.
	changed["listing"] = res("kubernetes:core/v1:ServiceAccount")
	delete(changed, "settings")
	k.program(changed)
	k.up().says("1 updated", configMap+" main/settings-", "has this stack's markers")
	k.ok("destroy", "--yes")
	require.Equal(t, maps, k.list("configmaps"))
	require.Empty(t, k.list("services"))
	require.Empty(t, k.list("secrets"))
}

// pulumi/pulumi-kubernetes 2948.
func renameWithAndWithoutAnAlias(t *testing.T, k kubeWorld) {
	properties := obj{"metadata": obj{"name": "settings"}, "data": obj{"a": "b"}}
	k.program(obj{"old": res(configMap, properties)})
	k.up()
	before := k.list("configmaps")["settings"]

	k.program(obj{"new": res(configMap, properties)})
	k.plunge("up", "--yes").refused("OverwriteRefusedError").says("give it an alias: '" + k.urn(configMap, "old") + "'")
	k.plunge("up", "--yes", "--skip-preview").refused("OverwriteRefusedError")
	require.Equal(t, before, k.list("configmaps")["settings"])

	k.program(obj{"new": res(configMap, properties, obj{"aliases": []string{k.urn(configMap, "old")}, "ignoreChanges": []string{"metadata.labels"}})})
	k.ok("up", "--yes").says("1 updated")
	before.Metadata.Labels = k.labels(configMap, "new")
	require.Equal(t, before, k.list("configmaps")["settings"])
	require.Empty(t, k.record(k.urn(configMap, "new")).Ownership.Formerly)

	// A replacement under the same name is no overwrite, with or without one more alias.
	properties["data"] = obj{"a": "c"}
	k.program(obj{"newer": res(configMap, properties, obj{"aliases": []string{k.urn(configMap, "new")}})})
	k.ok("up", "--yes").says("1 replaced")
	require.Equal(t, k.labels(configMap, "newer"), k.list("configmaps")["settings"].Metadata.Labels)
}

func chartsAndPatches(t *testing.T, k kubeWorld) {
	k.write("chart/Chart.yaml", "apiVersion: v2\nname: site\nversion: 1.0.0\n")
	k.write("chart/templates/map.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n")
	k.write("kustomize/kustomization.yaml", "resources: [map.yaml]\n")
	k.write("kustomize/map.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: kustomized\n")
	require.Equal(t, http.StatusCreated, k.cluster.Call(http.MethodPost, k.path("configmaps"), obj{"metadata": obj{"name": "theirs"}}, nil))
	const release, patch = "kubernetes:helm.sh/v3:Release", configMap + "Patch"
	k.program(obj{
		"chart":     res("kubernetes:helm.sh/v4:Chart", obj{"chart": "./chart"}),
		"group":     res("kubernetes:yaml/v2:ConfigGroup", obj{"yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: grouped\n"}),
		"directory": res("kubernetes:kustomize/v2:Directory", obj{"directory": "./kustomize"}),
		"release":   res(release, obj{"chart": "./chart", "name": "released"}),
		"patch":     res(patch, obj{"metadata": obj{"name": "theirs"}, "data": obj{"a": "b"}}),
	})
	k.up()
	maps := k.list("configmaps")
	for name, marked := range map[string]bool{"chart": true, "grouped": true, "kustomized": true, "released": false, "theirs": false} {
		require.Contains(t, maps, name)
		require.Equal(t, marked, maps[name].Metadata.Labels["plunge-urn"] != "", name)
	}
	require.Equal(t, records.ByRecord, k.record(k.urn(release, "release")).Ownership.By)
	require.Contains(t, k.record(k.urn(patch, "patch")).Ownership.Why, "a Patch resource")
	k.ok("destroy", "--yes")
	require.Len(t, k.list("configmaps"), 1)
}

// hashicorp/terraform-provider-kubernetes 2531.
func anExpiredJob(t *testing.T, k kubeWorld) {
	program := func(version string) {
		k.program(obj{"migrate": res(job, obj{
			"metadata": obj{"name": "migrate", "labels": obj{"app": "web"}, "annotations": unawaited},
			"spec":     obj{"ttlSecondsAfterFinished": 60, "template": pod(obj{"version": version}, "Never")},
		})})
	}
	// What the TTL controller does.
	expire := func() {
		require.Equal(t, http.StatusOK, k.cluster.Call(http.MethodDelete, k.path("jobs")+"/migrate?propagationPolicy=Background", nil, nil))
	}
	program("1")
	k.up()
	expire()
	k.ok("up", "--yes", "--expect-no-changes")
	require.Empty(t, k.list("jobs"))
	program("2")
	k.up()
	require.Subset(t, k.list("jobs")["migrate"].Metadata.Labels, k.labels(job, "migrate"))
	expire()
	k.up("--refresh")
	require.Len(t, k.list("jobs"), 1, "a refresh that the user asks for is as under stock")
}

// pulumi/pulumi-kubernetes 2033.
func aClusterThatIsGone(t *testing.T, k kubeWorld) {
	k.program(obj{"a": res(configMap), "b": res(configMap, obj{"data": obj{"a": "${a.metadata.name}"}}), "c": res(configMap)})
	k.up()
	k.write("kubeconfig", strings.Replace(k.read("kubeconfig"), k.cluster.URL, refusingProxy(t), 1))
	const wayOut = "PULUMI_K8S_DELETE_UNREACHABLE"
	// As under stock, an update that changes nothing does not need the cluster.
	k.ok("up", "--yes").says("3 objects could not be refreshed")
	k.plunge("destroy", "--yes").refused("DeleteRefusedError").says("would delete 3 objects", wayOut)
	k.with(wayOut+"=true").ok("destroy", "--yes")
	require.Empty(t, k.export().Resources)
}
