package sandbox

import (
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFilesReadsOnlyRegularFiles(t *testing.T) {
	dir := t.TempDir()
	Write(t, dir, "folder/file", "text")
	Link(t, "/nowhere", dir, "links/dangling")
	Mkdir(t, dir, "empty")
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o600))
	assert.Equal(t, map[string]string{"folder/file": "text", "links/dangling": "/nowhere", "fifo": ""}, Files(t, dir))
	assert.Equal(t, map[string]string{dir + "/folder/file": "text"}, FilesByPath(t, dir+"/folder", dir+"/absent"))
}

func TestProgram(t *testing.T) {
	type obj = map[string]any
	resources := obj{"a": Resource("queue", obj{"password": Secret("hunter2")}), "b": Resource("queue", nil, obj{"protect": true})}
	assert.JSONEq(t, `{"name": "shop", "runtime": "yaml", "outputs": {"one": 1}, "resources": {
		"a": {"type": "queue", "properties": {"password": {"fn::secret": "hunter2"}}},
		"b": {"type": "queue", "options": {"protect": true}}
	}}`, Program(t, "shop", resources, obj{"outputs": obj{"one": 1}}))
}

// complaints is a test that hands on its errors, and does not fail.
type complaints struct {
	testing.TB
	made chan string
}

func (c complaints) Errorf(format string, args ...any) { c.made <- fmt.Sprintf(format, args...) }

func TestTheFenceFailsATestThatReachesOut(t *testing.T) {
	test := complaints{t, make(chan string, 1)}
	fence, err := url.Parse(startFence(test))
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://cloud.invalid", nil)
	require.NoError(t, err)
	_, err = (&http.Transport{Proxy: http.ProxyURL(fence)}).RoundTrip(request) //nolint:bodyclose // There is no response.
	require.ErrorContains(t, err, "Forbidden")
	assert.Equal(t, "a command has tried to reach cloud.invalid:443", <-test.made)
}
