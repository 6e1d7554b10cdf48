package kubernetes

import (
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/listers/listertest"
)

func TestMain(m *testing.M) { listertest.Main(m) }

const stack = "4b15e6333f1fce1b"

type (
	config = listertest.Config
	object = map[string]any
)

func request(t *testing.T, c config) listers.Request {
	return listers.Request{Package: "kubernetes", Config: listertest.JSON(t, c), Stack: stack}
}

func marked(name, stack string) object {
	return object{"name": name, "labels": object{"plunge-stack": stack, "plunge-urn": name, "app": "web"}}
}

// eventually waits for the server's caches, which follow its writes.
func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, 2*time.Minute, 200*time.Millisecond)
}

func TestOnARealAPIServer(t *testing.T) {
	listertest.StayHome(t)
	cluster := rig.Kubernetes(t)
	create := func(path string, body object) (uid string) {
		var made struct {
			Message  string
			Metadata struct{ UID string }
		}
		require.Equal(t, http.StatusCreated, cluster.Call(http.MethodPost, path, body, &made), &made.Message)
		return made.Metadata.UID
	}
	const team, rbac = "/api/v1/namespaces/team/", "/apis/rbac.authorization.k8s.io/v1/namespaces/"
	create("/api/v1/namespaces", object{"metadata": marked("team", stack)})
	owner := create(team+"configmaps", object{"metadata": marked("settings", stack)})
	create(team+"configmaps", object{"metadata": marked("theirs", "another")})
	create("/api/v1/namespaces/default/configmaps", object{"metadata": marked("far", stack)})
	owned := marked("owned", stack)
	owned["ownerReferences"] = []object{{"apiVersion": "v1", "kind": "ConfigMap", "name": "settings", "uid": owner, "controller": true}}
	create(team+"secrets", object{"metadata": owned})
	create(team+"services", object{"metadata": marked("web", stack), "spec": object{"ports": []object{{"port": 80}}}})
	create(team+"endpoints", object{"metadata": marked("web", stack)})
	create(team+"endpoints", object{"metadata": marked("by-hand", stack)})
	create(team+"events", object{"metadata": marked("event", stack), "involvedObject": object{"namespace": "team"}})
	anything := object{"openAPIV3Schema": object{"type": "object"}}
	create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", object{"metadata": object{"name": "widgets.acme.io"}, "spec": object{
		"group": "acme.io", "scope": "Cluster", "names": object{"plural": "widgets", "kind": "Widget"},
		"versions": []object{{"name": "v1beta1", "served": true, "storage": true, "schema": anything}, {"name": "v1", "served": true, "storage": false, "schema": anything}},
	}})
	eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, http.StatusCreated, cluster.Call(http.MethodPost, "/apis/acme.io/v1/widgets", object{"apiVersion": "acme.io/v1", "kind": "Widget", "metadata": marked("w", stack)}, nil))
	})
	create("/apis/apiregistration.k8s.io/v1/apiservices", object{"metadata": object{"name": "v1.broken.io"}, "spec": object{
		"group": "broken.io", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1, "service": object{"namespace": "team", "name": "absent"},
	}})

	t.Run("an administrator finds every kind", func(t *testing.T) {
		asked := request(t, config{"kubeconfig": cluster.Kubeconfig(rig.Admin)})
		eventually(t, func(c *assert.CollectT) {
			listing := List(t.Context(), asked)
			assert.Empty(c, listing.Gaps)
			assert.Equal(c, "default", listing.Scope.Namespace)
			require.Equal(c, []string{"acme.io/v1:Widget w", "core/v1:ConfigMap default/far", "core/v1:ConfigMap team/settings",
				"core/v1:Endpoints team/by-hand", "core/v1:Namespace team", "core/v1:Service team/web"}, listertest.Refs(listing))
			assert.Equal(c, map[string]string{"plunge-stack": stack, "plunge-urn": "w"}, listing.Objects[0].Markers)
		})
	})

	t.Run("a user with one namespace finds what is there", func(t *testing.T) {
		for _, namespace := range []string{"team", "kube-public"} {
			create(rbac+namespace+"/roles", object{"metadata": object{"name": "lister"},
				"rules": []object{{"apiGroups": []string{""}, "resources": []string{"configmaps"}, "verbs": []string{"list"}}}})
			create(rbac+namespace+"/rolebindings", object{"metadata": object{"name": "lister"},
				"roleRef": object{"kind": "Role", "name": "lister"}, "subjects": []object{{"kind": "User", "name": rig.Visitor}}})
		}
		content, err := os.ReadFile(cluster.Kubeconfig(rig.Visitor))
		require.NoError(t, err)
		asked := request(t, config{"kubeconfig": string(content), "namespace": "kube-public"})
		asked.Namespaces = []string{"team"}
		eventually(t, func(c *assert.CollectT) {
			listing := List(t.Context(), asked)
			assert.Equal(c, []string{"core/v1:ConfigMap team/settings"}, listertest.Refs(listing))
			require.Len(c, listing.Gaps, 2)
			assert.Equal(c, "list", listing.Gaps[0].Permission)
			assert.Subset(c, listing.Gaps[0].Types, []string{"kubernetes:core/v1:Namespace", "kubernetes:apps/v1:Deployment",
				"kubernetes:acme.io/v1:Widget", "kubernetes:acme.io/v1beta1:Widget"})
			assert.NotContains(c, listing.Gaps[0].Types, "kubernetes:core/v1:ConfigMap")
			assert.Equal(c, listers.Gap{Types: []string{"kubernetes:core/v1:ConfigMap"}, Permission: "list", Partial: true,
				Why: "this user may not list these kinds across the cluster, so they were listed only in kube-public, team"}, listing.Gaps[1])
		})
	})

	t.Run("a broken API is a gap for a type that is wanted", func(t *testing.T) {
		asked := request(t, config{"kubeconfig": cluster.Kubeconfig(rig.Admin)})
		asked.Types = []string{"kubernetes:broken.io/v1:Thing", "kubernetes:core/v1:ConfigMap"}
		eventually(t, func(c *assert.CollectT) {
			gaps := List(t.Context(), asked).Gaps
			require.Len(c, gaps, 1)
			assert.Equal(c, asked.Types[:1], gaps[0].Types)
		})
	})
}
