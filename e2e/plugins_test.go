package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/sandbox"
)

// checkWrapped shows that the objects were marked, and that their deletes are vetted.
func (w *world) checkWrapped(ids ...string) {
	w.t.Helper()
	require.Equal(w.t, ids, w.ids())
	for _, id := range ids {
		require.Equal(w.t, "shop/dev", w.objects()[id].Tags["plunge-stack"], id)
	}
	tags := w.objects()[ids[0]].Tags
	w.setTags(ids[0], nil)
	w.plunge("destroy", "--yes").refused("DeleteRefusedError").says(ids[0], "carries none")
	w.setTags(ids[0], tags)
	w.ok("destroy", "--yes")
	require.Empty(w.t, w.ids())
}

var providerArchive = sync.OnceValues(func() ([]byte, error) {
	body, err := os.ReadFile(binary("provider"))
	if err != nil {
		return nil, err
	}
	var archive bytes.Buffer
	compressor, _ := gzip.NewWriterLevel(&archive, gzip.BestSpeed)
	files := tar.NewWriter(compressor)
	_ = files.WriteHeader(&tar.Header{Name: "pulumi-resource-aws", Mode: 0o755, Size: int64(len(body))})
	_, _ = files.Write(body)
	_ = files.Close()
	err = compressor.Close()
	return archive.Bytes(), err
})

func TestAFirstRunOnAnEmptyPluginCache(t *testing.T) {
	t.Parallel()
	w := bareWorld(t).with("PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION")
	archive, err := providerArchive()
	require.NoError(t, err)
	var downloads atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, r *http.Request) {
		if r.URL.Path != fmt.Sprintf("/pulumi-resource-aws-v2.0.0-%s-%s.tar.gz", runtime.GOOS, runtime.GOARCH) {
			http.NotFound(response, r)
			return
		}
		downloads.Add(1)
		http.ServeContent(response, r, "", time.Time{}, bytes.NewReader(archive))
	}))
	defer server.Close()
	w = w.with("PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES=.*=" + server.URL)
	installed := filepath.Join(w.pulumiHome, "plugins/resource-aws-v2.0.0")

	w.ok("stack", "init", "dev")
	w.program(obj{"a": res(queue, nil, obj{"version": "2.0.0"})})
	w.up()
	info, err := os.Lstat(filepath.Join(installed, "pulumi-resource-aws"))
	require.NoError(t, err)
	require.True(t, info.Mode().IsRegular(), "the real home has the real plugin")
	w.ok("plugin", "ls").says("aws", "2.0.0")
	w.up()
	require.EqualValues(t, 1, downloads.Load())

	// A destroy starts the plugin straight after it has installed it.
	w.ok("plugin", "rm", "--yes", "resource", "aws")
	require.NoDirExists(t, installed)
	w.checkWrapped("a-1")
	require.EqualValues(t, 2, downloads.Load())
}

func TestTwoVersionsAndExplicitProviders(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.install("aws", "2.0.0")
	w.program(obj{
		"east": res("pulumi:providers:aws", obj{"region": "east"}, obj{"version": "1.0.0"}),
		"west": res("pulumi:providers:aws", obj{"region": "west"}, obj{"version": "1.0.0"}),
		"a":    res(queue, nil, obj{"provider": "${east}"}),
		"b":    res(queue, nil, obj{"provider": "${west}"}),
	})
	w.up()
	// A YAML program has one version of a package, so the second comes from an earlier run.
	w.program(obj{"c": res(queue, nil, obj{"version": "2.0.0"})})
	w.up("--target", w.urn(queue, "c"))

	from := len(w.log())
	// A preview would start each provider once more.
	w.ok("refresh", "--yes", "--skip-preview")
	plugins, processes := map[string]string{}, map[int]bool{}
	for _, call := range w.log()[from:] {
		plugins[call.ID], processes[call.Pid] = strings.TrimPrefix(call.Plugin, w.pulumiHome+"/plugins/"), true
	}
	require.Equal(t, map[string]string{"a-1": "resource-aws-v1.0.0", "b-1": "resource-aws-v1.0.0", "c-1": "resource-aws-v2.0.0"}, plugins)
	require.Len(t, processes, 3, "each instance has its own process")
	require.Equal(t, []string{"east", "west"}, []string{w.objects()["a-1"].Region, w.objects()["b-1"].Region})
	w.checkWrapped("a-1", "b-1", "c-1")
}

