// Package agent runs one Pulumi CLI process, or one command of plunge's own that needs no CLI, on the user's side of plunge.
//
// The other side is the host, which makes every decision and opens the store, where each resource's state is kept as a record.
// The host may be this process, a `plunge run` above it, or a plunged server. The connection to it is the link. A job is all
// that the user has started, such as one `plunge up` or a script that runs `pulumi` many times. A [Job] is one command of it.
//
// The agent gives the stock CLI a temporary PULUMI_HOME and a backend on loopback, which looks like Pulumi Cloud and passes
// requests on to the host. Package plugins does the same for the providers. The agent does for the host whatever needs the
// job's files, secrets keys or terminal. If the host or its store fails, it saves in a local file the results of the steps
// that have finished but are not stored yet, and a later run writes them to the store.
//
// It opens no store, makes no decision about a resource, and knows the host only through package link.
package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/plunge-iac/plunge/internal/child"
	"github.com/plunge-iac/plunge/internal/console"
	"github.com/plunge-iac/plunge/internal/environ"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/plugins"
	"github.com/plunge-iac/plunge/internal/projects"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/providerstub"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/settings"
	"github.com/plunge-iac/plunge/internal/storeurl"
	"github.com/plunge-iac/plunge/internal/unstored"
)

// Job is all that is needed to run one CLI process, or one command that only makes calls to the host.
type Job struct {
	Pulumi     Pulumi
	Invocation Invocation
	Project    projects.Project
	// Store is the store that the host is to open.
	Store storeurl.URL
	// Selections is the folder that remembers which stacks are selected in that store.
	Selections string
	// Settings are this process's. The CLI gets the environment in them, with the changes that point it at plunge.
	Settings settings.Settings
	// HostSettings are what the host is sent.
	HostSettings protocol.Settings
	// Start is how the user started plunge. The commands that a message suggests are rewritten to match it.
	Start refusal.Start

	// Stdout, if set, takes the CLI's output in place of this process's.
	Stdout io.Writer

	// NoteChange, if set, is called at the end of each session that may have changed anything in the store.
	NoteChange func()

	// Log is the debug log.
	Log      *slog.Logger
	Prompter *Prompter
	Scratch  *Scratch
	Signals  *child.Signals
	// Connect opens the connection to the host.
	Connect func(context.Context) (io.ReadWriteCloser, error)
}

