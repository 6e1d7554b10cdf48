package cli

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/projects"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
)

func TestTheSettingsFitTheCommand(t *testing.T) {
	const all, refused = protocol.RefreshAll, true
	for _, c := range []struct {
		command string
		applies bool
		refresh protocol.RefreshMode
		// withDriftGuard is what happens under --no-overwrite-drift.
		withDriftGuard bool
	}{
		{"up", true, all, !refused},
		{"preview", false, all, !refused},
		{"up --refresh", true, "", refused},
		{"preview --refresh=false", false, "", refused},
		{"destroy", true, "", !refused},
		{"destroy --preview-only", false, "", !refused},
	} {
		invocation, chosen := agent.Parse(nil, strings.Fields(c.command)), protocol.Settings{Refresh: all}
		got, err := fitToCommand(chosen, invocation, projects.Project{})
		require.NoError(t, err)
		require.Equal(t, protocol.Settings{Applies: c.applies, Refresh: c.refresh}, got, c.command)

		chosen.Guards.NoOverwriteDrift = true
		_, err = fitToCommand(chosen, invocation, projects.Project{})
		require.Equal(t, c.withDriftGuard, refusal.Is(err, refusal.GuardRefused), c.command)
	}
}

func TestOnlyACommandThatDeploysChecksTheProgramsVersion(t *testing.T) {
	for command, fails := range map[string]bool{"up": true, "preview": true, "destroy": false, "stack ls": false} {
		p := process{app: appWith(t, "PLUNGE_PROGRAM_COMMIT=abc"), invocation: agent.Parse(nil, strings.Fields(command))}
		require.Equal(t, fails, p.checkSettings() != nil, command)
	}
}

func TestWhichStackANameMeans(t *testing.T) {
	shop := projects.Project{Project: &workspace.Project{Name: "shop"}}
	for _, c := range []struct {
		name    string
		project projects.Project
		want    string
	}{
		{"dev", shop, "shop/dev"}, {"organization/dev", shop, "shop/dev"}, {"blog/dev", shop, "blog/dev"},
		{"organization/blog/dev", projects.Project{}, "blog/dev"},
		{"dev", projects.Project{}, ""}, {"", shop, ""}, {"acme/blog/dev", shop, ""},
	} {
		stack, err := parseStackName(c.name, c.project)
		if c.want == "" {
			require.Error(t, err, c.name)
		} else {
			require.NoError(t, err)
			require.Equal(t, c.want, stack.String())
		}
	}
}

func TestTheArgumentsOfClaimAndRelease(t *testing.T) {
	release := func(id, from string) retagCommand {
		return retagCommand{request: protocol.RetagRequest{Release: true, ID: id, From: from}}
	}
	for _, c := range []struct {
		command         retagCommand
		args            string
		idGiven         bool
		from, complaint string
	}{
		{command: retagCommand{all: true}},
		{command: retagCommand{}, args: "urn"},
		{command: release("i-1", " organization/shop/old"), args: "urn", idGiven: true, from: "shop/old"},
		{command: retagCommand{all: true}, args: "urn", complaint: "not both"},
		{command: retagCommand{}, complaint: "one URN"},
		{command: retagCommand{}, args: "urn urn", complaint: "one URN"},
		{command: release("", ""), args: "urn", idGiven: true, complaint: "--id is empty"},
		{command: release("", "shop/old"), args: "urn", complaint: "go with --id"},
	} {
		if err := c.command.takeArguments(strings.Fields(c.args), c.idGiven); c.complaint != "" {
			require.ErrorContains(t, err, c.complaint)
		} else {
			require.NoError(t, err)
			require.Equal(t, []string{c.args, c.from}, []string{string(c.command.request.URN), c.command.request.From})
		}
	}
}

func TestWhenACommandIsNotTriedAgain(t *testing.T) {
	conflict := refusal.New(refusal.RecordConflict, "another run")
	for name, c := range map[string]struct {
		err       error
		wait      time.Duration
		mayRepeat bool
	}{
		"success":         {nil, time.Hour, true},
		"another error":   {errors.New("failed"), time.Hour, true},
		"another refusal": {refusal.New(refusal.GuardRefused, "too many"), time.Hour, true},
		"no --wait":       {conflict, 0, true},
		"not repeatable":  {conflict, time.Hour, false},
	} {
		p, tries := process{app: appWith(t), wait: c.wait}, 0
		err := p.retryAfterConflicts(t.Context(), agent.Job{}, func() (bool, error) {
			tries++
			return c.mayRepeat, c.err
		})
		require.Equal(t, c.err, err, name)
		require.Equal(t, 1, tries, name)
	}
}

// The CLI here is a script that writes down its environment.
func TestARunPassesItsFlagsOnAndLogsNoSecret(t *testing.T) {
	dir := t.TempDir()
	script := "#!/bin/sh\n[ \"$1\" = version ] && echo v9.0.0 && exit\nexport -p >\"$0.env\"\necho \"$PLUNGE_TOKEN $PULUMI_ACCESS_TOKEN\" >\"$0.tokens\"\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "pulumi"), []byte(script), 0o700))
	t.Setenv("PULUMI_HOME", filepath.Join(dir, "pulumi-home"))
	before := os.Environ()
	a := appWith(t, "PATH="+dir, "PLUNGE_HOME="+filepath.Join(dir, "home"), "PULUMI_CONFIG_PASSPHRASE=open-sesame")
	var log strings.Builder
	a.log = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))

	store := "plunge+file://" + t.TempDir()
	require.NoError(t, a.execute(t.Context(), []string{"config", "set", "--secret", "key", "hunter2", "--max-deletes=3", "--backend", store}))
	require.Zero(t, a.exit)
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
