package gcs

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/remote"
)

// Zero days is a condition, which the SDK's types cannot tell from none.
func TestAConditionOfZeroDaysIsKept(t *testing.T) {
	inspect := func(rule string) []remote.Finding {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/storage/v1/b/acme" {
				w.WriteHeader(http.StatusNotFound)
			}
			_, _ = io.WriteString(w, `{"versioning": {"enabled": true}, "lifecycle": {"rule": [`+rule+`]},
				"iamConfiguration": {"publicAccessPrevention": "enforced", "uniformBucketLevelAccess": {"enabled": true}}}`)
		}))
		defer server.Close()
		t.Setenv(emulatorVariable, server.URL)
		t.Setenv(tokenVariable, "dummy")
		bucket, err := open(t.Context(), remote.Address{Bucket: "acme", Records: ".pulumi/records/"})
		require.NoError(t, err)
		findings, err := bucket.Inspections[0].Inspect(t.Context())
		require.NoError(t, err)
		return findings
	}
	require.Empty(t, inspect(`{"action":{"type":"Delete"},"condition":{"daysSinceNoncurrentTime":0}}`))

	const byCustomTime = `{"action":{"type":"Delete"},"condition":{"daysSinceCustomTime":0}}`
	findings := inspect(byCustomTime)
	require.Len(t, findings, 1)
	require.Equal(t, remote.Fails, findings[0].Severity, "only the rule for earlier versions is missing")
	require.Contains(t, findings[0].Fix, byCustomTime, "without its condition, the rule would delete every object")
}
