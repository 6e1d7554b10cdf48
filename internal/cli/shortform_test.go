package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/refusal"
)

func expand(t *testing.T, a *app, commandLine string) (string, error) {
	args, err := shellquote.Split(commandLine)
	require.NoError(t, err)
	args, err = a.expandShortForm(t.Context(), a.newRoot(), args)
	return shellquote.Join(args...), err
}

func TestTheShortForm(t *testing.T) {
	// None of these needs a question to the CLI.
	a := appWith(t)
	for given, want := range map[string]string{
		"up -m -hotfix":                                   "run -- pulumi up -m -hotfix",
		"up -m '-remove x'":                               "run -- pulumi up -m '-remove x'",
		"up -m --wait":                                    "run -- pulumi up -m --wait",
		"up -m --wait --wait 5m -y":                       "run --wait=5m -- pulumi up -m --wait -y",
		"up -yfm --no-replace":                            "run -- pulumi up -yfm --no-replace",
		"up -m -- --max-deletes 0":                        "run --max-deletes=0 -- pulumi up -m --",
		"up --refresh --max-deletes 1":                    "run --max-deletes=1 -- pulumi up --refresh",
		"--no-replace up":                                 "run --no-replace=true -- pulumi up",
		"--backend destroy -s up preview":                 "run --backend=destroy -- pulumi preview -s up",
		"--non-interactive --no-replace=false update run": "run --no-replace=false -- pulumi update --non-interactive run",
		"stack --backend x ls -a":                         "run --backend=x -- pulumi stack ls -a",
		"config set k -- --backend":                       "run -- pulumi config set k -- --backend",
		"config set --backend x k -- --backend":           "run --backend=x -- pulumi config set k -- --backend",
		"stack export --at --wait":                        "run -- pulumi stack export --at --wait",
		"do a:b:C create --name=x --max-deletes 0":        "run --max-deletes=0 -- pulumi do a:b:C create --name=x",
		"do a:b:C create --name x --max-deletes 0":        "run --max-deletes=0 -- pulumi do a:b:C create --name x",
		"up --max-deletes":                                "run --max-deletes",
		"help up":                                         "help up",
		"update --wait 1m -h":                             "help up",
		"stack rm --help":                                 "help stack remove",
		"config --help":                                   "run -- pulumi config --help",
		"help config":                                     "run -- pulumi help config",
		"gen-completion bash":                             "run -- pulumi gen-completion bash",
		"stack -h":                                        "help stack",
		"stack -s -h":                                     "run -- pulumi stack -s -h",
	} {
		got, err := expand(t, a, given)
		require.NoError(t, err, given)
		require.Equal(t, want, got, given)
	}
	for _, own := range []string{
		"", "--version", "-v", "--help", "help", "help stack adopt", "completion bash", "__complete sta", "run -- pulumi up", "version",
		"-s up status", "--backend up status --all", "claim --all --yes", "stack adopt --file up", "stack -s dev eject", "login --backend x",
	} {
		got, err := expand(t, a, own)
		require.NoError(t, err, own)
		require.Equal(t, own, got)
	}
	_, err := expand(t, a, "do a:b:C create --name --no-replace")
	require.True(t, refusal.Is(err, refusal.UnsupportedCLI), "%v", err)
}

func TestTheShortFormWithANewerCLI(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "pulumi"), []byte(`#!/bin/sh
case "$*" in
version) echo v9.0.0 ;;
*"--help=true --quiet" | "up --help=true --label "*) ;;
*) echo "error: unknown flag" >&2; exit 1 ;;
esac
`), 0o700))
	a := appWith(t, "PATH="+dir)
	for given, want := range map[string]string{
		"--quiet up --no-replace": "run --no-replace=true -- pulumi up --quiet",
		"up --quiet --no-replace": "run --no-replace=true -- pulumi up --quiet",
		"up --label --no-replace": "run -- pulumi up --label --no-replace",
	} {
		got, err := expand(t, a, given)
		require.NoError(t, err, given)
		require.Equal(t, want, got, given)
	}
	_, err := expand(t, a, "up --typo --no-replace")
	require.Error(t, err)
	require.True(t, strings.HasSuffix(err.Error(), "unknown flag"), err)
}
