package process

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/projects"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/settings"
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
		p := Process{App: appWith(t, "PLUNGE_PROGRAM_COMMIT=abc"), invocation: agent.Parse(nil, strings.Fields(command))}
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
		stack, err := ParseStackName(c.name, c.project)
		if c.want == "" {
			require.Error(t, err, c.name)
		} else {
			require.NoError(t, err)
			require.Equal(t, c.want, stack.String())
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
		p, tries := Process{App: appWith(t), wait: c.wait}, 0
		err := p.retryAfterConflicts(t.Context(), agent.Job{}, func() (bool, error) {
			tries++
			return c.mayRepeat, c.err
		})
		require.Equal(t, c.err, err, name)
		require.Equal(t, 1, tries, name)
	}
}

// appWith returns an App with no environment but those entries.
func appWith(t *testing.T, env ...string) *App {
	s, err := settings.Parse(env)
	require.NoError(t, err)
	return NewApp(s, "v0.0.0-test")
}
