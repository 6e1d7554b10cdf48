// Package cli defines the commands of plunge and plunged, and decides from the program's name which one this process is.
//
// plunge has two sides. The job is all that the user has started, such as one `plunge up` or a script that runs `pulumi`
// many times; package agent runs each of its commands. The host opens the store, where each resource's state is kept as a
// record, and decides what may change. The host is this process, a `plunge run` above it, or a plunged server, and a
// connection to it is a link. This package chooses the store, finds or starts the host, and prints what comes back. It
// must not know how a run is carried out or vetted, and makes no decision about a resource or a record.
//
// A stub is this same program under the name of `pulumi` or of a plugin, so that a call to that one reaches plunge first.
// A refusal is an error with which plunge declines to go on; it has an exit code of its own. A guard is a limit that the
// user sets on an update, such as --no-replace or --max-deletes.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/child"
	"github.com/plunge-iac/plunge/internal/console"
	"github.com/plunge-iac/plunge/internal/environ"
	"github.com/plunge-iac/plunge/internal/hostconn"
	"github.com/plunge-iac/plunge/internal/plugins"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/settings"
)

// version is stamped by a release build.
var version string

// exitFailure is the code for an error that is neither the command's own nor a refusal.
const exitFailure = 1

// pulumiConflictText is the text on stderr by which the Automation API, in each language, knows a ConcurrentUpdateError.
const pulumiConflictText = "[409] Conflict: Another update is currently in progress."

// app is what all of plunge's commands share. One process has one.
type app struct {
	// settings are read once, in [Main]. The flags, and what the process finds out, are then added to the value.
	settings settings.Settings
	log      *slog.Logger
	// start says how the user started plunge, so that the advice in a message works in their shell.
	// It is complete before a job begins.
	start refusal.Start
	// exit is set by a command that ends with a code of its own, or with its child's.
	exit child.Exit
	// reporting is nil unless a command has begun whose part of --report has yet to be ended.
	reporting *reporting
}

func newApp(s settings.Settings) *app {
	// A bad value is reported with the other settings, by the commands that check those.
	on, _ := s.Debug.Get()
	return &app{settings: s, log: console.NewLog(on)}
}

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
		err = a.endReport(a.exit, err)
	}
	if err == nil {
		return a.exit
	}
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		a.say("%v", refused)
		if name == "pulumi" && refused.ExitCode() == refusal.ExitConflict {
			a.say("as Pulumi would put it: %s", pulumiConflictText)
		}
		return child.Exit{Code: refused.ExitCode()}
	}
	a.say("error: %v", err)
	a.exit.Code = cmp.Or(a.exit.Code, exitFailure)
	return a.exit
}

// dispatch does the work of the program that this process was started as: the stub of a language host, a lister, the
// stub of `pulumi`, or plunge itself. args begin with that program's path. A provider's stub never gets this far.
func (a *app) dispatch(ctx context.Context, name string, args []string) (err error) {
	if plugins.RunsUsersCode(name) {
		return plugins.ExecRealPlugin(args, a.settings.ProgramEnv())
	}
	if name == plugins.ListerName {
		return plugins.RunLister(ctx)
	}
	// Pulumi's libraries and the clouds' SDKs read the process's own environment, so it has to match the settings.
	if err := a.settings.Env.Install(); err != nil {
		return err
	}
	if name == "pulumi" {
		a.noteStub()
		a.exit, err = a.runStub(ctx, args[1:])
		return err
	}
	return a.execute(ctx, args[1:])
}

// execute runs one of plunge's commands, or a short form such as `plunge up`, which means `plunge run -- pulumi up`.
func (a *app) execute(ctx context.Context, args []string) error {
	root := a.newRoot()
	if typed, _, _ := root.Find(args); typed != nil && typed.Name() == "run" {
		if err := a.noteRun(); err != nil {
			return err
		}
	}
	args, err := a.expandShortForm(ctx, root, args)
	if err != nil {
		return err
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && cmd.Name() == "shellenv" {
		a.fenceAfterFailure(cmd)
	}
	return err
}

// say prints a message on stderr, which leaves stdout to the command.
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "plunge:", a.start.Adapt(fmt.Sprintf(format, args...)))
}

// findPulumi finds the stock CLI, and spares later calls and child processes from checking its version again.
func (a *app) findPulumi(ctx context.Context) (agent.Pulumi, error) {
	pulumi, err := agent.FindPulumi(ctx, a.settings)
	if err == nil {
		a.settings = a.settings.WithCheckedCLI(pulumi.Path, pulumi.Version)
	}
	return pulumi, err
}

// findHost returns the host that the settings name, or nil if this process has to be its own.
func (a *app) findHost(ctx context.Context) (*hostconn.Host, error) {
	found, err := hostconn.Find(ctx, a.settings.Host, buildVersion(), a.say)
	if err == nil && found != nil {
		a.log.Debug("using another process as the host", "why", settings.HostVariable+" names it", "address", found.Address,
			"version", found.Version, "plunged", found.Store != "", "tls", found.TLS != nil)
	}
	return found, err
}

func (a *app) newRoot() *cobra.Command {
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
	a.addGlobalFlags(root)
	root.AddCommand(a.newRunCommand(), a.withPulumiHelp(a.newStackCommand()), a.newLoginCommand(), a.newLogoutCommand(), a.newDoctorCommand())
	root.AddCommand(a.newShellenvCommand(), &cobra.Command{
		Use:   "version",
		Short: "Print plunge's version",
		Args:  cobra.NoArgs,
		Run:   func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), root.Version) },
	})
	root.AddCommand(a.newStatusCommand(), a.newAuditCommand(), a.newLogCommand(), a.newDiffCommand(), a.newRestoreCommand(), a.newPolicyCommand())
	root.AddCommand(a.newFindCommand(), a.newGraphCommand(), a.newReindexCommand())
	root.AddCommand(slices.Concat(a.ownershipCommands(), a.holdCommands())...)
	root.AddCommand(a.newProtectCommand(), a.newUnprotectCommand())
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
