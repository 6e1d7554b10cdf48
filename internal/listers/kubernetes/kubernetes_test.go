package kubernetes

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plunge-iac/plunge/internal/kubeclient/plugintest"
	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/listers/listertest"
)

// serve starts a cluster that has only Secrets, and answers their lists with those replies in turn.
func serve(t *testing.T, replies ...any) (url string, lists *listertest.Log[*http.Request]) {
	listertest.StayHome(t)
	lists = &listertest.Log[*http.Request]{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		var reply any = metav1.APIGroupList{}
		switch r.URL.Path {
		case "/api/v1":
			reply = metav1.APIResourceList{APIResources: []metav1.APIResource{{Name: "secrets", Kind: "Secret", Namespaced: true, Verbs: []string{"create", "list"}}}}
		case "/api/v1/secrets":
			lists.Add(r)
			reply, replies = replies[0], replies[1:]
		}
		if failure, ok := reply.(*apierrors.StatusError); ok {
			status := failure.Status()
			status.Kind, status.APIVersion, reply = "Status", "v1", &status
			if apierrors.IsTooManyRequests(failure) {
				w.Header().Set("Retry-After", "0")
			}
			w.WriteHeader(int(status.Code))
		}
		assert.NoError(t, json.NewEncoder(w).Encode(reply))
	}))
	t.Cleanup(server.Close)
	return server.URL, lists
}

func page(next string, names ...string) metav1.PartialObjectMetadataList {
	list := metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{Kind: "PartialObjectMetadataList", APIVersion: "meta.k8s.io/v1"}}
	list.Continue = next
	for _, name := range names {
		list.Items = append(list.Items, metav1.PartialObjectMetadata{
			ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: name, Labels: map[string]string{"plunge-stack": stack}}})
	}
	return list
}

// kubeconfig's current context is for a cluster that is not there.
func kubeconfig(url string) object {
	return object{"apiVersion": "v1", "kind": "Config", "current-context": "absent",
		"clusters": []object{{"name": "absent", "cluster": object{"server": "http://127.0.0.1:1"}}, {"name": "real", "cluster": object{"server": url}}},
		"contexts": []object{{"name": "absent", "context": object{"cluster": "absent"}}, {"name": "real", "context": object{"cluster": "real", "namespace": "team"}}},
	}
}

func TestPagesThroughThrottlingAndAsksOnlyForMetadata(t *testing.T) {
	url, lists := serve(t, page("1", "first"), apierrors.NewTooManyRequests("wait", 0), page("2"), page("", "last"))
	listing := List(t.Context(), request(t, config{"kubeconfig": kubeconfig(url), "context": "real"}))
	assert.Empty(t, listing.Gaps)
	assert.Equal(t, []string{"core/v1:Secret a/first", "core/v1:Secret a/last"}, listertest.Refs(listing))
	assert.Equal(t, "team", listing.Scope.Namespace)
	last := lists.Take()[3]
	assert.Equal(t, "continue=2&labelSelector=plunge-stack%3D"+stack+"&limit=500", last.URL.RawQuery)
	assert.Contains(t, last.Header.Get("Accept"), "as=PartialObjectMetadataList")
}

func TestStartsAgainWhenAPageHasExpired(t *testing.T) {
	url, _ := serve(t, page("1", "since-deleted"), apierrors.NewResourceExpired("too old"), page("", "kept"))
	listing := List(t.Context(), request(t, config{"kubeconfig": kubeconfig(url), "cluster": "real"}))
	assert.Empty(t, listing.Gaps)
	assert.Equal(t, []string{"core/v1:Secret a/kept"}, listertest.Refs(listing))
}

func TestUsesTheAmbientKubeconfigAndNamesAFailedKind(t *testing.T) {
	url, _ := serve(t, apierrors.NewServiceUnavailable("down"))
	path := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(path, listertest.JSON(t, kubeconfig(url)), 0o600))
	t.Setenv("KUBECONFIG", path)
	assert.Equal(t, listers.Listing{
		Scope: listers.Scope{Namespace: "mine"},
		Gaps:  []listers.Gap{{Types: []string{"kubernetes:core/v1:Secret"}, Why: "the cluster answered a list with 503 ServiceUnavailable"}},
	}, List(t.Context(), request(t, config{"context": "real", "namespace": "mine"})))
}

func TestListsNothingThatTheProviderWouldNot(t *testing.T) {
	url, lists := serve(t)
	assert.Zero(t, List(t.Context(), request(t, config{"kubeconfig": kubeconfig(url), "context": "real", "renderYamlToDirectory": "out"})))

	assert.Contains(t, listertest.OnlyGap(t, List(t.Context(), request(t, config{"kubeconfig": kubeconfig(url), "context": "mistyped"}))).Why, "mistyped")
	assert.NotContains(t, listertest.OnlyGap(t, List(t.Context(), request(t, config{"kubeconfig": "users: hunter2"}))).Why, "hunter2")

	selecting := request(t, config{"kubeconfig": kubeconfig(url), "context": "real"})
	selecting.Stack = "a,b!=c"
	assert.Len(t, List(t.Context(), selecting).Gaps, 1)
	assert.Empty(t, lists.Take())
}

func TestSaysNothingOfWhatACredentialHelperPrinted(t *testing.T) {
	listertest.StayHome(t)
	withHelper := kubeconfig("https://127.0.0.1:1")
	withHelper["current-context"] = "real"
	withHelper["contexts"] = []object{{"name": "real", "context": object{"cluster": "real", "user": "helped"}}}
	withHelper["users"] = []object{{"name": "helped", "user": object{"exec": object{"apiVersion": "client.authentication.k8s.io/v1beta1",
		"command": "echo", "args": []string{"token: !!int hunter2"}}}}}
	why := listertest.OnlyGap(t, List(t.Context(), request(t, config{"kubeconfig": withHelper}))).Why
	assert.Contains(t, why, "getting credentials")
	assert.NotContains(t, why, "hunter2")
}

func TestRenewsATokenThatExpiresInTheListing(t *testing.T) {
	listertest.StayHome(t)
	var cluster *plugintest.Cluster
	replies := map[string]any{
		"/apis":           metav1.APIGroupList{},
		"/api/v1":         metav1.APIResourceList{APIResources: []metav1.APIResource{{Name: "secrets", Kind: "Secret", Verbs: []string{"create", "list"}}}},
		"/api/v1/secrets": page("", "found"),
	}
	cluster = plugintest.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cluster.Rotate("after" + r.URL.Path)
		w.Header().Set("Content-Type", "application/json")
		assert.NoError(t, json.NewEncoder(w).Encode(replies[r.URL.Path]))
	}))
	listing := List(t.Context(), request(t, config{"kubeconfig": cluster.Kubeconfig}))
	assert.Empty(t, listing.Gaps)
	assert.Equal(t, []string{"core/v1:Secret a/found"}, listertest.Refs(listing))
	assert.EqualValues(t, 2, cluster.Unauthorized.Load())
}
