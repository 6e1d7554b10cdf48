package storechoice

import (
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/projects"
	"github.com/plunge-iac/plunge/internal/settings"
)

func chooser(t *testing.T, variables, inProject string) Chooser {
	dir := t.TempDir()
	s, err := settings.Parse(append(strings.Fields(variables), "PLUNGE_HOME="+dir, "PULUMI_CREDENTIALS_PATH="+dir))
	require.NoError(t, err)
	project := &workspace.Project{Backend: &workspace.ProjectBackend{URL: inProject}}
	return Chooser{Settings: s, Project: projects.Project{WorkDir: "/work", Path: "Pulumi.yaml", Project: project}}
}

func TestWhichStoreIsChosen(t *testing.T) {
	const a, b, flag = "plunge+file:///a", "plunge+file:///b", "--backend or PLUNGE_BACKEND_URL"
	for _, c := range []struct {
		variables, inProject, served string
		source                       string
		overridden                   int
		complaint                    string
	}{
		{variables: "PLUNGE_BACKEND_URL=" + a + " PULUMI_BACKEND_URL=" + b, inProject: b, source: flag, overridden: 2},
		{variables: "PLUNGE_BACKEND_URL=" + a + " PULUMI_BACKEND_URL=file:///a", inProject: b, source: flag},
		{variables: "PULUMI_BACKEND_URL=" + a, inProject: b, source: "PULUMI_BACKEND_URL"},
		{variables: "PULUMI_BACKEND_URL=file:///b", inProject: a, source: "Pulumi.yaml", overridden: 1},
		{inProject: "plunge+file://../a", source: "Pulumi.yaml"},
		{variables: "PULUMI_PROVIDER_PROXY=h:1", served: a, source: "plunged at h:1"},
		{variables: "PULUMI_PROVIDER_PROXY=h:1", served: a, inProject: a, source: "plunged at h:1"},

		{served: a, inProject: b, complaint: "plunged serves only"},
		{served: a, inProject: "file:///b", complaint: "would use " + a + " in its place"},
		{inProject: "https://api.pulumi.com", complaint: "in its place"},
		{variables: "PLUNGE_BACKEND_URL=file:///a", complaint: "(from " + flag + ")"},
		{variables: "PLUNGE_TOKEN_FILE=/token", complaint: "does not say where that is"},
	} {
		chooser := chooser(t, c.variables, c.inProject)
		chooser.Served = c.served
		choice, err := chooser.Choose()
		if c.complaint != "" {
			require.ErrorContains(t, err, c.complaint, "%+v", c)
			continue
		}
		require.NoError(t, err, "%+v", c)
		require.Equal(t, []any{a, c.source, c.overridden}, []any{choice.URL.String(), choice.Source, len(choice.Overridden)}, "%+v", c)
	}
}

func TestWhenAScriptHasABackendOfItsOwn(t *testing.T) {
	for variables, want := range map[string]string{
		"": "", "PULUMI_BACKEND_URL=file:///b": "file:///b", "PULUMI_BACKEND_URL=file:///a": "", "PULUMI_BACKEND_URL=plunge+file:///b": "",
		"PULUMI_BACKEND_URL=file:///b PLUNGE_INTERNAL_OVERRIDDEN=file:///b": "",
	} {
		require.Equal(t, want, chooser(t, "PLUNGE_BACKEND_URL=plunge+file:///a "+variables, "").ScriptsOwnBackend(), variables)
	}
}
