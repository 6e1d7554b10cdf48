package cli

import (
	"bytes"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/child"
)

// forgetFlags has the test restore the variables that flags set.
func forgetFlags(t *testing.T) {
	for _, flag := range globalFlags {
		t.Setenv(flag.variable, "")
	}
}

func TestOnlyAnEmptyFlagIsRefused(t *testing.T) {
	for commandLine, complaint := range map[string]string{
		"run --allow-older-program":               "",
		"claim --take-from-store=0123456789ab":    "",
		"stack adopt --wait=1m":                   "",
		"cloud-policy aws --backend=x":            "",
		"version --max-deletes=0":                 "",
		"login --max-deletes=0":                   "",
		"logout --backend=x":                      "",
		"status --wait=1m":                        "",
		"doctor --take-from-store=0123456789ab":   "",
		"stack eject --allow-older-program=false": "",
		"run --max-deletes=":                      "--max-deletes is empty",
		"status --wait=":                          "--wait is empty",
		"run --backend=":                          "--backend is empty",
	} {
		forgetFlags(t)
		cmd, args, err := newRoot(new(child.Exit)).Find(strings.Fields(commandLine))
		require.NoError(t, err)
		require.NoError(t, cmd.ParseFlags(args))
		if err := applyGlobalFlags(cmd); complaint == "" {
			require.NoError(t, err, commandLine)
		} else {
			require.ErrorContains(t, err, complaint)
		}
	}
}

func TestAStoresID(t *testing.T) {
	for id, valid := range map[string]bool{"0123456789ab": true, "0123456789AB": false, "0123456789a": false, "0123456789abc": false, "true": false} {
		t.Setenv(takeFromStoreVariable, id)
		var p process
		if err := p.readVariables(); valid {
			require.NoError(t, err)
			require.Equal(t, id, p.settings.TakeFromStore)
		} else {
			require.ErrorContains(t, err, "12 lower-case hex digits")
		}
	}
}

func TestShellenvCarriesEveryFlag(t *testing.T) {
	forgetFlags(t)
	t.Setenv(homeVariable, t.TempDir())
	values := map[string]string{"backend": "plunge+file:///srv/state", "take-from-store": "0123456789ab", "wait": "1m", "max-deletes": "0"}
	args, want := []string{"shellenv"}, []string{}
	for _, flag := range globalFlags {
		if flag.isSwitch {
			values[flag.name] = "true"
		}
		args, want = append(args, "--"+flag.name+"="+values[flag.name]), append(want, "export "+flag.variable+"='"+values[flag.name]+"';")
	}
	var script bytes.Buffer
	root := newRoot(new(child.Exit))
	root.SetOut(&script)
	root.SetArgs(args)
	require.NoError(t, root.ExecuteContext(t.Context()))
	require.Subset(t, strings.Split(script.String(), "\n"), want)
}

func TestShellenvCarriesEverySettingInTheReference(t *testing.T) {
	reference, err := os.ReadFile("../../docs/reference.md")
	require.NoError(t, err)
	names := regexp.MustCompile(`PLUNGE_[A-Z_]*[A-Z]\b`).FindAllString(string(reference), -1)
	require.Contains(t, names, refreshVariable)
	for _, name := range names {
		t.Setenv(name, "value")
	}
	carried := carriedSettings("/work")
	for _, name := range names {
		isForThisProcess := slices.Contains([]string{tokenVariable, "PLUNGE_CPU_PROFILE", "PLUNGE_DURING_HOLD"}, name)
		require.Equal(t, isForThisProcess, carried[name] == "", "%s; see carriedVariables", name)
	}
	require.Equal(t, "/work/value", carried["PLUNGE_RECORD_CACHE"])
	t.Setenv("PLUNGE_RECORD_CACHE", "false")
	require.Equal(t, "false", carriedSettings("/work")["PLUNGE_RECORD_CACHE"])
}
