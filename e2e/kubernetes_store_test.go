package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/internal/refusal"
)

// testKubernetes runs everything with no more than the role that docs/stores.md gives.
func testKubernetes(t *testing.T) {
	cluster := rig.Kubernetes(t)
	server := cluster.Store(rig.Visitor)
	const rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/" + rig.Bucket
	require.Equal(t, http.StatusCreated, cluster.Call(http.MethodPost, rbac+"/roles", obj{
		"metadata": obj{"name": "plunge"},
		"rules":    []obj{{"apiGroups": []string{""}, "resources": []string{"secrets"}, "verbs": []string{"get", "list", "create", "update", "delete"}}},
	}, nil))
	require.Equal(t, http.StatusCreated, cluster.Call(http.MethodPost, rbac+"/rolebindings", obj{
		"metadata": obj{"name": "plunge"}, "roleRef": obj{"kind": "Role", "name": "plunge"}, "subjects": []obj{{"kind": "User", "name": rig.Visitor}},
	}, nil))
	together(t, "MainJob", func(t *testing.T) { testMainJob(t, server) })
	together(t, "GoingBack", func(t *testing.T) { testGoingBack(t, server) })
	together(t, "LargeRecords", func(t *testing.T) { testLargeRecords(t, server) })
	together(t, "WrongCluster", func(t *testing.T) { testTheWrongCluster(t, server) })
}

// noise does not compress to less than size.
func noise(size int) string {
	raw := make([]byte, size)
	_, _ = rand.Read(raw)
	return base64.StdEncoding.EncodeToString(raw)
}

func testLargeRecords(t *testing.T, server rig.Store) {
	s := on(t, server)
	s.ok("stack", "init", "dev")
	s.program(obj{"a": res(queue, obj{"value": noise(1200 << 10)})})
	calls := s.watch()
	s.plunge("up", "--yes").refused("RecordTooLargeError").says(s.urn(queue, "a"))
	require.Empty(t, calls(mutations...))

	// A secret is encrypted anew as an output, so this fits until the provider has answered.
	s.program(obj{
		"a": res(queue, obj{"value": noise(700 << 10)}),
		"b": res(queue, obj{"value": "${a.arn}", "password": obj{"fn::secret": noise(500 << 10)}}),
		"c": res(queue, obj{"value": "${b.arn}"}),
	})
	s.plunge("up", "--yes").refused("RecordTooLargeError").says(s.urn(queue, "b"), "b-1")
	require.Equal(t, []string{"Create a", "Create b"}, calls(mutations...))
	state := s.export()
	kept := state.Resources[len(state.Resources)-1]
	require.EqualValues(t, "b-1", kept.ID)
	require.Contains(t, kept.Outputs, "arn")
	require.NotContains(t, kept.Outputs, "password")
	require.Empty(t, state.PendingOperations)

	// The old value and the new would not fit together.
	// If an untargeted resource is registered ahead of its old dependency, the engine takes that for a duplicate.
	s.program(obj{"a": res(queue, obj{"value": noise(700 << 10)}), "b": res(queue, nil, obj{"dependsOn": []string{"${a}"}})})
	s.up("--target", s.urn(queue, "a"))
	require.Contains(t, calls(mutations...), "Update a")
	s.ok("destroy", "--yes")
	require.Empty(t, s.ids())

	s.stack = "stock"
	s.program(obj{"a": res(queue, obj{"value": noise(1200 << 10)})})
	s.stock("stack", "init", s.stack).exits(0)
	s.stock("up", "--yes", "--skip-preview").exits(0)
	s.plunge("stack", "adopt", "--yes", s.stack).refused("RecordTooLargeError")
	s.stock("destroy", "--yes", "--skip-preview").exits(0)
}

func testTheWrongCluster(t *testing.T, server rig.Store) {
	s := on(t, server)
	s.plunge("stack", "ls", "--backend", "plunge+k8s://"+rig.Bucket).refused("MissingMetadataURLError")
	s.ok("stack", "init", "dev")
	s.program(obj{"a": res(queue)})
	s.up()
	wrong := s.with("PLUNGE_BACKEND_URL="+strings.Replace(s.access.URL, "?", "-other?", 1), "PULUMI_STACK=dev")
	wrong.plunge("up", "--yes").refused("MissingRecordsError")
	wrong.plunge("stack", "rm", "--yes").refused("MissingRecordsError")
	require.Equal(t, []string{"a-1"}, s.ids())
	s.ok("preview", "--expect-no-changes")
	wrong.checkAdvice(refusal.MissingRecords, "plunge stack select --create dev; plunge preview", func(a *advice) { a.run("To forget the stack, run:") })
	require.Equal(t, []string{"a-1"}, s.ids())
}
