package projects

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFind(t *testing.T) {
	root := t.TempDir()
	below := filepath.Join(root, "app")
	require.NoError(t, os.Mkdir(below, 0o700))
	outside, err := Find(below)
	require.NoError(t, err)
	require.Equal(t, Project{WorkDir: below}, outside)
	require.Empty(t, outside.Backend())

	file := filepath.Join(root, "Pulumi.yaml")
	require.NoError(t, os.WriteFile(file, []byte("name: shop\nruntime: yaml\nmain: app\nbackend: {url: 's3://state'}\n"), 0o600))
	project, err := Find(below)
	require.NoError(t, err)
	require.Equal(t, []string{file, "s3://state", below}, []string{project.Path, project.Backend(), project.ProgramDir()})
	require.Equal(t, []string{filepath.Join(below, "plan.json"), "/plan.json"}, []string{project.Resolve("plan.json"), project.Resolve("/plan.json")})

	_, err = Find(filepath.Join(root, "absent"))
	require.ErrorIs(t, err, os.ErrNotExist)
}
