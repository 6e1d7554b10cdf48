package process

import (
	"context"
	"os"
	"path/filepath"

	"github.com/plunge-iac/plunge/internal/child"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/settings"
	"github.com/plunge-iac/plunge/internal/storeurl"
)

// RunStub is plunge under the name `pulumi`, as a script, a program or a shell after `plunge shellenv` starts it.
func (a *App) RunStub(ctx context.Context, args []string) (child.Exit, error) {
	if err := a.beginReport(args, false); err != nil {
		return child.Exit{}, err
	}
	if err := a.useProgramsHistory(); err != nil {
		return child.Exit{}, err
	}
	if a.Settings.UnderShellenv() {
		// No `plunge run` has chosen a store for this process, and no script has pointed it at another backend.
		return a.RunCommand(ctx, append([]string{"pulumi"}, args...))
	}
	p, err := a.newProcess(ctx, args, false)
	if err != nil {
		return child.Exit{}, err
	}
	if p.invocation.NeedsNoBackend() {
		return child.Exit{}, p.becomePulumi(p.invocation.Args, "the command needs no backend")
	}
	if p.host, err = a.FindHost(ctx); err != nil {
		return child.Exit{}, err
	}
	chooser, err := p.chooserForStack()
	if err != nil {
		return child.Exit{}, err
	}
	if other := chooser.ScriptsOwnBackend(); other != "" {
		return child.Exit{}, p.runWithoutPlunge(other, args)
	}
	if p.Choice, err = chooser.Choose(); err != nil {
		return child.Exit{}, err
	}
	return p.withHost(ctx, p.runPulumi)
}

// useProgramsHistory gives a `pulumi` that a Pulumi program has started a folder for its last updates, which the
// Automation API reads back with another process. Such a `pulumi` inherits no folder, so all of one user's share one.
func (a *App) useProgramsHistory() error {
	if a.Settings.Inherited.History != "" {
		return nil
	}
	home, err := a.Settings.Home.Get()
	if err != nil {
		return err
	}
	// In a home that cannot be written, every command but `stack history` still works.
	_ = os.MkdirAll(home.Histories(), 0o700)
	a.Settings = a.Settings.WithHistory(filepath.Join(home.Histories(), "programs"))
	return nil
}

// runWithoutPlunge hands this process to the CLI, for a backend that a script has named, unless a guard would be lost.
func (p *Process) runWithoutPlunge(backend string, args []string) error {
	if !p.hostSettings.Guards.IsZero() && p.invocation.MayDelete() {
		return refusal.New(refusal.GuardRefused, "this pulumi is pointed at %s, where plunge cannot enforce its guards", storeurl.Redact(backend)).
			WithFix("To run this one command with no guard, put this before it: %s= %s= %s= %s=",
				settings.NoReplaceVariable, settings.MaxDeletesVariable, settings.NoOverwriteDriftVariable, settings.NoBreakVariable)
	}
	p.Say("this pulumi is pointed at %s, so it runs without plunge: it marks no objects and checks no deletes", storeurl.Redact(backend))
	if err := p.reportBypass(); err != nil {
		return err
	}
	p.Settings = p.Settings.WithoutFence()
	return p.becomePulumi(args, "the script has pointed it at a stock backend")
}
