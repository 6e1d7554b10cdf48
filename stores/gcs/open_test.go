package gcs

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/remote"
)

// The SDK sets its client up in another way without an emulator. Opening sends nothing.
func TestOpeningTheRealService(t *testing.T) {
	t.Setenv(emulatorVariable, "")
	t.Setenv(credentialsVariable, "")
	t.Setenv(tokenVariable, "dummy")
	for rawQuery, want := range map[string]string{"": tokenVariable, "universe_domain=cloud.invalid": tokenVariable, "anonymous=true": "none", "access_id=-": "none"} {
		query, err := url.ParseQuery(rawQuery)
		require.NoError(t, err)
		bucket, err := open(t.Context(), remote.Address{Bucket: "acme", Query: query})
		require.NoError(t, err)
		require.Equal(t, want, bucket.Credentials)
		require.False(t, bucket.Custom)
	}
}

func TestDefaultCredentialsCanImpersonate(t *testing.T) {
	var scope atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/exchange" {
			scope.Store(r.FormValue("scope"))
		}
		_, _ = io.WriteString(w, `{"access_token": "source", "expires_in": 3600, "accessToken": "target", "expireTime": "2999-01-01T00:00:00Z"}`)
	}))
	defer server.Close()
	subject, file := filepath.Join(t.TempDir(), "subject"), filepath.Join(t.TempDir(), "credentials.json")
	require.NoError(t, os.WriteFile(subject, []byte("dummy"), 0o600))
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, `{"type": "impersonated_service_account", "service_account_impersonation_url": %q,
		"source_credentials": {"type": "external_account", "audience": "a", "subject_token_type": "t", "token_url": %q, "credential_source": {"file": %q}}}`,
		server.URL+"/impersonate", server.URL+"/exchange", subject), 0o600))
	t.Setenv(credentialsVariable, "")
	t.Setenv(tokenVariable, "")
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file)
	_, _, err := findTokens(t.Context(), false, "")
	require.NoError(t, err)
	require.Equal(t, "https://www.googleapis.com/auth/cloud-platform", scope.Load(), "what the API for impersonation takes")
}
