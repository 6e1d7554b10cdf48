package gcs

import (
	"net/url"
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
