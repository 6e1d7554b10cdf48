package sandbox

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
)

// Resource is one resource of a YAML program. The extras are its properties and its options.
func Resource(token string, extras ...map[string]any) map[string]any {
	resource := map[string]any{"type": token}
	for i, extra := range extras {
		if len(extra) > 0 {
			resource[[]string{"properties", "options"}[i]] = extra
		}
	}
	return resource
}

// Secret marks a value of a YAML program as a secret.
func Secret(value any) map[string]any { return map[string]any{"fn::secret": value} }

// Program returns the text of a Pulumi.yaml with those resources, as JSON. top adds to its top level.
func Program(t testing.TB, project string, resources map[string]any, top ...map[string]any) string {
	t.Helper()
	program := map[string]any{"name": project, "runtime": "yaml", "resources": resources}
	for _, extra := range top {
		maps.Copy(program, extra)
	}
	text, err := json.MarshalIndent(program, "", "  ")
	require.NoError(t, err)
	return string(text)
}

// DeclareAWS makes a project's package aws a parameterization of another plugin.
func DeclareAWS(t testing.TB, project, plugin, version, parameter string) {
	t.Helper()
	Write(t, project, "sdks/aws/aws-0.0.0.yaml", fmt.Sprintf(
		"packageDeclarationVersion: 1\nname: %s\nversion: %s\nparameterization:\n  name: aws\n  version: 0.0.0\n  value: %s\n",
		plugin, version, base64.StdEncoding.EncodeToString([]byte(parameter))))
}

// BridgeAWS makes a project's package aws the real bridge over the real Terraform provider, with those Terraform types.
// Their tokens look like aws:index/snsTopic:SnsTopic.
func BridgeAWS(t testing.TB, home, project string, types ...string) {
	t.Helper()
	const plugin, version = "terraform-provider", "3.120.0"
	InstallProvider(t, filepath.Join(rig.Part(t, "bridge"), "pulumi-resource-"+plugin), home, plugin, version)
	includes, err := json.Marshal(types)
	require.NoError(t, err)
	DeclareAWS(t, project, plugin, version, fmt.Sprintf(`{"local":{"path":%q},"includes":%s}`, TerraformProvider(t, project, "aws"), includes))
}

// TerraformProvider writes a script under a project that runs the rig's provider of that name, and returns its path.
// The script ties the provider to its parent, since the bridge would leave it running, with or without plunge.
func TerraformProvider(t testing.TB, project, name string) string {
	t.Helper()
	found, _ := filepath.Glob(rig.Part(t, "terraform-"+name) + "/plugins/*/hashicorp/*/*/*/terraform-provider-*")
	require.Len(t, found, 1)
	tied := ""
	if setpriv, err := exec.LookPath("setpriv"); err == nil {
		tied = setpriv + " --pdeathsig KILL "
	}
	return Write(t, project, "bin/terraform-provider-"+name, "#!/bin/sh\nexec "+tied+found[0]+" \"$@\"\n")
}
