// Package cli is plunge's commands.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/child"
	"github.com/plunge-iac/plunge/internal/environ"
	"github.com/plunge-iac/plunge/internal/plugins"
	"github.com/plunge-iac/plunge/internal/refusal"
)

// version is stamped by a release build.
var version string

// exitFailure is the code for an error that is neither the command's own nor a refusal.
const exitFailure = 1

// pulumisConflict is the text on stderr by which the Automation API, in each language, knows a ConcurrentUpdateError.
const pulumisConflict = "[409] Conflict: Another update is currently in progress."

// Main runs whatever args[0] names: plunge, plunged or a stub.
func Main(ctx context.Context, args []string) child.Exit {
	if filepath.Base(args[0]) == "plunged" {
		return child.Exit{Code: Daemon(ctx, args[1:])}
	}
	exit, err := dispatch(ctx, filepath.Base(args[0]), args[1:])
	if err == nil {
		return exit
	}
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		say("%v", refused)
		if filepath.Base(args[0]) == "pulumi" && refused.ExitCode() == refusal.ExitConflict {
			say("as Pulumi would put it: %s", pulumisConflict)
		}
		return child.Exit{Code: refused.ExitCode()}
	}
	say("error: %v", err)
	if exit.Code == 0 {
		exit.Code = exitFailure
	}
	return exit
}

func dispatch(ctx context.Context, name string, args []string) (exit child.Exit, err error) {
	if plugins.RunsUsersCode(name) {
		if err := errors.Join(environ.LiftOverlay(), forgetThisRun()); err != nil {
			return exit, err
		}
		return exit, plugins.ExecRealPlugin()
	}
	if strings.HasPrefix(name, plugins.ProviderPrefix) {
		return plugins.RunProviderStub(ctx)
	}
	if err := environ.LiftOverlay(); err != nil {
		return exit, err
	}
	if name == "pulumi" {
		noteStub()
		return runStub(ctx, args)
	}
	root := newRoot(&exit)
	if typed, _, _ := root.Find(args); typed != nil && typed.Name() == "run" {
		if err := noteRun(); err != nil {
			return exit, err
		}
	}
	if args, err = expandShortForm(ctx, root, args); err != nil {
		return exit, err
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && cmd.Name() == "shellenv" {
		fenceAfterFailure(cmd)
	}
	return exit, err
}

// say speaks on stderr, which leaves stdout to the command.
func say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "plunge:", start.Adapt(fmt.Sprintf(format, args...)))
}

func newRoot(exit *child.Exit) *cobra.Command {
	root := &cobra.Command{
		Use:   "plunge",
		Short: "Run stock Pulumi with a record for each resource, markers on live objects, and vetted deletes",
		Long: `plunge runs the stock Pulumi CLI. It keeps one record for each resource in your own store,
marks each live object with its owner, and checks that marker before any delete.

Any Pulumi command is a short form: "plunge up" is "plunge run -- pulumi up".
For the flags of one, ask it: "plunge up --help".`,
		Example: `  plunge stack init dev
  plunge up
  plunge up --yes --wait 10m
  plunge up --yes --no-replace --max-deletes 3
  plunge --backend plunge+file:///srv/state stack adopt --stack dev
  plunge run -- ./deploy.sh`,
		Version:       buildVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	addGlobalFlags(root)
	root.AddCommand(newRunCommand(exit), withPulumisHelp(newStackCommand()), newLoginCommand(), newLogoutCommand(), newDoctorCommand(), newShellenvCommand(), &cobra.Command{
		Use:   "version",
		Short: "Print plunge's version",
		Args:  cobra.NoArgs,
		Run:   func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), root.Version) },
	})
	root.AddCommand(slices.Concat(inspectionCommands(exit), ownershipCommands(), holdCommands(), policyCommands())...)
	groupCommands(root)
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	return root
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "v0.0.0-dev"
}
