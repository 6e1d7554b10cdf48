package twin

import (
	"crypto/rand"
	"net/http"
	"os"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
)

// kubernetesCloud is a namespace of a side's own, in a real cluster.
type kubernetesCloud struct {
	side      *side
	cluster   *rig.Cluster
	namespace string
}

// kubernetesKinds has the API group of each kind of object that is compared.
var kubernetesKinds = map[string]string{
	"configmaps": "api/v1", "secrets": "api/v1", "serviceaccounts": "api/v1", "deployments": "apis/apps/v1", "jobs": "apis/batch/v1",
}

// onKubernetes is a setup that gives a side the real provider, whose default namespace is a new one in that cluster.
func onKubernetes(cluster *rig.Cluster) func(*side) {
	return func(s *side) {
		k := kubernetesCloud{side: s, cluster: cluster, namespace: "twin" + strings.ToLower(rand.Text()[:8])}
		kubeconfig, err := os.ReadFile(cluster.Kubeconfig(rig.Admin))
		require.NoError(s.t, err)
		s.env["KUBECONFIG"] = s.write("kubeconfig", strings.Replace(string(kubeconfig), "user: rig}", "user: rig, namespace: "+k.namespace+"}", 1))
		s.install(rig.Part(s.t, "kubernetes")+"/pulumi-resource-kubernetes", "kubernetes", "4.25.0")
		require.Equal(s.t, http.StatusCreated, cluster.Call(http.MethodPost, "/api/v1/namespaces", obj{"metadata": obj{"name": k.namespace}}, nil))
		s.cloud = k
	}
}

func (s *side) kubernetes() kubernetesCloud { return s.cloud.(kubernetesCloud) }

func (k kubernetesCloud) path(kind string) string {
	return "/" + kubernetesKinds[kind] + "/namespaces/" + k.namespace + "/" + kind
}

// patch merges fields into the object that a resource holds, as another field manager.
func (k kubernetesCloud) patch(resource string, fields obj) {
	held := k.side.held(resource)
	path := k.path(held.kind) + "/" + held.names[0] + "?fieldManager=someone-else"
	require.Equal(k.side.t, http.StatusOK, k.cluster.Call(http.MethodPatch, path, fields, nil))
}

func (k kubernetesCloud) objects() []object {
	objects := []object{{kind: "namespaces", id: k.namespace, role: "the namespace"}}
	for kind := range kubernetesKinds {
		var list struct{ Items []obj }
		require.Equal(k.side.t, http.StatusOK, k.cluster.Call(http.MethodGet, k.path(kind), nil, &list))
		for _, item := range list.Items {
			metadata := parse[struct {
				Name, UID   string
				Labels      map[string]string
				Annotations obj
			}](k.side.t, encode(k.side.t, item["metadata"]))
			// The status and the rest of the metadata are the cluster's own bookkeeping.
			delete(item, "status")
			item["metadata"] = obj{"name": metadata.Name, "annotations": metadata.Annotations}
			objects = append(objects, object{
				kind: kind, id: k.namespace + "/" + metadata.Name, names: []string{metadata.Name, metadata.UID}, birth: metadata.UID,
				tags: metadata.Labels, fields: item,
			})
		}
	}
	return objects
}