func TestAParameterizedProvider(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.install("any", "1.0.0")
	sandbox.DeclareAWS(t, w.dir, "any", "1.0.0", "parameter")
	w.ok("stack", "init", "dev")
	w.program(obj{"a": res(queue)})
	w.ok("up", "--yes")
	w.checkWrapped("a-1")
}

func TestAProviderWithAPathInTheProject(t *testing.T) {
	t.Parallel()
	for name, declaration := range map[string]obj{
		"plugins.providers": {"plugins": obj{"providers": []obj{{"name": "aws", "path": "./local"}}}},
		"packages":          {"packages": obj{"aws": "./local"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.link(binary("provider"), "project/local/pulumi-resource-aws")
			w.program(obj{
				"west": res("pulumi:providers:aws", obj{"region": "west"}),
				"a":    res(queue), "b": res(queue, nil, obj{"provider": "${west}"}),
			}, declaration)
			w.ok("up", "--yes")
			require.Equal(t, []string{region, "west"}, []string{w.objects()["a-1"].Region, w.objects()["b-1"].Region})
			w.checkWrapped("a-1", "b-1")
			for _, call := range w.log() {
				require.Equal(t, filepath.Join(w.dir, "local"), call.Plugin)
			}
		})
	}
}

func TestAProviderOnPATH(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.link(binary("provider"), "ambient/pulumi-resource-aws")
	w = w.with("PATH=" + w.env["PATH"] + ":" + w.root + "/ambient")
	w.ok("stack", "init", "dev")
	w.program(obj{"a": res(queue)})
	w.up()
	w.checkWrapped("a-1")
}

func TestARemoteComponent(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.install("sites", "1.0.0")
	w.program(obj{
		"west": res("pulumi:providers:aws", obj{"region": "west"}),
		"docs": res("sites:index/site:Site", obj{"value": "x"}, obj{"providers": []string{"${west}"}}),
	})
	w.ok("up", "--yes")
	child := w.objects()["docs-jobs-1"]
	require.Equal(t, "sites:index/site:Site+24"+queue+"::docs-jobs", child.Tags["plunge-urn"])
	require.Equal(t, "west", child.Region)
	w.checkWrapped("docs-jobs-1")
}

func TestAProviderThatGoesRoundPlungeGetsNoStep(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue)})
	w.link(binary("provider"), "debugged/pulumi-resource-aws")
	debugged := w.spawn(w.root + "/debugged/pulumi-resource-aws")
	debugged.await("\n")
	round := w.with("PULUMI_DEBUG_PROVIDERS=aws:" + strings.TrimSpace(debugged.stdout.String()))
	calls := w.watch()
	round.plunge("destroy", "--yes").refused("UnwrappedProviderError")
	w.program(obj{"a": res(queue, obj{"value": "new"})})
	round.plunge("up", "--yes", "--skip-preview").refused("UnwrappedProviderError")
	require.Empty(t, calls(mutations...))
	require.NoError(t, debugged.cmd.Process.Kill())
	debugged.wait()
}

func TestSchemasStayCached(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue)})
	cached, _ := filepath.Glob(filepath.Join(w.pulumiHome, "*/*aws-1.0.0*.json"))
	require.Len(t, cached, 1)
	before, err := os.Stat(cached[0])
	require.NoError(t, err)
	w.ok("preview")
	after, err := os.Stat(cached[0])
	require.NoError(t, err)
	require.True(t, os.SameFile(before, after), "the CLI fetched the schema again")
}
