package process

import (
	"cmp"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/hostconn"
	"github.com/plunge-iac/plunge/internal/projects"
	"github.com/plunge-iac/plunge/internal/stackstores"
	"github.com/plunge-iac/plunge/internal/storechoice"
	"github.com/plunge-iac/plunge/internal/storeurl"
)

// This file works out, before a command has begun, which stack it is for, since a project's plunge.yaml may name that one's store.
// If the guess is wrong, the host refuses to open the stack in the wrong store.

// chooserForStack is [Process.chooser] with what the project says of its stacks' stores.
func (p *Process) chooserForStack() (chooser storechoice.Chooser, err error) {
	if p.stackStores, err = stackstores.Load(p.Project); err != nil {
		return chooser, err
	}
	chooser = p.chooser()
	chooser.StackStores = p.stackStores
	if name, isSure := p.stackOfCommand(); p.stackStores.NamesStores() && name != "" {
		// A name that cannot be read is reported by the command itself.
		chooser.Stack, _ = ParseStackName(name, p.Project)
		chooser.NeedsStack = isSure
	}
	return chooser, nil
}

// StoreInUse returns the store of the selected stack, for a command that reports on it. host may be nil.
func (a *App) StoreInUse(command string, project projects.Project, host *hostconn.Host) (storechoice.Choice, error) {
	p := &Process{App: a, invocation: agent.Parse(a.Settings.Env, []string{command}), Project: project, host: host}
	chooser, err := p.chooserForStack()
	if err != nil {
		return storechoice.Choice{}, err
	}
	return chooser.ChooseUsable()
}

// stackOfCommand returns the name of the stack that the command is most likely for, or "". isSure is unset if it is only the
// selected stack, which the command may have no use for.
func (p *Process) stackOfCommand() (name string, isSure bool) {
	v := p.invocation
	name = cmp.Or(p.stack, v.Value("stack"))
	switch {
	case v.Word(0) == "" || v.Is("stack", "list"):
		return "", false
	case v.Is("stack", "new") || v.Is("stack", "select") || v.Is("stack", "remove"):
		name = cmp.Or(v.Word(2), name)
	case v.Is("state", "move"):
		name = cmp.Or(v.Value("source"), name)
	}
	if name != "" {
		return name, true
	}
	home, err := p.Settings.Home.Get()
	if err != nil || !p.stackStores.NamesStores() {
		return "", false
	}
	selected := agent.Job{Project: p.Project, Selections: home.SelectionsAcrossStores()}.SelectedStack(func(string) bool { return false })
	return cmp.Or(p.Settings.Env.Get("PULUMI_STACK"), selected), p.pulumi.Path != "" && v.UsesStacks()
}

// WarnOfOtherStores tells the user of a command for every stack of one store which stacks the project keeps elsewhere.
func (p *Process) WarnOfOtherStores() {
	for _, other := range p.stackStores.ForHost(p.Choice.URL) {
		if other.Elsewhere != "" {
			p.Say("warning: this command is for the store %s, and leaves out the stacks %s, which %s keeps in %s. For those, give that store to --backend.",
				p.Choice.URL, other.Stacks, stackstores.FileName, storeurl.Redact(other.Elsewhere))
		}
	}
}
