package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
	"github.com/plunge-iac/plunge/records"
)

// Each folder in testdata is a store, a project and a cloud as the plunge of that commit left them,
// without source positions. That of 075be09 marked only the aws package, and gave no names.
func TestWhatAnEarlierReleaseStored(t *testing.T) {
	t.Parallel()
	w := everyCloud(t).with(simcloud.AutonameVariable + "=1")
	require.NoError(t, os.Remove(filepath.Join(w.dir, "Pulumi.yaml")))
	require.NoError(t, os.CopyFS(w.root, os.DirFS("testdata/075be09")))
	ids := w.ids()
	require.Len(t, ids, 5)
	require.Equal(t, "hunter2\n", w.ok("stack", "output", "password", "--show-secrets").stdout)
	// The Google topic has no markers, and is still its record's to delete. The renamed one has its former name's.
	w.ok("destroy", "--preview-only").says("6 to delete")

	calls := w.watch()
	w.ok("up", "--yes")
	require.Equal(t, []string{"Update events", "Update renamed"}, calls(mutations...))
	require.Equal(t, ids, w.ids())
	require.Equal(t, records.ByMarker, w.record(w.urn(googleTopic, "events")).Ownership.By)
	w.ok("destroy", "--yes")
	require.Empty(t, w.ids())
}
