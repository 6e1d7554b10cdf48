package agent

import (
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/projects"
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
