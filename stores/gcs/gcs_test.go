package gcs

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/remote"
	"github.com/plunge-iac/plunge/stores"
)

// No emulator gives these answers.
func TestGooglesAnswersToAWrite(t *testing.T) {
	t.Setenv(tokenVariable, "dummy")
	for _, c := range []struct {
		status int
		reason string
		want   error
	}{
		{http.StatusPreconditionFailed, "conditionNotMet", stores.ErrConflict},
		{http.StatusPreconditionFailed, "orgPolicyConstraintFailed", remote.ErrRejected},
		{http.StatusTooManyRequests, "rateLimitExceeded", remote.ErrBusy},
		{http.StatusServiceUnavailable, "backendError", remote.ErrUnavailable},
	} {
		var requests atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.WriteHeader(c.status)
			_, _ = fmt.Fprintf(w, `{"error": {"code": %d, "message": "no", "errors": [{"reason": %q}]}}`, c.status, c.reason)
		}))
		t.Cleanup(server.Close)
		t.Setenv(emulatorVariable, server.URL)
		bucket, err := open(t.Context(), remote.Address{Bucket: "acme"})
		require.NoError(t, err)
		_, err = bucket.Service.Put(t.Context(), "key", []byte("x"), "")
		require.ErrorIs(t, err, c.want, c.reason)
		require.EqualValues(t, 1, requests.Load(), "the SDK makes one try")
	}
}
