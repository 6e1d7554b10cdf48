package agent

import (
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/environ"
	"github.com/plunge-iac/plunge/internal/projects"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
)

// parseShell reads a command line that may begin with settings of variables.
func parseShell(t *testing.T, commandLine string) Invocation {
	args, err := shellquote.Split(commandLine)
	require.NoError(t, err)
	var env []string
	for ; len(args) > 0 && strings.HasPrefix(args[0], "PULUMI_"); args = args[1:] {
		env = append(env, args[0])
	}
	return Parse(env, args)
}

func checkEach[T any](t *testing.T, cases map[string]T, got func(*testing.T, Invocation) T) {
	for commandLine, want := range cases {
		t.Run(commandLine, func(t *testing.T) { require.Equal(t, want, got(t, parseShell(t, commandLine))) })
	}
}

func TestWhichCommandsNeedTheGuards(t *testing.T) {
	checkEach(t, map[string]bool{
		"up": true, "destroy": true, "preview": true, "refresh --yes": false, "import a:b:C name id": false, "stack ls": false,
	}, func(_ *testing.T, v Invocation) bool { return v.MayDelete() })
}

func TestWhichCommandsRunWithoutPlunge(t *testing.T) {
	checkEach(t, map[string]bool{
		"": true, "version": true, "--version": true, "up --help": true, "up -yh": true, "help up": true, "completion bash": true,
		"__complete up --y": true, "frobnicate --help": true, "stack export --at --help --help": true,

		"up -m -hotfix": false, "up -m --help": false, "up -m -h": false, "up -ymh": false, "up -yfm -h": false, "up -- --help": false,
		"up --help --help=false": false, "PULUMI_OPTION_HELP=true up": false, "-s version up": false, "-m -- up": false,
		"--no-such-flag=1 up": false, "frobnicate --label --help": false, "do a:b:C create --help": false, "-- version": false,
	}, func(_ *testing.T, v Invocation) bool { return v.NeedsNoBackend() })
}

func TestWhichCommandsGetTheDefaultRefresh(t *testing.T) {
	checkEach(t, map[string]bool{
		"up": true, "update": true, "pre": true, "up -m '-remove x'": true, "up -m --refresh=false": true, "up -m -r": true,
		"up -m -turn": true, "up -ymr": true, "up -t '**'": true, "PULUMI_OPTION_REFRESH= up": true, "up --run-program": true,

		"up -r": false, "up -yr": false, "up -yr=false": false, "up -m -- --refresh=false": false, "PULUMI_OPTION_REFRESH=false up": false,
		"destroy": false,
	}, func(_ *testing.T, v Invocation) bool { return v.GetsDefaultRefresh(projects.Project{}) })
}

func TestWhichCommandsChangeTheStore(t *testing.T) {
	checkEach(t, map[string]bool{
		"stack init": true, "stack new": true, "stack setup": true, "stack rm": true, "state mv": true, "dn": true,
		"up -m --preview-only": true, "PULUMI_OPTION_DRY_RUN=true up": true, "PULUMI_OPTION_PREVIEW_ONLY=true up": true,

		"destroy --preview-only": false, "PULUMI_OPTION_PREVIEW_ONLY=true destroy": false, "stack -s rm ls": false, "state get": false,
	}, func(_ *testing.T, v Invocation) bool { return v.changes() })
}

func TestWhichCommandsAreRefused(t *testing.T) {
	const allowed, unknown, unsupported = refusal.Name(""), refusal.UnsupportedCLI, refusal.UnsupportedOnRecords
	checkEach(t, map[string]refusal.Name{
		"up template": allowed, "stack": allowed, "env frobnicate": allowed, "do a:b:C read id --stateless": allowed,
		"do a:b:C delete id --stateless --dry-run": allowed, "do a:b:C create --stateless --help": allowed, "stack rm -s --remove-backups": allowed,

		"frobnicate": unknown, "stack frobnicate": unknown, "state frobnicate --yes": unknown,

		"do a:b:C create --stateless --name --help": unsupported, "PULUMI_OPTION_STATELESS=1 do a:b:C delete id": unsupported,
		"do a:b:C create --enabled --stateless": unsupported, "stack delete --remove-backups": unsupported, "-Q stack migrate": unsupported,
	}, func(_ *testing.T, v Invocation) refusal.Name {
		if err := v.CheckAllowed(); err != nil {
			return err.(*refusal.Error).Name //nolint:errorlint // it is not wrapped
		}
		return allowed
	})
}

func TestTheDefaultSecretsProviderIsSpeltOut(t *testing.T) {
	checkEach(t, map[string]string{
		"stack init dev --secrets-provider default": "stack init --secrets-provider=passphrase dev",
		"up --secrets-provider=":                    "up --secrets-provider=passphrase",
		"up --secrets-provider awskms://k":          "up --secrets-provider awskms://k",
		"up -m --secrets-provider default":          "up -m --secrets-provider default",
		"up -m --secrets-provider=default":          "up -m --secrets-provider=default",
		"up -m -- --secrets-provider=default":       "up --secrets-provider=passphrase -m --",
	}, func(_ *testing.T, v Invocation) string {
		return strings.Join(v.argsForCLI(), " ")
	})
}

