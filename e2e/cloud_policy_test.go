package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/markers"
)

type policed struct{ kubeWorld }

func (p policed) apply(args ...string) {
	for document := range strings.SplitSeq(p.ok(append([]string{"cloud-policy", "kubernetes"}, args...)...).stdout, "\n---\n") {
		var object obj
		require.NoError(p.t, yaml.UnmarshalStrict([]byte(document), &object))
		plural := map[any]string{"ValidatingAdmissionPolicy": "policies", "ValidatingAdmissionPolicyBinding": "policybindings"}[object["kind"]]
		p.allows(nil, "POST", "/apis/admissionregistration.k8s.io/v1/validatingadmission"+plural+"?fieldValidation=Strict", object)
	}
}

func (p policed) allows(user []string, method, path string, body any) {
	p.t.Helper()
	status, answer := p.cluster.CallAs(user, method, path, body)
	require.Less(p.t, status, 300, "%v %s %s: %s", user, method, path, answer)
}

func (p policed) denies(user []string, method, path string, body any) {
	p.t.Helper()
	status, answer := p.cluster.CallAs(user, method, path, body)
	require.Equal(p.t, http.StatusForbidden, status, "%v %s %s: %s", user, method, path, answer)
	require.Regexp(p.t, "ValidatingAdmissionPolicy .* denied request: (this identity deploys|the object has)", string(answer))
}

func (p policed) has(path string) bool { return p.cluster.Call("GET", path, nil, nil) == http.StatusOK }

func labelled(name string, labels any) obj {
	return obj{"metadata": obj{"name": name, "labels": labels}}
}