// Run runs the CLI, and returns how it ended and the host's report on the run. Results that the store has not confirmed are
// saved on this machine, and the outcome's Failure tells the user how to recover them.
func (j Job) Run(ctx context.Context) (exit child.Exit, outcome protocol.Outcome, err error) {
	defer func() {
		if stopped, ok := errors.AsType[interrupted](err); ok {
			exit, err = child.KilledBy(stopped.signal), nil
		}
	}()
	v := j.Invocation
	if plan := v.Value("plan"); plan != "" && v.Is("up") {
		if j.HostSettings.Plan, err = readStamp(j.Project.Resolve(plan)); err != nil {
			return exit, outcome, err
		}
		j.HostSettings.PlanFile = plan
		if j, err = j.withRestOfPlan(ctx); err != nil {
			return exit, outcome, err
		}
	}
	savedPlan := v.Value("save-plan")
	j.HostSettings.SavesPlan = savedPlan != "" && v.Is("preview")
	a, err := j.connect(ctx)
	if err != nil {
		return exit, outcome, err
	}
	defer a.link.Close()
	saver := a.startSaver(ctx)
	if exit, err = a.runCLI(ctx); err == nil {
		a.witness.AwaitJournal()
		outcome, err = link.Finish.Call(ctx, a.link, link.None{})
	}
	// If the host has not reported, there is no telling what it has written.
	if a.NoteChange != nil && (outcome.HasWritten || err != nil && a.greeting.hasSucceeded()) {
		a.NoteChange()
	}
	saver.finish(ctx, exit, &outcome, err == nil)
	if err == nil && exit.Code == 0 && outcome.Plan != nil {
		err = writeStamp(j.Project.Resolve(savedPlan), outcome.Plan)
	}
	if err := j.keepHistory(outcome.Updates); err != nil {
		a.warn("the update could not be remembered for `stack history`: %v", err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	outcome.Warnings = append(a.warnings, outcome.Warnings...)
	return exit, outcome, err
}

// Ask opens a session with no CLI, and gives ask the link on which to call the host. Any providers that the host has had
// started are stopped when ask returns.
func (j Job) Ask(ctx context.Context, ask func(*link.Link) error) error {
	return j.withoutCLI(ctx, func(a *agent) error { return ask(a.link) })
}

// withoutCLI opens a session in which no CLI runs, and calls ask. The host may still start providers in it.
func (j Job) withoutCLI(ctx context.Context, ask func(*agent) error) error {
	j.HostSettings.Expected = nil
	a, err := j.connect(ctx)
	if err != nil {
		return err
	}
	defer a.link.Close()
	whileAsking, asked := context.WithCancel(ctx)
	providers := plugins.NewProviders(whileAsking, a.link, a.Settings, a.Log, a.witness, func(format string, args ...any) { _ = console.Notify("warning: " + fmt.Sprintf(format, args...)) })
	defer providers.Wait()
	defer asked()
	link.FindPlugin.Handle(a.link, func(ctx context.Context, wanted protocol.PluginSpec) (link.Plugin, error) {
		return providers.Find(ctx, a.Project, wanted)
	})
	if err := a.serveHost(ctx); err != nil {
		return err
	}
	if err := a.awaitStore(); err != nil {
		return err
	}
	a.link.BeforeCall = func(argument any) error { return a.checkCallForSaved(ctx, argument) }
	defer a.noteWrites(ctx)
	return ask(a)
}

// lastCallTimeout is how long a session that has ended, perhaps by Ctrl-C, waits to hear whether it has changed anything.
const lastCallTimeout = 2 * time.Second

// noteWrites calls NoteChange unless the host says that the session has written nothing.
func (a *agent) noteWrites(ctx context.Context) {
	if a.NoteChange == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastCallTimeout)
	defer cancel()
	if hasWritten, err := link.HasWritten.Call(ctx, a.link, link.None{}); hasWritten || err != nil {
		a.NoteChange()
	}
}

// agent is the state of one session: one link to the host, and at most one CLI process.
type agent struct {
	Job
	link *link.Link
	// token is the CLI's access token, which every request to the loopback backend must carry.
	token string
	// overlay holds the environment variables that are changed for the CLI alone, and not for its plugins or the program.
	overlay environ.Overlay
	keys    *keys
	// witness sees the CLI's journal and the providers' replies go by, and so knows which results the store may lack.
	witness  *unstored.Witness
	stacks   openedStacks
	greeting greeting
	// stopping is set once the run has been told to stop.
	stopping atomic.Bool

	mu       sync.Mutex
	warnings []string
}

// warn keeps a warning until the CLI has ended, since printing it now would break the progress tree.
func (a *agent) warn(format string, args ...any) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.warnings = append(a.warnings, fmt.Sprintf(format, args...))
}

