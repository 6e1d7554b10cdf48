package stackstores

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/projects"
	"github.com/plunge-iac/plunge/internal/storeurl"
	"github.com/plunge-iac/plunge/records"
)

func load(t *testing.T, text string) (File, error) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, FileName), []byte(text), 0o600))
	return Load(projects.Project{Path: filepath.Join(dir, "Pulumi.yaml"), Project: &workspace.Project{Name: "shop"}})
}

func TestTheMostParticularEntryDecides(t *testing.T) {
	file, err := load(t, "\ufeff"+strings.ReplaceAll(`stores:
  "*": plunge+file:///any
  "pr-*": plunge+file:///pr
  "pr-1*": plunge+file:///pr1
  pr-1: plunge+file:///exact
  2024: plunge+file:///number
  organization/network/prod: plunge+file:///network
`, "\n", "\r\n"))
	require.NoError(t, err)
	forHost := file.ForHost(storeurl.ForDirectory("/pr"))
	for name, want := range map[string]string{
		"shop/dev": "/any", "shop/pr-2": "/pr", "shop/pr-12": "/pr1", "shop/pr-1": "/exact", "shop/2024": "/number", "network/prod": "/network", "network/dev": "",
	} {
		project, inProject, _ := strings.Cut(name, "/")
		stack := records.Stack{Project: project, Name: inProject}
		url, isNamed := file.StoreOf(stack)
		if require.Equal(t, want != "", isNamed, name); isNamed {
			require.Equal(t, "plunge+file://"+want, url.String(), name)
		}
		require.Equal(t, want != "" && want != "/pr", forHost.Elsewhere(stack) != "", name)
	}
}

func TestAFileThatMayNotMeanWhatItSaysIsRefused(t *testing.T) {
	for text, complaint := range map[string]string{
		"store: {dev: 'plunge+file:///a'}": "has to have `stores`",
		"stores: [dev]":                    "has to have `stores`",
		"stores: {dev: 'plunge+file:///a', dev: 'plunge+file:///b'}":      "already set",
		"stores: {dev: 'plunge+file:///a', shop/dev: 'plunge+file:///b'}": "listed twice",
		"stores: {dev: 's3://bucket'}":                                    "not a plunge store",
		"stores: {'*/prod': 'plunge+file:///a'}":                          "names no stack",
		"stores: {dev: 'plunge+postgres://u:pw@db/state'}":                "PGPASSWORD",
		"stores: {dev: }":                     "dev",
		"stores: {'a b': 'plunge+file:///a'}": "names no stack",
	} {
		_, err := load(t, text)
		require.ErrorContains(t, err, complaint, text)
	}
	for _, empty := range []string{"", "# nothing yet\n", "stores:\n"} {
		file, err := load(t, empty)
		require.NoError(t, err)
		require.False(t, file.NamesStores())
	}
}
