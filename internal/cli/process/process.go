package process

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/child"
	"github.com/plunge-iac/plunge/internal/hostconn"
	"github.com/plunge-iac/plunge/internal/origin"
	"github.com/plunge-iac/plunge/internal/projects"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/settings"
	"github.com/plunge-iac/plunge/internal/stackstores"
	"github.com/plunge-iac/plunge/internal/storechoice"
	"github.com/plunge-iac/plunge/internal/storeurl"
)

// Process is what one plunge process has found out about the command that it is to run.
type Process struct {
	*App
	pulumi     agent.Pulumi
	invocation agent.Invocation
	Project    projects.Project
	// host is nil until one is found, or this process becomes it.
	host   *hostconn.Host
	Choice storechoice.Choice
	// stackStores is the project's plunge.yaml, once the store has been chosen.
	stackStores stackstores.File
	// hostSettings are the settings that are sent to the host, such as the guards and the refresh mode.
	hostSettings protocol.Settings
	// at is the point of `stack export --at`.
	at protocol.Point
	// wait is the limit of --wait.
	wait time.Duration
	// stack is the --stack of a command of plunge's own.
	stack string
	// AdoptsExport is set for `stack adopt --file`.
	AdoptsExport bool

	scratch *agent.Scratch
	signals *child.Signals
}

// newProcess prepares to run a Pulumi command, or a script. For a command that needs no backend, such as
// `pulumi version`, it only finds the CLI, so a bad setting does not fail that.
func (a *App) newProcess(ctx context.Context, pulumiArgs []string, isScript bool) (*Process, error) {
	invocation, err := agent.Read(ctx, a.Settings.Env, a.FindPulumi, pulumiArgs)
	if err != nil {
		return nil, err
	}
	p := &Process{App: a, invocation: invocation}
	if err := p.takeAtFlag(); err != nil {
		return nil, err
	}
	if p.pulumi, err = a.FindPulumi(ctx); err != nil || !isScript && invocation.NeedsNoBackend() {
		return p, err
	}
	if p.Project, err = invocation.FindProject(); err != nil {
		return nil, err
	}
	p.noteStart()
	if err := p.checkSettings(); err != nil {
		return nil, err
	}
	if p.invocation.Deploys() && p.hostSettings.Program == nil {
		p.hostSettings.Program = origin.ProgramFromGit(ctx, p.Settings.Env, p.programDir(), p.Say)
	}
	p.hostSettings, err = fitToCommand(p.hostSettings, p.invocation, p.Project)
	return p, err
}

// checkSettings takes the settings that any command on a stack needs, and reports each one that is not valid.
func (p *Process) checkSettings() error {
	var runErr, programErr error
	p.hostSettings, runErr = p.Settings.Run.Get()
	if p.invocation.Deploys() {
		p.hostSettings.Program, programErr = p.Settings.Program.Get()
	}
	// A bad --wait is already reported in runErr.
	wait, _ := p.Settings.Wait.Get()
	p.wait = wait.Limit
	return errors.Join(runErr, programErr)
}

// fitToCommand adjusts the host's settings to one Pulumi command. It notes whether the command only previews, and turns
// plunge's own refresh off where that does not apply. It refuses an `up` or a `preview` that has --no-overwrite-drift
// without that refresh, since nothing would then find the drift.
func fitToCommand(chosen protocol.Settings, invocation agent.Invocation, project projects.Project) (protocol.Settings, error) {
	chosen.Applies = !invocation.Is("preview") && !invocation.IsOn("preview-only") && !invocation.IsOn("dry-run")
	if !invocation.GetsDefaultRefresh(project) {
		chosen.Refresh = ""
	}
	if chosen.Guards.NoOverwriteDrift && chosen.Refresh == "" && (invocation.Is("up") || invocation.Is("preview")) {
		return chosen, refusal.New(refusal.GuardRefused, "--no-overwrite-drift needs plunge's own refresh to see the drift, and this run does not have it").
			WithFix("Leave out --refresh, %s=false and the project's options.refresh; or run the command again with: --no-overwrite-drift=false",
				settings.RefreshVariable)
	}
	return chosen, nil
}

// programDir is the folder whose git commit is the program's version.
func (p *Process) programDir() string {
	if p.invocation.Value("client") == "" {
		return p.Project.WorkDir
	}
	// An inline program's CLI runs in a temporary folder. With no `plunge run` above it, PWD still names the folder of
	// the shell that started the program.
	return cmp.Or(p.Settings.Inherited.ScriptDir, p.Settings.Env.Get("PWD"), p.Project.WorkDir)
}

