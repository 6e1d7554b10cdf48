package projects

import (
	"os"
	"path/filepath"
	"strings"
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

func TestAYAMLProgramInTheProjectFileChangesNoSetting(t *testing.T) {
	const text = "resources:\n  q: {type: a:b:C, properties: {url: &url 's3://state'}}\nname: shop\nruntime: yaml\nbackend: {url: *url}\nstackConfigDir: stacks\n"
	for name, saved := range map[string]string{"clean": text, "from Windows": "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n")} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "Pulumi.yaml"), []byte(saved), 0o600))
		found, err := Find(dir)
		require.NoError(t, err, name)
		require.Equal(t, []string{"shop", "s3://state", "stacks"}, []string{string(found.Name), found.Backend(), found.StackConfigDir}, name)
	}
}
