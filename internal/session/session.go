// Package session puts together the host's parts for one CLI process, or for one of plunge's own commands.
//
// It only wires them up, and has no logic of its own. It must not know how requests arrive, or any one store.
package session

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/intercept"
	"github.com/plunge-iac/plunge/internal/liveops"
	"github.com/plunge-iac/plunge/internal/outcome"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/run"
	"github.com/plunge-iac/plunge/internal/stackops"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// Job is what the host needs of the job in every session.
type Job interface {
	stacks.Job
	outcome.Terminal
}

// Options describe a session. All but Backend and Job may be left out.
type Options struct {
	Backend  diy.Backend
	Job      Job
	Settings protocol.Settings
	// History has the updates that the job's earlier sessions ran.
	History protocol.History
	// Plugins finds providers for a command that has no engine.
	Plugins provider.Finder
	// Interrupt interrupts the job's CLI, as Ctrl-C does.
	Interrupt func(context.Context)
	// Serves limits the session to some stacks.
	Serves func(records.Stack) bool
	// OnFailure is told of each refusal and each other error, perhaps more than once.
	OnFailure func(error)
	// Log gets the debug log.
	Log *slog.Logger
}

// Session is the host's side of one CLI process.
type Session struct {
	// Report collects what the user is to be told.
	Report *outcome.Reporter
	Store  *stacks.Store
	// Stacks has the commands that need only the store, and Objects those that call providers without an engine.
	Stacks  *stackops.Commands
	Objects *liveops.Commands
	// Runs takes in the engine's journal, and Interceptor answers the engine's calls to providers.
	Runs        *run.Runner
	Interceptor *intercept.Interceptor
}

// New returns a session. It makes no request.
func New(options Options) *Session {
	if options.Serves == nil {
		options.Serves = func(records.Stack) bool { return true }
	}
	if options.OnFailure == nil {
		options.OnFailure = func(error) {}
	}
	log := cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	report := outcome.New(options.Job, options.OnFailure, log)
	store := stacks.NewStore(options.Backend, stacks.Options{Job: options.Job, Settings: options.Settings, Report: report, Log: log, Serves: options.Serves})
	providers := provider.NewSet(report, log, options.Settings.NoListers)
	interceptor := intercept.New(store, providers)
	return &Session{
		Report: report, Store: store, Interceptor: interceptor,
		Stacks:  stackops.New(store),
		Objects: liveops.New(store, providers, options.Plugins),
		Runs:    &run.Runner{Store: store, Providers: providers, Interceptor: interceptor, History: options.History, Interrupt: options.Interrupt},
	}
}

// Close ends any run that the CLI did not live to complete, and returns what the user is to be told.
func (s *Session) Close(ctx context.Context) protocol.Outcome {
	s.Runs.Close(ctx)
	return s.Report.Outcome()
}