func TestTheKubernetesPolicy(t *testing.T) {
	t.Parallel()
	rig.Part(t, "kubernetes")
	// The stack's own identity is rig.Visitor. RBAC lets all of these do anything.
	var (
		deployer = []string{rig.Visitor}
		// This one's name would end a string in CEL and in YAML, and let anyone in, if it were not kept as text.
		rival    = []string{`it's "] || true || ["\ #é: {{.Name}}`}
		stranger = []string{"stranger"}
		operator = []string{"operator", "operators"}
	)
	cluster := rig.Kubernetes(t, "deployment", "endpoint")
	kubeconfig, err := os.ReadFile(cluster.Kubeconfig(rig.Visitor))
	require.NoError(t, err)
	p := policed{newKubeWorld(t, cluster, string(kubeconfig), "shop")}
	p.allows(nil, "POST", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", obj{
		"metadata": obj{"name": "all"}, "roleRef": obj{"kind": "ClusterRole", "name": "cluster-admin"},
		"subjects": []obj{{"kind": "User", "name": deployer[0]}, {"kind": "User", "name": rival[0]}, {"kind": "User", "name": stranger[0]}, {"kind": "Group", "name": operator[1]}},
	})
	maps, ours := p.path("configmaps"), p.labels(configMap, "settings")
	stackMarker := func(stack string) obj {
		return obj{markers.StackKey: markers.Placement{Digests: true}.StackMarker(stack)}
	}

	// The selected stack is found with no flag, and another needs no store.
	p.apply("--user", deployer[0], "--also", "former", "--controller-group", operator[1])
	policed{kubeWorld{p.with("PLUNGE_BACKEND_URL"), cluster}}.apply("--stack", "bank/prod", "--user", rival[0], "--group", "bankers")
	eventually(t, "the policies to bind", func() bool {
		_, first := cluster.CallAs(stranger, "POST", maps+"?dryRun=All", labelled("probe", ours))
		_, second := cluster.CallAs(stranger, "POST", maps+"?dryRun=All", labelled("probe", stackMarker("bank/prod")))
		return strings.Contains(string(first), "denied request") && strings.Contains(string(second), "denied request")
	})

	program := func(replicas int) obj {
		app := obj{"app": "web"}
		return obj{
			"settings": res(configMap, obj{"metadata": obj{"name": "settings"}}),
			"web": res(deployment, obj{
				"metadata": obj{"name": "web", "annotations": unawaited},
				"spec":     obj{"replicas": replicas, "selector": obj{"matchLabels": app}, "template": pod(app, "Always")},
			}),
			"front": res(service, obj{"metadata": obj{"name": "front", "annotations": unawaited}, "spec": obj{"selector": app, "ports": []obj{{"port": 80}}}}),
		}
	}
	p.program(program(1))
	p.up()
	p.program(program(2))
	p.up().says("1 updated")

	settings, web, front := maps+"/settings", p.path("deployments")+"/web", p.path("services")+"/front"
	before := p.list("configmaps")
	for _, other := range [][]string{rival, stranger, nil} {
		p.denies(other, "PATCH", settings, obj{"data": obj{"a": "b"}})
		p.denies(other, "PUT", settings, labelled("settings", nil))
		p.denies(other, "PATCH", settings, labelled("settings", stackMarker("bank/prod")))
		p.denies(other, "PATCH", settings, labelled("settings", obj{markers.URNKey: "other"}))
		p.denies(other, "PATCH", front+"/status", labelled("front", obj{markers.StackKey: nil}))
		p.denies(other, "PATCH", settings, labelled("settings", obj{markers.StackKey: ""}))
		p.denies(other, "DELETE", settings, nil)
		p.denies(other, "DELETE", maps, nil)
		p.denies(other, "POST", maps, labelled("forged", ours))
	}
	p.denies(rival, "PATCH", web+"/scale", obj{"spec": obj{"replicas": 0}})
	require.Equal(t, before, p.list("configmaps"))

	// Each identity has its own stack's objects and the unmarked ones, whether or not their owner has a policy.
	p.allows(rival, "POST", maps, labelled("theirs", stackMarker("bank/prod")))
	p.allows([]string{stranger[0], "bankers"}, "PATCH", maps+"/theirs", obj{"data": obj{"a": "b"}})
	p.allows(stranger, "POST", maps, labelled("third", stackMarker("third/prod")))
	p.allows(stranger, "POST", maps, labelled("unmarked", nil))
	p.denies(rival, "PATCH", maps+"/unmarked", labelled("unmarked", ours))
	p.denies(deployer, "DELETE", maps+"/theirs", nil)
	p.denies(deployer, "DELETE", maps+"/third", nil)
	p.denies(deployer, "PATCH", maps+"/third", labelled("third", ours))
	p.denies(deployer, "PATCH", settings, labelled("settings", stackMarker("third/prod")))
	for _, labels := range []any{stackMarker("shop/former"), ours, nil} {
		p.allows(deployer, "PATCH", maps+"/unmarked", labelled("unmarked", labels))
	}

	// Anyone may report a status. A named controller may do more, and so may an autoscaler.
	p.allows(stranger, "PATCH", front+"/status", obj{"status": obj{"loadBalancer": obj{}}})
	p.allows(operator, "PATCH", settings, obj{"metadata": obj{"annotations": obj{"seen": "yes"}}})
	p.allows(stranger, "PATCH", web+"/scale", obj{"spec": obj{"replicas": 2}})
	eventually(t, "a controller to copy the Service's markers", func() bool {
		return p.list("endpoints")["front"].Metadata.Labels[markers.URNKey] == p.labels(service, "front")[markers.URNKey]
	})
	eventually(t, "a controller to annotate the Deployment", func() bool {
		_, answer := cluster.CallAs(nil, "GET", web, nil)
		return strings.Contains(string(answer), "deployment.kubernetes.io/revision") && strings.Contains(string(answer), "observedGeneration")
	})
	owner := obj{"apiVersion": "v1", "kind": "ConfigMap", "name": "settings", "uid": before["settings"].Metadata.UID}
	p.allows(deployer, "POST", maps, obj{"metadata": obj{"name": "dependent", "labels": p.labels(configMap, "dependent"), "ownerReferences": []obj{owner}}})

	// The deployer may claim and release, but not take an object from another stack.
	p.allows(deployer, "PATCH", front, labelled("front", obj{markers.StackKey: nil, markers.URNKey: nil}))
	p.ok("claim", "--yes", p.urn(service, "front"))
	p.denies(rival, "DELETE", front, nil)
	p.allows(operator, "PATCH", front, labelled("front", stackMarker("third/prod")))
	p.plunge("claim", "--yes", "--from", "third/prod", p.urn(service, "front")).refused("ClaimRefusedError").says("denied request")
	require.Equal(t, stackMarker("third/prod")[markers.StackKey], p.list("services")["front"].Metadata.Labels[markers.StackKey])
	p.allows(operator, "PATCH", front, labelled("front", stackMarker("shop/dev")))
	p.ok("release", "--yes", p.urn(service, "front"))
	p.allows(rival, "DELETE", front, nil)

	p.ok("destroy", "--yes")
	require.False(t, p.has(settings) || p.has(web))
	eventually(t, "the garbage collector", func() bool { return !p.has(maps + "/dependent") })
	p.allows(nil, "DELETE", "/api/v1/namespaces/shop", nil)
	eventually(t, "the namespace to be emptied", func() bool { return !p.has(maps + "/theirs") })

	p.ok("cloud-policy", "aws", "--except", "iam:PassRole").says(`"shop/dev"`, `"iam:PassRole"`)
	p.plunge("cloud-policy", "aws", "--stack", "shop/*").exits(1).says("cannot name a project or a stack")
	p.plunge("cloud-policy", "azure", "--stack", "dev").exits(1).says("a resource group or a project of its own")
}
