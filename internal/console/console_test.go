package console

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhatReachesStderr(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	require.NoError(t, err)
	defer file.Close()
	defer func(real *os.File) { os.Stderr = real }(os.Stderr)
	os.Stderr = file

	require.NoError(t, Notify("a message"))
	NewLog(false).Error("discarded")
	NewLog(true).Debug("an event", "path", "two\nlines")
	written, err := os.ReadFile(file.Name())
	require.NoError(t, err)
	require.Regexp(t, `^plunge: a message\ntime=\S+ level=DEBUG msg="an event" side=job pid=\d+ path="two\\nlines"\n$`, string(written))
}
