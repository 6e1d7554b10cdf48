package kubernetes

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/kubeclient/plugintest"
	"github.com/plunge-iac/plunge/internal/remote"
)

// openWithPlugin returns a store whose server passes the body of each record that it is sent to written.
func openWithPlugin(t *testing.T) (cluster *plugintest.Cluster, store remote.Service, written chan string) {
	written = make(chan string, 10)
	cluster = plugintest.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var sent secret
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&sent))
		body, err := sent.body()
		assert.NoError(t, err)
		written <- string(body)
		w.Header().Set("Content-Type", "application/json")
		assert.NoError(t, json.NewEncoder(w).Encode(sent))
	}))
	bucket, err := open(t.Context(), remote.Address{Bucket: "records", Query: url.Values{"kubeconfig": {cluster.Kubeconfig}}})
	require.NoError(t, err)
	return cluster, bucket.Service, written
}

func TestAnExpiredTokenIsRenewed(t *testing.T) {
	cluster, store, written := openWithPlugin(t)
	for _, token := range []string{"first", "second", "third"} {
		cluster.Rotate(token)
		_, err := store.Put(t.Context(), "key", []byte("written with the "+token), "1")
		require.NoError(t, err)
		require.Len(t, written, 1)
		require.Equal(t, "written with the "+token, <-written)
	}
	require.EqualValues(t, 2, cluster.Unauthorized.Swap(0))

	cluster.Revoke()
	_, err := store.Put(t.Context(), "key", []byte("x"), "1")
	require.ErrorIs(t, err, remote.ErrDenied)
	require.EqualValues(t, 2, cluster.Unauthorized.Load(), "there is only one more try")
}

func TestWhatAPluginPrintedIsNotRepeated(t *testing.T) {
	// The error of client-go's parser quotes this.
	const malformed = "token: !!int hunter2"
	cluster, store, _ := openWithPlugin(t)
	cluster.Print(malformed)
	_, err := store.Put(t.Context(), "key", []byte("x"), "1")
	require.ErrorContains(t, err, "getting credentials")
	require.NotContains(t, err.Error(), "hunter2")

	// client-go logs a renewal that fails.
	cluster.Rotate("first")
	_, err = store.Put(t.Context(), "key", []byte("x"), "1")
	require.NoError(t, err)
	cluster.Revoke()
	cluster.Print(malformed)
	log, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	require.NoError(t, err)
	defer log.Close()
	defer func(stderr *os.File) { os.Stderr = stderr }(os.Stderr)
	os.Stderr = log
	_, err = store.Put(t.Context(), "key", []byte("x"), "1")
	require.ErrorIs(t, err, remote.ErrDenied)
	logged, err := os.ReadFile(log.Name())
	require.NoError(t, err)
	require.Empty(t, string(logged))
}