func TestTheNameOfACommandHasNoArgument(t *testing.T) {
	checkEach(t, map[string]string{
		"config set --secret key hunter2": "config set", "-s dev update -m text": "up", "stack rm dev": "stack remove", "hunter2": "", "do a:b:C create": "do",
	}, func(_ *testing.T, v Invocation) string { return v.Name() })
}

func TestWhatKindOfCommandItIs(t *testing.T) {
	checkEach(t, map[string]string{
		"up": "providers stacks deploys again", "preview": "providers stacks deploys again", "import a:b:C n id": "providers stacks deploys again",
		"destroy": "providers stacks again", "refresh": "providers stacks again", "watch": "providers stacks deploys",
		"config get k": "stacks again", "state edit": "stacks", "stack import": "stacks", "stack import --file f": "stacks again",
		"plugin ls": "again", "install": "again", "about": "again backend", "stack": "stacks again backend",
		"stack ls --json": "stacks again json", "PULUMI_OPTION_JSON=true preview": "providers stacks deploys again json",
	}, func(_ *testing.T, v Invocation) string {
		return namesOfTrue("providers stacks deploys again json backend",
			v.runsProviders(), v.UsesStacks(), v.Deploys(), v.CanRunAgain(), v.PrintsJSON(), v.printsBackend())
	})
}

func TestWhatTheHostIsToldOfACommand(t *testing.T) {
	checkEach(t, map[string]string{
		"up": "", "stack ls": "", "stack export": "repairing", "stack rm": "repairing", "stack import": "repairing replaces",
		"state repair": "repairing", "state edit": "repairing", "state delete urn": "repairing hides",
	}, func(_ *testing.T, v Invocation) string {
		host := v.describeTo(protocol.Settings{})
		return namesOfTrue("repairing hides replaces", host.AllowsMissingReferences, host.HidesLostParents, host.ReplacesState)
	})
}

func TestTheHostIsToldOfTargetsInFlagsAndInVariables(t *testing.T) {
	checkEach(t, map[string]string{
		"up": "", "up -t a": "targets", "PULUMI_OPTION_TARGET=a up": "targets", "PULUMI_OPTION_TARGET= up": "", "PULUMI_OPTION_TARGET= up -t a": "targets",
		"PULUMI_OPTION_TARGET_REPLACE=a preview": "targets", "PULUMI_OPTION_EXCLUDE=a up": "excludes",
		"PULUMI_OPTION_EXCLUDE_PROTECTED=true destroy": "excludes", "PULUMI_OPTION_EXCLUDE_PROTECTED=false destroy": "",
		"PULUMI_OPTION_EXCLUDE_PROTECTED=true up": "",
	}, func(_ *testing.T, v Invocation) string {
		host := v.describeTo(protocol.Settings{})
		return namesOfTrue("targets excludes", host.HasTargets, host.HasExcludes)
	})
}

func TestTheHostIsToldOfAFlagThatHidesBehindItsVariable(t *testing.T) {
	checkEach(t, map[string]string{
		"up": "", "PULUMI_OPTION_CONTINUE_ON_ERROR=false up": "",
		"PULUMI_OPTION_CONTINUE_ON_ERROR=false up --continue-on-error":           "on",
		"PULUMI_OPTION_CONTINUE_ON_ERROR=true destroy --continue-on-error=false": "off",
	}, func(_ *testing.T, v Invocation) string {
		on := v.describeTo(protocol.Settings{}).ContinuesOnError
		return namesOfTrue("on off", on != nil && *on, on != nil && !*on)
	})
}

func namesOfTrue(names string, values ...bool) string {
	var on []string
	for i, name := range strings.Fields(names) {
		if values[i] {
			on = append(on, name)
		}
	}
	return strings.Join(on, " ")
}

func TestTheCLIsVariables(t *testing.T) {
	for _, c := range []struct{ command, users, variable, want string }{
		{"up", "PULUMI_BACKEND_URL=s3://b", "PULUMI_BACKEND_URL", "http://127.0.0.1:1"},
		{"up", "PULUMI_DISABLE_JOURNALING=true", "PULUMI_DISABLE_JOURNALING", ""},
		{"up", "PULUMI_OPTION_SECRETS_PROVIDER=default", "PULUMI_OPTION_SECRETS_PROVIDER", "passphrase"},
		{"up", "PULUMI_OPTION_SECRETS_PROVIDER=awskms://k", "PULUMI_OPTION_SECRETS_PROVIDER", "awskms://k"},
		{"up", "PULUMI_JOURNALING_BATCH_PERIOD=50", "PULUMI_JOURNALING_BATCH_PERIOD", "50"},
		{"up", "PULUMI_CONSOLE_DOMAIN=example.com", "PULUMI_CONSOLE_DOMAIN", ""},
		{"about", "PULUMI_CONSOLE_DOMAIN=example.com", "PULUMI_CONSOLE_DOMAIN", "127.0.0.1:1"},
		{"up", "A=1", "PULUMI_OPTION_DISABLE_INTEGRITY_CHECKING", ""},
		{"state repair", "A=1", "PULUMI_OPTION_DISABLE_INTEGRITY_CHECKING", "true"},
	} {
		users, overlay := environ.Env{c.users}, environ.Overlay{}
		pointAtPlunge(overlay, users, parseShell(t, c.command), "/home", "http://127.0.0.1:1", "token")
		env, err := users.WithOverlay(overlay)
		require.NoError(t, err)
		require.Equal(t, c.want, env.Get(c.variable), "%+v", c)
	}
}
