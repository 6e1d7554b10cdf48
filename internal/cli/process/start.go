package process

import (
	"cmp"
	"os"
	"slices"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/settings"
	"github.com/plunge-iac/plunge/internal/storeurl"
	"github.com/plunge-iac/plunge/internal/stubs"
)

// This file finds out how the user started plunge, so that the advice in a message works in the shell that they did it from.

// NoteRun notes that the user has typed `plunge run`, and not a short form of it. It also passes the current folder on to
// child processes, by which a stub knows that it runs under a `plunge run`.
func (a *App) NoteRun() error {
	a.Start.Form = refusal.RunForm
	dir, err := os.Getwd()
	if err == nil {
		a.Settings = a.Settings.WithStartDir(dir)
	}
	return err
}

// NoteStub notes what the user has typed, for a process that was started as `pulumi`: either a `plunge run` above it, or a
// plain `pulumi` after `plunge shellenv`.
func (a *App) NoteStub() {
	if a.Start.Form = refusal.ShellenvForm; a.Settings.Inherited.StartDir != "" {
		a.Start.Form = refusal.RunForm
	}
}

// noteStart puts in [App.Start] what a suggested command has to repeat, such as the stack, the folder and the store. It is
// called once the project has been found, and again once the store has been chosen.
func (p *Process) noteStart() {
	start, inherited := &p.Start, p.Settings.Inherited
	start.Variables = map[string]string{}
	for _, flag := range settings.Flags {
		start.Variables[flag.Name] = flag.Variable
	}
	start.Stack, start.ConfigFile = cmp.Or(p.stack, p.invocation.Value("stack")), p.invocation.Value("config-file")
	start.PrivateNetwork = slices.Contains(inherited.GivenFlags, "private-network")
	here, _ := os.Getwd()
	// An inline program's CLI runs in a temporary folder, which is of no use in advice.
	inline := p.invocation.Value("client") != "" || p.invocation.Value("exec-kind") == "auto.inline"
	if p.Project.WorkDir != cmp.Or(inherited.StartDir, here) && !inline {
		start.Dir = p.Project.WorkDir
	}
	if p.Settings.UnderShellenv() {
		start.StockPath, _ = stubs.LookPast(p.Settings.Env, "pulumi")
		start.StockBackend = storeurl.Redact(p.Settings.StockBackend)
	}
	if !p.Choice.IsMade() {
		return
	}
	start.StoreForStock = p.Choice.URL.ForStock()
	// An inline program may have named the store in its own settings.
	if slices.Contains(inherited.GivenFlags, "backend") || inline {
		start.Backend = p.Choice.URL.String()
	}
}
