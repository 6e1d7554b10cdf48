package process

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/child"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/records"
)

func TestAReportIsWrittenWhenItsCommandBeginsAndWhenItEnds(t *testing.T) {
	path := filepath.Join(t.TempDir(), "report.md")
	written := func() string {
		body, err := os.ReadFile(path)
		require.NoError(t, err)
		return string(body)
	}
	a := appWith(t, "PLUNGE_REPORT="+path)
	require.NoError(t, a.beginReport([]string{"up", "--message", "private"}, false))
	require.Contains(t, written(), "### `up`: unfinished")

	a.noteInReport(protocol.Outcome{AtRisk: []protocol.ReaderAtRisk{{Reader: records.Stack{Project: "web", Name: "dev"}, Resource: "site", Uses: "q-1", Change: "deleted"}}})
	require.NoError(t, a.EndReport(child.Exit{Code: 1}, nil))
	ended := written()
	require.Contains(t, ended, "### `up`: failed")
	require.Contains(t, ended, "`site` of stack `web/dev` uses `q-1`")
	require.NotContains(t, ended, "private")

	require.NoError(t, a.beginReport([]string{"stack", "output"}, false))
	require.NoError(t, a.EndReport(child.Exit{}, nil))
	require.Equal(t, ended, written(), "a command with nothing to report leaves the file alone")
}

func TestABadReportFileStopsTheCommandAtOnce(t *testing.T) {
	require.ErrorContains(t, appWith(t, "PLUNGE_REPORT=report.txt").beginReport([]string{"up"}, false), "ends with .json")
	require.ErrorContains(t, appWith(t, "PLUNGE_REPORT="+filepath.Join(t.TempDir(), "missing/report.json")).beginReport(nil, true), "cannot be written")
}
