// Package cli reads the command lines of plunge and plunged, and decides from the program's name which one this process is.
// It has the root command, shell completion, and the short forms such as `plunge up`. Package commands has the commands that
// plunge adds to Pulumi's. Package process has what they share, and runs Pulumi. Package help writes the help.
//
// A stub is this same program under the name of `pulumi` or of a plugin, so that a call to that one reaches plunge first.
// A refusal is an error with which plunge declines to go on; it has an exit code of its own.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/child"
	"github.com/plunge-iac/plunge/internal/cli/commands"
	"github.com/plunge-iac/plunge/internal/cli/help"
	"github.com/plunge-iac/plunge/internal/cli/process"
	"github.com/plunge-iac/plunge/internal/environ"
	"github.com/plunge-iac/plunge/internal/plugins"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/settings"
)

// version is stamped by a release build.
var version string

// pulumiConflictText is the text on stderr by which the Automation API, in each language, knows a ConcurrentUpdateError.
const pulumiConflictText = "[409] Conflict: Another update is currently in progress."

// app is plunge's command line, in one process.
type app struct{ *process.App }

func newApp(s settings.Settings) *app { return &app{process.NewApp(s, buildVersion())} }

// Main runs whatever args[0] names: plunge, plunged or a stub. env is the process's environment.
func Main(ctx context.Context, args []string, env environ.Env) child.Exit {
	s, err := settings.Parse(env)
	defer startProfile(s.CPUProfile)()
	name := filepath.Base(args[0])
	if name == "plunged" {
		return child.Exit{Code: runDaemon(ctx, args[1:], s)}
	}
	a := newApp(s)
	if err == nil {
		err = a.dispatch(ctx, name, args)
		err = a.EndReport(a.Exit, err)
	}
	if err == nil {
		return a.Exit
	}
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		a.SayRefused(refused)
		if name == "pulumi" && refused.ExitCode() == refusal.ExitConflict {
			a.Say("as Pulumi would put it: %s", pulumiConflictText)
		}
		return child.Exit{Code: refused.ExitCode()}
	}
	a.Say("error: %v", err)
	a.Exit.Code = cmp.Or(a.Exit.Code, process.ExitFailure)
	return a.Exit
}

// dispatch does the work of the program that this process was started as: the stub of a language host, a lister, the
// stub of `pulumi`, or plunge itself. args begin with that program's path. A provider's stub never gets this far.
func (a *app) dispatch(ctx context.Context, name string, args []string) (err error) {
	if plugins.RunsUsersCode(name) {
		return plugins.ExecRealPlugin(args, a.Settings.ProgramEnv())
	}
	if name == plugins.ListerName {
		return plugins.RunLister(ctx)
	}
	// Pulumi's libraries and the clouds' SDKs read the process's own environment, so it has to match the settings.
	if err := a.Settings.Env.Install(); err != nil {
		return err
	}
	if name == "pulumi" {
		a.NoteStub()
		a.Exit, err = a.RunStub(ctx, args[1:])
		return err
	}
	return a.execute(ctx, args[1:])
}

// execute runs one of plunge's commands, or a short form such as `plunge up`, which means `plunge run -- pulumi up`.
func (a *app) execute(ctx context.Context, args []string) error {
	root := a.newRoot()
	if typed, _, _ := root.Find(args); typed != nil && typed.Name() == "run" {
		if err := a.NoteRun(); err != nil {
			return err
		}
	}
	args, err := a.expandShortForm(ctx, root, args)
	if err != nil {
		return err
	}
	if len(args) > 0 && strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) {
		a.completeBothPrograms(root)
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && cmd.Name() == "shellenv" {
		commands.FenceAfterFailure(a.App, cmd)
	}
	return err
}

func (a *app) newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "plunge",
		Short: "Run Pulumi with no lock on the stack, and no delete of what the stack does not own",
		Long: `plunge runs the unmodified Pulumi CLI, with no lock on the stack. It keeps a record for each resource in a
store of your own, such as a bucket. It marks each cloud object with tags that name its owner, and checks them before it deletes the object.

Type "plunge" where you would type "pulumi". Any command that is not listed here, such as "plunge config", is passed on to Pulumi.`,
		Example: `  plunge login 'plunge+file://~/state?create_dir=true'
  plunge stack init dev
  plunge up --yes --wait 10m
  plunge stack adopt --backend plunge+file:///srv/state --stack prod
  plunge run -- ./deploy.sh`,
		Version:       buildVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	a.addGlobalFlags(root)
	root.AddCommand(commands.All(a.App)...)
	root.AddCommand(a.newRunCommand(), &cobra.Command{
		Use:     "version",
		Short:   "Print plunge's version",
		Long:    `Print plunge's version. For Pulumi's, run "plunge run -- pulumi version".`,
		Example: "  plunge version",
		Args:    cobra.NoArgs,
		Run:     func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), root.Version) },
	})
	root.AddCommand(help.Topics()...)
	root.SetHelpFunc(printHelp)
	root.SetHelpCommand(a.newHelpCommand())
	root.InitDefaultHelpCmd()
	addCompletionCommand(root)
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
