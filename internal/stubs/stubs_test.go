package stubs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/environ"
)

func TestTheRealProgramIsFoundPastEveryKindOfStub(t *testing.T) {
	kept, err := LastingPulumiStub(t.TempDir())
	require.NoError(t, err)
	again, err := LastingPulumiStub(filepath.Dir(kept))
	require.NoError(t, err)
	require.Equal(t, kept, again)

	unmarked, ofAnotherPlunge, notExecutable, real := t.TempDir(), t.TempDir(), t.TempDir(), t.TempDir()
	require.NoError(t, Link(filepath.Join(unmarked, "pulumi")))
	require.NoError(t, MakeFolder(ofAnotherPlunge))
	for dir, mode := range map[string]os.FileMode{ofAnotherPlunge: 0o700, notExecutable: 0o600, real: 0o700} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "pulumi"), nil, mode))
	}
	t.Chdir(real)
	path := "PATH=" + strings.Join([]string{kept, unmarked, ofAnotherPlunge, notExecutable, "."}, ":")
	_, found := LookPast(environ.Env{path}, "pulumi")
	require.False(t, found)
	got, _ := LookPast(environ.Env{path + ":" + real}, "pulumi")
	require.Equal(t, filepath.Join(real, "pulumi"), got)
}

func TestMirror(t *testing.T) {
	from, to := t.TempDir(), filepath.Join(t.TempDir(), "new")
	for _, name := range []string{"linked", "own"} {
		require.NoError(t, os.WriteFile(filepath.Join(from, name), nil, 0o600))
	}
	require.NoError(t, Mirror(from, to, "own"))
	target, err := os.Readlink(filepath.Join(to, "linked"))
	require.NoError(t, err)
	require.Equal(t, filepath.Join(from, "linked"), target)
	require.NoFileExists(t, filepath.Join(to, "own"))
	require.NoError(t, Mirror(filepath.Join(from, "absent"), to))
}
