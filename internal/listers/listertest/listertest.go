// Package listertest keeps the listers' tests on loopback, and away from the developer's own credentials. It must not
// know of any one cloud's API.
package listertest

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/listers"
)

// Log is a list that a server's goroutines may add to.
type Log[T any] struct {
	mu      sync.Mutex
	entries []T
}

// Add appends an entry.
func (l *Log[T]) Add(entry T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, entry)
}

// Take returns the entries, and empties the log.
func (l *Log[T]) Take() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := l.entries
	l.entries = nil
	return entries
}

// Elsewhere has the host of each request that was meant for anywhere but loopback. None is passed on.
var Elsewhere Log[string]

// Main runs a package's tests with an empty home, no cloud's variables, and a proxy that fills [Elsewhere].
func Main(m *testing.M) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		Elsewhere.Add(r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer proxy.Close()
	home, err := os.MkdirTemp("", "listers")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		for prefix := range strings.FieldsSeq("AWS_ TF_ ARM_ AZURE_ ACTIONS_ID_ IDENTITY_ MSI_ GOOGLE_ GCLOUD_ CLOUDSDK_ KUBE HTTP_PROXY HTTPS_PROXY NO_PROXY") {
			if strings.HasPrefix(strings.ToUpper(name), prefix) {
				_ = os.Unsetenv(name)
			}
		}
	}
	for name, value := range map[string]string{
		"HOME": home, "HTTP_PROXY": proxy.URL, "HTTPS_PROXY": proxy.URL,
		"AWS_EC2_METADATA_DISABLED": "true", "GCE_METADATA_HOST": proxy.Listener.Addr().String(),
	} {
		_ = os.Setenv(name, value)
	}
	m.Run()
}

// StayHome fails the test if it sends anything beyond loopback.
func StayHome(t *testing.T) {
	t.Helper()
	t.Cleanup(func() { require.Empty(t, Elsewhere.Take(), "requests beyond loopback") })
}

// Config is a provider's configuration.
type Config map[string]any

// JSON returns the value as JSON.
func JSON(t *testing.T, value any) []byte {
	t.Helper()
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	return encoded
}

// Refs returns the Ref of each object in the listing.
func Refs(listing listers.Listing) []string {
	var refs []string
	for _, object := range listing.Objects {
		refs = append(refs, object.Ref)
	}
	return refs
}

// OnlyGap returns the listing's gap, and fails the test unless it has exactly one.
func OnlyGap(t *testing.T, listing listers.Listing) listers.Gap {
	t.Helper()
	require.Len(t, listing.Gaps, 1)
	return listing.Gaps[0]
}
