package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/child"
)

// The exit codes that a shell gives a command which it cannot start.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

func (a *app) newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] -- <command> [args...]",
		Short: "Run pulumi, a script or an Automation API program under plunge",
		Long: `Run a command with plunge's "pulumi" first on its PATH. Each Pulumi process that it starts
keeps its state in the store, and has its objects marked and its deletes vetted.

The exit code is the command's own; or 40 for a saved plan that no longer applies, 41 for a
conflict that a rerun may clear, and 42 for any other refusal.`,
		Example: `  plunge run -- pulumi up --yes
  plunge run -- ./deploy.sh production
  plunge run --backend plunge+file:///srv/state -- node automation.js`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) == 0 {
				return errors.New("there is no command to run; try: plunge run -- pulumi up")
			}
			if cmd.Flags().Changed("wait") && filepath.Base(args[0]) == "pulumi" && !agent.Parse(a.settings.Env, args[1:]).CanRunAgain() {
				a.say("warning: --wait cannot run this command again after a conflict. It can run a `stack import` that has its state in --file.")
			}
			a.exit, err = a.runCommand(cmd.Context(), args)
			return err
		},
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}

// runCommand runs `pulumi` or a script. It chooses the store and the host for all that the command starts.
func (a *app) runCommand(ctx context.Context, args []string) (child.Exit, error) {
	isPulumi := filepath.Base(args[0]) == "pulumi"
	if isPulumi && args[0] != "pulumi" {
		if err := a.putFirstOnPath(args[0]); err != nil {
			return child.Exit{Code: exitNotFound}, err
		}
	}
	var pulumiArgs []string
	if isPulumi {
		pulumiArgs = args[1:]
	}
	if err := a.beginReport(pulumiArgs, !isPulumi); err != nil {
		return child.Exit{}, err
	}
	p, err := a.newProcess(ctx, pulumiArgs, !isPulumi)
	if err != nil {
		return child.Exit{}, err
	}
	if isPulumi && p.invocation.NeedsNoBackend() {
		return child.Exit{}, p.becomePulumi(p.invocation.Args, "the command needs no backend")
	}
	if err := p.chooseStore(ctx); err != nil {
		return child.Exit{}, err
	}
	return p.withHost(ctx, func(ctx context.Context) (child.Exit, error) {
		if isPulumi {
			return p.runPulumi(ctx)
		}
		if err := p.shareReport(); err != nil {
			return child.Exit{}, err
		}
		// The report has to be ended before the job's temporary folder is removed.
		exit, err := p.runScript(ctx, args)
		return exit, p.endReport(exit, err)
	})
}

// putFirstOnPath makes a CLI that was named by its path the one that plunge finds.
func (a *app) putFirstOnPath(pulumi string) error {
	found, err := exec.LookPath(pulumi)
	if err == nil {
		found, err = filepath.Abs(found)
	}
	if err == nil {
		a.settings = a.settings.WithFirstOnPath(filepath.Dir(found))
	}
	return err
}

// becomePulumi replaces this process with the stock CLI. It returns only if that fails. why is for the log.
func (p *process) becomePulumi(args []string, why string) error {
	p.log.Debug("running pulumi without plunge", "why", why, "path", p.pulumi.Path, "command", p.invocation.Name())
	return p.pulumi.Exec(p.settings.Env, args)
}

// runScript runs a command whose `pulumi` is plunge's stub.
func (p *process) runScript(ctx context.Context, args []string) (child.Exit, error) {
	p.settings = p.settings.WithScriptDir(p.project.WorkDir)
	if !p.hostSettings.Guards.IsZero() {
		// A CLI that the script starts by its own path would ignore the guards, so it has to fail.
		p.settings = p.settings.WithGuardsFence()
	}
	script := exec.Command(args[0], args[1:]...)
	script.Env = p.settings.Env
	p.log.Debug("starting a script", "name", filepath.Base(args[0]), "guarded", !p.hostSettings.Guards.IsZero())
	ended := p.watchForBypass(ctx, args[0])
	exit, err := p.signals.Run(script)
	ended(err == nil && exit.Code == 0)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) {
		return child.Exit{Code: exitNotFound}, fmt.Errorf("there is no command %q", args[0])
	}
	if err != nil {
		exit.Code = exitCannotRun
	}
	return exit, err
}
