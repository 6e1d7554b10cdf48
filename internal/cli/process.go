package cli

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

// process is what one plunge process has found out about the command that it is to run.
type process struct {
	*app
	pulumi     agent.Pulumi
	invocation agent.Invocation
	project    projects.Project
	// host is nil until one is found, or this process becomes it.
	host   *hostconn.Host
	choice storechoice.Choice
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
	// adoptsExport is set for `stack adopt --file`.
	adoptsExport bool

	scratch *agent.Scratch
	signals *child.Signals
}

// newProcess prepares to run a Pulumi command, or a script. For a command that needs no backend, such as
// `pulumi version`, it only finds the CLI, so a bad setting does not fail that.
func (a *app) newProcess(ctx context.Context, pulumiArgs []string, isScript bool) (*process, error) {
	invocation, err := agent.Read(ctx, a.settings.Env, a.findPulumi, pulumiArgs)
	if err != nil {
		return nil, err
	}
	p := &process{app: a, invocation: invocation}
	if err := p.takeAtFlag(); err != nil {
		return nil, err
	}
	if p.pulumi, err = a.findPulumi(ctx); err != nil || !isScript && invocation.NeedsNoBackend() {
		return p, err
	}
	if p.project, err = invocation.FindProject(); err != nil {
		return nil, err
	}
	p.noteStart()
	if err := p.checkSettings(); err != nil {
		return nil, err
	}
	if p.invocation.Deploys() && p.hostSettings.Program == nil {
		p.hostSettings.Program = origin.ProgramFromGit(ctx, p.settings.Env, p.programDir(), p.say)
	}
	p.hostSettings, err = fitToCommand(p.hostSettings, p.invocation, p.project)
	return p, err
}

// checkSettings takes the settings that any command on a stack needs, and reports each one that is not valid.
func (p *process) checkSettings() error {
	var runErr, programErr error
	p.hostSettings, runErr = p.settings.Run.Get()
	if p.invocation.Deploys() {
		p.hostSettings.Program, programErr = p.settings.Program.Get()
	}
	// A bad --wait is already reported in runErr.
	wait, _ := p.settings.Wait.Get()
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
func (p *process) programDir() string {
	if p.invocation.Value("client") == "" {
		return p.project.WorkDir
	}
	// An inline program's CLI runs in a temporary folder. With no `plunge run` above it, PWD still names the folder of
	// the shell that started the program.
	return cmp.Or(p.settings.Inherited.ScriptDir, p.settings.Env.Get("PWD"), p.project.WorkDir)
}

// newChooser prepares the choice of a store. host may be nil.
func (a *app) newChooser(project projects.Project, host *hostconn.Host) storechoice.Chooser {
	chooser := storechoice.Chooser{Settings: a.settings, Project: project}
	if host != nil {
		chooser.Served, chooser.AlsoServed = host.Store, host.OtherStores
	}
	return chooser
}

func (p *process) chooser() storechoice.Chooser {
	chooser := p.newChooser(p.project, p.host)
	chooser.AdoptsExport = p.adoptsExport
	return chooser
}

// chooseStore finds the host and chooses the store, where a job starts. It adds to the settings what the job's stubs
// need to make the same choice from another folder.
func (p *process) chooseStore(ctx context.Context) (err error) {
	if p.host, err = p.findHost(ctx); err != nil {
		return err
	}
	chooser, err := p.chooserForStack()
	if err != nil {
		return err
	}
	if p.choice, err = chooser.Choose(); err != nil {
		return err
	}
	var overridden []string
	for _, backend := range p.choice.Overridden {
		p.say("using %s (from %s), and not %s (from %s)", p.choice.URL, p.choice.Source, storeurl.Redact(backend.URL), backend.Source)
		overridden = append(overridden, backend.URL)
	}
	if p.settings = p.settings.WithOverridden(overridden); p.settings.Backend != "" {
		p.settings = p.settings.WithBackend(p.choice.URL.WithPassword())
	}
	return nil
}

// useStockBackendAsStore is for the commands that may be pointed at a stock stack. If no store is named, it lets the DIY
// backend that stock Pulumi would use stand for the store at the same place. It returns what named that backend, or "".
func (p *process) useStockBackendAsStore() (source string) {
	// A project that names its stacks' stores needs no stand-in. If its file cannot be read, the choice of the store says so.
	file, _ := stackstores.Load(p.project)
	if _, namesStores := file.AnyOwnStore(); namesStores {
		return ""
	}
	backend, found := p.chooser().UnadoptedBackend()
	if found {
		p.settings = p.settings.WithBackend(storeurl.Prefix + backend.URL)
	}
	return backend.Source
}

// job gathers all that package agent needs to run the command. It fails if the command needs a store and the chosen one
// cannot be used.
func (p *process) job() (agent.Job, error) {
	if p.choice.Unusable != nil && p.invocation.UsesStacks() {
		return agent.Job{}, p.choice.Unusable
	}
	home, err := p.settings.Home.Get()
	p.hostSettings.Runner, p.hostSettings.At = origin.Runner(), p.at
	p.hostSettings.StackStores = p.stackStores.ForHost(p.choice.URL)
	if p.choice.IsOnlyForListed {
		p.hostSettings.StackStores = append(p.hostSettings.StackStores, p.stackStores.Unlisted())
	}
	selections := home.Selections(p.choice.URL)
	if p.stackStores.NamesStores() {
		selections = home.SelectionsAcrossStores()
	}
	return agent.Job{
		Pulumi: p.pulumi, Invocation: p.invocation, Project: p.project,
		Store:      p.choice.URL,
		Selections: selections, Settings: p.settings, HostSettings: p.hostSettings, Start: p.start,
		Log: p.log, Prompter: &agent.Prompter{}, Scratch: p.scratch, Signals: p.signals, Connect: p.host.Open,
	}, err
}

// ask runs a command of plunge's own, such as `status`, which calls the host and starts no Pulumi CLI. It chooses the store
// and the host, and then calls command, which opens its own link with [agent.Job.Ask]. With --wait, it calls command again
// after a conflict with another run.
func (p *process) ask(ctx context.Context, command func(context.Context, agent.Job) error) error {
	if err := p.checkSettings(); err != nil {
		return err
	}
	if err := p.chooseStore(ctx); err != nil {
		return err
	}
	_, err := p.withHost(ctx, func(ctx context.Context) (child.Exit, error) {
		ctx, stop := p.signals.Interruptible(ctx)
		defer stop()
		job, err := p.job()
		if err == nil {
			err = p.askWaiting(ctx, job, command)
		}
		return child.Exit{}, err
	})
	return err
}