// runCLI sets up the backend, the home and the plugins for the CLI, and runs it to its end.
func (a *agent) runCLI(ctx context.Context) (child.Exit, error) {
	whileCLIRuns, cliEnded := context.WithCancel(ctx)
	providers := plugins.NewProviders(whileCLIRuns, a.link, a.Settings, a.Log, a.witness, a.warn)
	defer providers.Wait()
	defer cliEnded()
	if err := a.serveHost(ctx); err != nil {
		return child.Exit{}, err
	}
	// `stack output` does nothing before it asks its backend, so it may start while the store is opened. `up` would start a language
	// host first, which would be left running if the store were then refused.
	if !a.Invocation.Is("stack", "output") {
		if err := a.awaitStore(); err != nil {
			return child.Exit{}, err
		}
	}
	backend, err := a.serveBackendPort(whileCLIRuns, providers.ServeStub)
	if err != nil {
		return child.Exit{}, err
	}
	h, err := a.buildHome(backend)
	if err != nil {
		return child.Exit{}, fmt.Errorf("mirror the Pulumi home: %w", err)
	}
	if a.Invocation.runsProviders() {
		release, err := a.wrapPluginsOnPath()
		if err != nil {
			return child.Exit{}, fmt.Errorf("wrap the plugins on PATH: %w", err)
		}
		defer release()
		if err := a.wrapProviders(h, providers); err != nil {
			return child.Exit{}, fmt.Errorf("wrap the providers: %w", err)
		}
		defer h.KeepSchemas()
		defer h.WatchInstalls(ctx, a.warn)()
	}
	pointAtPlunge(a.overlay, a.Settings.Env, a.Invocation, h.Mirror, backend, a.token)
	cmd := exec.CommandContext(a.greeting.untilRefused(ctx), a.Pulumi.Path, a.Invocation.argsForCLI()...)
	cmd.Stdout = a.Stdout
	if cmd.Env, err = a.Settings.Env.WithOverlay(a.overlay); err != nil {
		return child.Exit{}, err
	}
	if a.Invocation.printsBackend() {
		finish, err := a.showStore(cmd, backend)
		if err != nil {
			return child.Exit{}, fmt.Errorf("pass Pulumi's output on: %w", err)
		}
		defer finish()
	}
	a.Log.Debug("starting pulumi", "path", a.Pulumi.Path, "version", a.Pulumi.Version, "command", a.Invocation.Name(),
		"wrapsProviders", a.Invocation.runsProviders())
	exit, err := a.Signals.Run(cmd)
	a.Log.Debug("pulumi has ended", "code", exit.Code)
	if err := a.checkStoreWasOpened(exit); err != nil {
		return child.Exit{}, err
	}
	if err := h.saveSelections(); err != nil {
		a.warn("the selected stack could not be remembered, so name it with --stack in later commands: %v", err)
	}
	return exit, err
}

// buildHome makes the CLI's temporary PULUMI_HOME, which is logged in to backend.
func (a *agent) buildHome(backend string) (*home, error) {
	real, err := workspace.GetPulumiHomeDir()
	if err == nil {
		real, err = filepath.Abs(real)
	}
	dir, dirErr := a.Scratch.folder("home")
	if err := errors.Join(err, dirErr); err != nil {
		return nil, err
	}
	h := &home{Home: plugins.Home{Real: real, Mirror: dir, Log: a.Log}, backend: backend, selections: a.Selections}
	return h, h.build(a.Invocation.runsProviders(), workspace.Account{AccessToken: a.token, Username: a.HostSettings.Runner.User})
}

// wrapPluginsOnPath puts stubs ahead of the plugins that the CLI would find on PATH or beside itself. A stub is the plunge
// binary under the plugin's name. The stubs work until release is called.
func (a *agent) wrapPluginsOnPath() (release func(), err error) {
	dir, err := a.Scratch.stubsFolder("plugins")
	if err != nil {
		return nil, err
	}
	a.overlay.Set("PATH", a.Settings.Env.PathStartingWith(dir))
	return plugins.WrapOnPath(a.Settings.Env, a.Log, dir, a.Pulumi.Path)
}

// wrapProviders wraps the installed providers, and those that Pulumi.yaml gives a path for.
func (a *agent) wrapProviders(h *home, providers *plugins.Providers) error {
	attached, attachErr := providers.Attach(a.Project)
	if attached != "" {
		a.overlay.Set("PULUMI_DEBUG_PROVIDERS", attached)
	}
	a.overlay.Set(providerstub.AgentVariable, h.backend+" "+a.token)
	return errors.Join(attachErr, h.WrapInstalled())
}
