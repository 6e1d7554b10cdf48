package cli

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/settings"
)

// appWith returns an app with no environment but those entries.
func appWith(t *testing.T, env ...string) *app {
	s, err := settings.Parse(env)
	require.NoError(t, err)
	return newApp(s)
}

func TestOnlyAnEmptyFlagIsRefused(t *testing.T) {
	for commandLine, complaint := range map[string]string{
		"run --allow-older-program":               "",
		"claim --take-from-store=0123456789ab":    "",
		"stack adopt --wait=1m":                   "",
		"cloud-policy aws --backend=x":            "",
		"version --max-deletes=":                  "",
		"login --max-deletes=0":                   "",
		"logout --backend=x":                      "",
		"status --wait=1m":                        "",
		"doctor --take-from-store=0123456789ab":   "",
		"stack eject --allow-older-program=false": "",
		"run --max-deletes=":                      "--max-deletes is empty",
		"status --wait=":                          "--wait is empty",
		"run --backend=":                          "--backend is empty",
	} {
		a := appWith(t)
		cmd, args, err := a.newRoot().Find(strings.Fields(commandLine))
		require.NoError(t, err)
		require.NoError(t, cmd.ParseFlags(args))
		if err := a.applyGlobalFlags(cmd); complaint == "" {
			require.NoError(t, err, commandLine)
		} else {
			require.ErrorContains(t, err, complaint)
		}
	}
}

func TestShellenvCarriesEveryFlag(t *testing.T) {
	values := map[string]string{"backend": "plunge+file:///srv/state", "take-from-store": "0123456789ab", "wait": "1m", "max-deletes": "0"}
	values["report"] = "/srv/report.json"
	args, want := []string{"shellenv"}, []string{}
	for _, flag := range settings.Flags {
		if flag.IsSwitch {
			values[flag.Name] = "true"
		}
		args, want = append(args, "--"+flag.Name+"="+values[flag.Name]), append(want, "export "+flag.Variable+"='"+values[flag.Name]+"';")
	}
	var script bytes.Buffer
	root := appWith(t, "PLUNGE_HOME="+t.TempDir()).newRoot()
	root.SetOut(&script)
	root.SetArgs(args)
	require.NoError(t, root.ExecuteContext(t.Context()))
	require.Subset(t, strings.Split(script.String(), "\n"), want)
}