// NewChooser prepares the choice of a store. host may be nil.
func (a *App) NewChooser(project projects.Project, host *hostconn.Host) storechoice.Chooser {
	chooser := storechoice.Chooser{Settings: a.Settings, Project: project}
	if host != nil {
		chooser.Served, chooser.AlsoServed = host.Store, host.OtherStores
	}
	return chooser
}

func (p *Process) chooser() storechoice.Chooser {
	chooser := p.NewChooser(p.Project, p.host)
	chooser.AdoptsExport = p.AdoptsExport
	return chooser
}

// ChooseStore finds the host and chooses the store, where a job starts. It adds to the settings what the job's stubs
// need to make the same choice from another folder.
func (p *Process) ChooseStore(ctx context.Context) (err error) {
	if p.host, err = p.FindHost(ctx); err != nil {
		return err
	}
	chooser, err := p.chooserForStack()
	if err != nil {
		return err
	}
	if p.Choice, err = chooser.Choose(); err != nil {
		return err
	}
	var overridden []string
	for _, backend := range p.Choice.Overridden {
		p.Say("using %s (from %s), and not %s (from %s)", p.Choice.URL, p.Choice.Source, storeurl.Redact(backend.URL), backend.Source)
		overridden = append(overridden, backend.URL)
	}
	if p.Settings = p.Settings.WithOverridden(overridden); p.Settings.Backend != "" {
		p.Settings = p.Settings.WithBackend(p.Choice.URL.WithPassword())
	}
	return nil
}

// UseStockBackendAsStore is for the commands that may be pointed at a stock stack. If no store is named, it lets the DIY
// backend that stock Pulumi would use stand for the store at the same place. It returns what named that backend, if the user has
// to change that for other commands to find the store, and otherwise "".
func (p *Process) UseStockBackendAsStore() (source string) {
	// A project that names its stacks' stores needs no stand-in. If its file cannot be read, the choice of the store says so.
	file, _ := stackstores.Load(p.Project)
	if _, namesStores := file.AnyOwnStore(); namesStores {
		return ""
	}
	chooser := p.chooser()
	backend, found := chooser.UnadoptedBackend()
	if !found {
		return ""
	}
	p.Settings = p.Settings.WithBackend(storeurl.Prefix + backend.URL)
	// After `plunge login` to that place, the store is chosen with no stand-in.
	if choice, err := chooser.ChooseUsable(); err == nil && choice.URL.Matches(backend.URL, p.Project.WorkDir) {
		return ""
	}
	return backend.Source
}

// Job gathers all that package agent needs to run the command. It fails if the command needs a store and the chosen one
// cannot be used.
func (p *Process) Job() (agent.Job, error) {
	if p.Choice.Unusable != nil && p.invocation.UsesStacks() {
		return agent.Job{}, p.Choice.Unusable
	}
	home, err := p.Settings.Home.Get()
	p.hostSettings.Runner, p.hostSettings.At = origin.Runner(), p.at
	p.hostSettings.StackStores = p.stackStores.ForHost(p.Choice.URL)
	if p.Choice.IsOnlyForListed {
		p.hostSettings.StackStores = append(p.hostSettings.StackStores, p.stackStores.Unlisted())
	}
	selections := home.Selections(p.Choice.URL)
	if p.stackStores.NamesStores() {
		selections = home.SelectionsAcrossStores()
	}
	return agent.Job{
		Pulumi: p.pulumi, Invocation: p.invocation, Project: p.Project,
		Store:      p.Choice.URL,
		Selections: selections, Settings: p.Settings, HostSettings: p.hostSettings, Start: p.Start,
		Log: p.Log, Prompter: &agent.Prompter{}, Scratch: p.scratch, Signals: p.signals, Connect: p.host.Open, NoteChange: p.NoteChange,
	}, err
}

// Ask runs a command of plunge's own, such as `status`, which calls the host and starts no Pulumi CLI. It chooses the store
// and the host, and then calls command, which opens its own link with [agent.Job.Ask]. With --wait, it calls command again
// after a conflict with another run.
func (p *Process) Ask(ctx context.Context, command func(context.Context, agent.Job) error) error {
	if err := p.checkSettings(); err != nil {
		return err
	}
	if err := p.ChooseStore(ctx); err != nil {
		return err
	}
	_, err := p.withHost(ctx, func(ctx context.Context) (child.Exit, error) {
		ctx, stop := p.signals.Interruptible(ctx)
		defer stop()
		job, err := p.Job()
		if err == nil {
			err = p.askWaiting(ctx, job, command)
		}
		return child.Exit{}, err
	})
	return err
}
