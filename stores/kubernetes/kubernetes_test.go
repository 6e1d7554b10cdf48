package kubernetes

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/remote"
)

// These credentials have a cluster-wide role for Secrets, and may not look at namespaces.
func TestACreateInAMissingNamespaceIsNoConflict(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusNotFound)
		_, _ = io.WriteString(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "NotFound", "code": 404,
			"details": {"name": "absent", "kind": "namespaces"}}`)
	}))
	defer server.Close()
	kubeconfig := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, `{"current-context": "c",
		"clusters": [{"name": "c", "cluster": {"server": %q}}], "contexts": [{"name": "c", "context": {"cluster": "c"}}]}`, server.URL), 0o600))
	bucket, err := open(t.Context(), remote.Address{Bucket: "absent", Query: url.Values{"kubeconfig": {kubeconfig}}})
	require.NoError(t, err)
	_, err = bucket.Service.Put(t.Context(), "key", []byte("x"), "")
	require.ErrorIs(t, err, remote.ErrNoBucket)
}
