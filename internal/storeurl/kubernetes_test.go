package storeurl

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/stores"
)

type secret struct {
	Metadata metav1.ObjectMeta
	Data     map[string][]byte
}

// lastSecret returns a function that gives the Secret as the server answered the last write.
func lastSecret(t *testing.T, proxy *rig.Proxy) func() secret {
	var last atomic.Pointer[bytes.Buffer]
	proxy.Set(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		r.Header.Del("Accept-Encoding")
		answer := httptest.NewRecorder()
		if pass.ServeHTTP(answer, r); r.Method != http.MethodGet {
			last.Store(answer.Body)
		}
		w.Header().Set("Content-Type", "application/json")
		rig.Answer(answer.Code, answer.Body.String())(w, r, pass)
	})
	return func() (s secret) {
		require.NoError(t, json.Unmarshal(last.Load().Bytes(), &s))
		return s
	}
}

func testSecrets(t *testing.T, server rig.Store, proxy *rig.Proxy) {
	last := lastSecret(t, proxy)
	for query, estate := range map[string]string{"": rig.Bucket, "&estate=blue": "blue"} {
		access := server.Via(proxy.URL, "secrets-"+estate)
		access.URL += query
		records := recordsAt(t, access)
		version, err := records.Create(t.Context(), "stacks/shop/dev/secrets", []byte("first"))
		require.NoError(t, err)
		require.Equal(t, estate, last().Metadata.Labels["tofu-estate"])
		_, err = records.Update(t.Context(), "stacks/shop/dev/secrets", []byte("second"), version)
		require.NoError(t, err)
		require.Equal(t, estate, last().Metadata.Labels["tofu-estate"])
		require.Equal(t, "secrets-"+estate+"/.pulumi/records/stacks/shop/dev/secrets", last().Metadata.Annotations["plunge-key"])
		require.Equal(t, map[string][]byte{"record": []byte("second")}, last().Data)
	}
	// The name is the stored format: a change to it would lose every record.
	_, err := recordsAt(t, server.Via(proxy.URL, "")).Create(t.Context(), "key", []byte("x"))
	require.NoError(t, err)
	require.Equal(t, "plunge-9af85a0d12db285b2479013631ca1b9c146d151a", last().Metadata.Name)
	require.Equal(t, "56fcde04fb6131258d5b0e7a3c7b520b6238c932", last().Metadata.Labels["plunge-folder-2"])
}

func testSecretSizes(t *testing.T, server rig.Store, proxy *rig.Proxy) {
	last := lastSecret(t, proxy)
	records := recordsAt(t, server.Via(proxy.URL, "sizes"))
	noise := func(size int) string {
		raw := make([]byte, size)
		_, _ = rand.Read(raw)
		return base64.StdEncoding.EncodeToString(raw)
	}
	value := noise(800 << 10)
	for key, body := range map[string]string{"text": strings.Repeat("a line of a manifest\n", 200_000), "input-and-output": value + `, "outputs": ` + value} {
		_, err := records.Create(t.Context(), key, []byte(body))
		require.NoError(t, err, key)
		require.Contains(t, last().Data, "record.zst")
		object, err := records.Get(t.Context(), key)
		require.NoError(t, err)
		require.True(t, body == string(object.Body))
	}
	proxy.Take()
	_, err := records.Create(t.Context(), "huge", []byte(noise(1100<<10)))
	require.ErrorIs(t, err, stores.ErrTooLarge)
	require.Empty(t, proxy.Take())
}

func testSecretPaging(t *testing.T, server rig.Store, proxy *rig.Proxy) {
	records := recordsAt(t, server.Via(proxy.URL, "paging"))
	for i := range 5 {
		_, err := records.Create(t.Context(), fmt.Sprint("stacks/", i), []byte("x"))
		require.NoError(t, err)
	}
	var expired atomic.Bool
	proxy.Set(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		query := r.URL.Query()
		if query.Has("continue") && expired.CompareAndSwap(false, true) {
			w.Header().Set("Content-Type", "application/json")
			rig.Answer(http.StatusGone, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "Expired", "code": 410}`)(w, r, pass)
			return
		}
		query.Set("limit", "2")
		r.URL.RawQuery = query.Encode()
		pass.ServeHTTP(w, r)
	})
	entries, err := records.List(t.Context(), "stacks/")
	require.NoError(t, err)
	require.Len(t, entries, 5)
	require.True(t, expired.Load())
}

// The plugin first prints a token that the server does not know, and after that the right one.
func testExecPlugin(t *testing.T, server rig.Store, _ *rig.Proxy) {
	dir := t.TempDir()
	script, kubeconfig := filepath.Join(dir, "plugin.sh"), filepath.Join(dir, "config")
	require.NoError(t, os.WriteFile(script, []byte(`token=expired
if [ -e "$0.ran" ]; then token=`+rig.Admin+`; fi
touch "$0.ran"
printf '{"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential", "status": {"token": "%s"}}' "$token"
`), 0o600))
	require.NoError(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, `{"current-context": "c",
		"clusters": [{"name": "c", "cluster": {"server": %q, "insecure-skip-tls-verify": true}}],
		"contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
		"users": [{"name": "u", "user": {"exec": {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "sh", "args": [%q]}}}]}`,
		server.Server, script), 0o600))
	access := server.Via(server.Server, "plugin")
	access.Env = []string{"KUBECONFIG=" + kubeconfig}
	_, err := recordsAt(t, access).Create(t.Context(), "key", []byte("x"))
	require.NoError(t, err)
}
