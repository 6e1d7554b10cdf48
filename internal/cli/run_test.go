package cli

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The CLI here is a script that writes down its environment.
func TestARunPassesItsFlagsOnAndLogsNoSecret(t *testing.T) {
	dir := t.TempDir()
	script := "#!/bin/sh\n[ \"$1\" = version ] && echo v9.0.0 && exit\nexport -p >\"$0.env\"\necho \"$PLUNGE_TOKEN $PULUMI_ACCESS_TOKEN\" >\"$0.tokens\"\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "pulumi"), []byte(script), 0o700))
	t.Setenv("PULUMI_HOME", filepath.Join(dir, "pulumi-home"))
	before := os.Environ()
	a := appWith(t, "PATH="+dir, "PLUNGE_HOME="+filepath.Join(dir, "home"), "PULUMI_CONFIG_PASSPHRASE=open-sesame")
	var log strings.Builder
	a.Log = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))

	store := "plunge+file://" + t.TempDir()
	require.NoError(t, a.execute(t.Context(), []string{"config", "set", "--secret", "key", "hunter2", "--max-deletes=3", "--backend", store}))
	require.Zero(t, a.Exit)
	require.Equal(t, before, os.Environ())
	env, err := os.ReadFile(filepath.Join(dir, "pulumi.env"))
	require.NoError(t, err)
	require.Regexp(t, `PLUNGE_MAX_DELETES=['"]?3`, string(env))

	for _, want := range []string{"store=" + store, "using this process as the host", `command="config set"`} {
		require.Contains(t, log.String(), want)
	}
	tokens, err := os.ReadFile(filepath.Join(dir, "pulumi.tokens"))
	require.NoError(t, err)
	require.Len(t, strings.Fields(string(tokens)), 2)
	for _, secret := range append(strings.Fields(string(tokens)), "hunter2", "open-sesame") {
		require.NotContains(t, log.String(), secret)
	}
}
