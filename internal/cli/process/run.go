package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/plunge-iac/plunge/internal/child"
)

// The exit codes that a shell gives a command which it cannot start.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

// RunCommand runs `pulumi` or a script. It chooses the store and the host for all that the command starts.
func (a *App) RunCommand(ctx context.Context, args []string) (child.Exit, error) {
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
	if err := p.ChooseStore(ctx); err != nil {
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
		return exit, p.EndReport(exit, err)
	})
}

// putFirstOnPath makes a CLI that was named by its path the one that plunge finds.
func (a *App) putFirstOnPath(pulumi string) error {
	found, err := exec.LookPath(pulumi)
	if err == nil {
		found, err = filepath.Abs(found)
	}
	if err == nil {
		a.Settings = a.Settings.WithFirstOnPath(filepath.Dir(found))
	}
	return err
}

// becomePulumi replaces this process with the stock CLI. It returns only if that fails. why is for the log.
func (p *Process) becomePulumi(args []string, why string) error {
	p.Log.Debug("running pulumi without plunge", "why", why, "path", p.pulumi.Path, "command", p.invocation.Name())
	return p.pulumi.Exec(p.Settings.Env, args)
}

// runScript runs a command whose `pulumi` is plunge's stub.
func (p *Process) runScript(ctx context.Context, args []string) (child.Exit, error) {
	p.Settings = p.Settings.WithScriptDir(p.Project.WorkDir)
	if !p.hostSettings.Guards.IsZero() {
		// A CLI that the script starts by its own path would ignore the guards, so it has to fail.
		p.Settings = p.Settings.WithGuardsFence()
	}
	script := exec.Command(args[0], args[1:]...)
	script.Env = p.Settings.Env
	p.Log.Debug("starting a script", "name", filepath.Base(args[0]), "guarded", !p.hostSettings.Guards.IsZero())
	ended := p.watchForBypass(ctx, args[0])
	exit, err := p.signals.Run(script)
	ended(err == nil && exit.Code == 0)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) {
		return child.Exit{Code: exitNotFound}, fmt.Errorf("there is no command %q; check its name and PATH, and put ./ before a script in this folder", args[0])
	}
	if err != nil {
		exit.Code = exitCannotRun
	}
	return exit, err
}
