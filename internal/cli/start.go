package cli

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

// noteRun notes that the user has typed `plunge run`, and not a short form of it. It also passes the current folder on to
// child processes, by which a stub knows that it runs under a `plunge run`.
func (a *app) noteRun() error {
	a.start.Form = refusal.RunForm
	dir, err := os.Getwd()
	if err == nil {
		a.settings = a.settings.WithStartDir(dir)
	}
	return err
}

// noteStub notes what the user has typed, for a process that was started as `pulumi`: either a `plunge run` above it, or a
// plain `pulumi` after `plunge shellenv`.
func (a *app) noteStub() {
	if a.start.Form = refusal.ShellenvForm; a.settings.Inherited.StartDir != "" {
		a.start.Form = refusal.RunForm
	}
}

// noteStart puts in [app.start] what a suggested command has to repeat, such as the stack, the folder and the store. It is
// called once the project has been found, and again once the store has been chosen.
func (p *process) noteStart() {
	start, inherited := &p.start, p.settings.Inherited
	start.Variables = map[string]string{}
	for _, flag := range settings.Flags {
		start.Variables[flag.Name] = flag.Variable
	}
	start.Stack, start.ConfigFile = cmp.Or(p.stack, p.invocation.Value("stack")), p.invocation.Value("config-file")
	start.PrivateNetwork = slices.Contains(inherited.GivenFlags, "private-network")
	here, _ := os.Getwd()
	// An inline program's CLI runs in a temporary folder, which is of no use in advice.
	inline := p.invocation.Value("client") != "" || p.invocation.Value("exec-kind") == "auto.inline"
	if p.project.WorkDir != cmp.Or(inherited.StartDir, here) && !inline {
		start.Dir = p.project.WorkDir
	}
	if p.settings.UnderShellenv() {
		start.StockPath, _ = stubs.LookPast(p.settings.Env, "pulumi")
		start.StockBackend = storeurl.Redact(p.settings.StockBackend)
	}
	if !p.choice.IsMade() {
		return
	}
	start.StoreForStock = p.choice.URL.ForStock()
	// An inline program may have named the store in its own settings.
	if slices.Contains(inherited.GivenFlags, "backend") || inline {
		start.Backend = p.choice.URL.String()
	}
}
