// Package plugintest gives tests a stand-in for a cluster whose user signs in with an exec plugin. It knows nothing of
// the Kubernetes API: the test supplies the handler.
package plugintest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// Cluster is a loopback server that accepts one token at a time. Its plugin is a shell script that prints a
// token with no expiry time, so a client learns only from a 401 that the token has expired.
type Cluster struct {
	// Kubeconfig is the path of a kubeconfig file that names the server and the plugin.
	Kubeconfig string
	// Unauthorized counts the requests that were answered with 401.
	Unauthorized atomic.Int64

	t        *testing.T
	output   string
	accepted atomic.Value
}

// Start starts a cluster that passes each request with the right token to handler.
func Start(t *testing.T, handler http.Handler) *Cluster {
	dir := t.TempDir()
	c := &Cluster{t: t, Kubeconfig: filepath.Join(dir, "config"), output: filepath.Join(dir, "output")}
	// client-go sends credentials only over TLS.
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != c.accepted.Load() {
			c.Unauthorized.Add(1)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	script := filepath.Join(dir, "plugin.sh")
	require.NoError(t, os.WriteFile(script, []byte(`cat "$1"`+"\n"), 0o600))
	require.NoError(t, os.WriteFile(c.Kubeconfig, fmt.Appendf(nil, `{"current-context": "c",
		"clusters": [{"name": "c", "cluster": {"server": %q, "insecure-skip-tls-verify": true}}],
		"contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
		"users": [{"name": "u", "user": {"exec": {
			"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never", "command": "sh", "args": [%q, %q]}}}]}`,
		server.URL, script, c.output), 0o600))
	c.Rotate("first")
	return c
}

// Rotate has the server accept only that token from now on, and the plugin print it.
func (c *Cluster) Rotate(token string) {
	c.Revoke()
	c.Print(fmt.Sprintf(`{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": %q}}`, token))
	c.accepted.Store("Bearer " + token)
}

// Revoke has the server accept no token.
func (c *Cluster) Revoke() { c.accepted.Store("none") }

// Print sets what the plugin prints from now on.
func (c *Cluster) Print(output string) {
	require.NoError(c.t, os.WriteFile(c.output, []byte(output), 0o600))
}
