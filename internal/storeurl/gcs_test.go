package storeurl

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
)

// fake-gcs-server drops most settings, so the proxy answers for the bucket.
func testGCSBucketChecks(t *testing.T, server rig.Store, proxy *rig.Proxy) {
	access := server.Via(proxy.URL, "checks")
	access.Setenv(t)
	open := func(fault rig.Fault, request Request) error {
		proxy.Set(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
			if r.URL.Path == "/storage/v1/b/"+rig.Bucket && fault != nil {
				fault(w, r, pass)
			} else {
				pass.ServeHTTP(w, r)
			}
		})
		_, _, err := tryOpen(t, "plunge+"+access.Inner+"?allow_insecure=list_isolation", request)
		return err
	}
	fixes := fixesIn(t, open(nil, Request{}))
	require.Len(t, fixes, 4)
	require.Equal(t, "gcloud storage buckets update gs://state --versioning", fixes["object_versioning"])

	const others = `"versioning": {"enabled": true},
		"iamConfiguration": {"publicAccessPrevention": "enforced", "uniformBucketLevelAccess": {"enabled": true}}`
	require.NoError(t, open(rig.Answer(http.StatusOK, `{`+others+`, "lifecycle": `+words(t, fixes["noncurrent_lifecycle"])[2]+`}`), Request{Changes: true}))
	destroys := rig.Answer(http.StatusOK, `{`+others+`, "lifecycle": {"rule": [{"action": {"type": "Delete"}, "condition": {"age": 0}}]}}`)
	require.ErrorContains(t, open(destroys, Request{Waivers: "noncurrent_lifecycle"}), "cannot be waived")

	denied := rig.Answer(http.StatusForbidden, `{"error": {"code": 403, "message": "no storage.buckets.get"}}`)
	require.Len(t, fixesIn(t, open(denied, Request{Changes: true})), 4)
	require.NoError(t, open(denied, Request{}))
}

// fake-gcs-server ignores the condition of a delete. The proxy enforces it here, so that plunge relies on it.
func testGCSWire(t *testing.T, server rig.Store, proxy *rig.Proxy) {
	proxy.Set(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if generation := r.URL.Query().Get("ifGenerationMatch"); r.Method == http.MethodDelete && generation != "" {
			look, now := r.Clone(r.Context()), httptest.NewRecorder()
			look.Method, look.URL.RawQuery = http.MethodGet, ""
			if pass.ServeHTTP(now, look); now.Code == http.StatusOK && !strings.Contains(now.Body.String(), strconv.Quote(generation)) {
				w.WriteHeader(http.StatusPreconditionFailed)
				return
			}
		}
		pass.ServeHTTP(w, r)
	})
	writes, first, second := writeAll(t, recordsAt(t, server.Via(proxy.URL, "wire")), proxy)
	require.Len(t, writes, 3)
	require.Equal(t, http.MethodDelete, writes[2].Method)
	for i, generation := range []string{"0", string(first), string(second)} {
		require.Equal(t, generation, writes[i].URL.Query().Get("ifGenerationMatch"))
		require.Equal(t, "Bearer rig-dummy", writes[i].Header.Get("Authorization"))
	}
}

func testListIsolation(t *testing.T, server rig.Store, proxy *rig.Proxy) {
	// The other tests' stores are in this bucket too.
	proxy.Set(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if query := r.URL.Query(); query.Get("matchGlob") != "" {
			require.Equal(t, "**.pulumi/records/stacks/*/*/secrets", query.Get("matchGlob"))
			query.Set("prefix", "teams/")
			r.URL.RawQuery = query.Encode()
		}
		pass.ServeHTTP(w, r)
	})
	warnings := func(folder, waivers string) []string {
		access := server.Via(proxy.URL, folder)
		_, _ = recordsAt(t, access).Create(t.Context(), "stacks/shop/dev/secrets", []byte("x"))
		_, warnings, err := tryOpen(t, access.URL, Request{Changes: true, Waivers: waivers})
		require.NoError(t, err)
		return warnings
	}
	require.Empty(t, warnings("teams/a", ""))
	require.Contains(t, warnings("teams/b", "")[0], "list_isolation: these credentials can also list the store at gs://state/teams/a/")
	require.Contains(t, warnings("teams/a", "")[0], "gs://state/teams/b/")
	require.Empty(t, warnings("teams/a", "list_isolation"))
}
