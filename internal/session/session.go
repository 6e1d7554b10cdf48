// Package session builds and connects the parts of the host that serve one `pulumi` process, or one of plunge's own
// commands.
//
// The host is the side of plunge that holds the state store and makes the decisions. The job is the side that runs
// `pulumi`, and has the user's files, secrets keys and terminal. They may be one process or two. A job that runs `pulumi`
// several times, as a script under `plunge run` does, gets a new session each time.
//
// The package decides nothing itself. It must not know how requests reach the host, or which kind of store has the state.
package session

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/plunge-iac/plunge/internal/access"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/intercept"
	"github.com/plunge-iac/plunge/internal/liveops"
	"github.com/plunge-iac/plunge/internal/outcome"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/run"
	"github.com/plunge-iac/plunge/internal/stackops"
	"github.com/plunge-iac/plunge/internal/stacks"
)

// Job is what every session asks of the side that runs `pulumi`: to handle a stack's secrets, whose key the host does not
// have, and to write to the user's terminal.
type Job interface {
	stacks.Job
	outcome.Terminal
}

// Options describe a session. All but Backend and Job may be left out.
type Options struct {
	// Backend is the DIY backend that has the stacks' state.
	Backend diy.Backend
	Job     Job
	// Settings are the user's choices, from plunge's flags and environment variables, and facts about the command.
	Settings protocol.Settings
	// History has the last update of each stack that the job's earlier sessions updated. It is there to answer
	// `pulumi stack history`, which the Automation API runs after every update.
	History protocol.History
	// Plugins finds the installed provider plugins for [Session.Objects], whose commands have no Pulumi engine to start
	// providers for them. If it is nil, those commands cannot start any.
	Plugins provider.Finder
	// Interrupt interrupts the `pulumi` process, as Ctrl-C does. It is called when, with --continue-on-error, the engine
	// would otherwise wait for ever for a step that has failed.
	Interrupt func(context.Context)
	// Rights are what the session may do. Other stacks than theirs are refused, and left out of listings. If they are nil, it may
	// do everything.
	Rights *access.Rights
	// OpenOther opens, for reading, a store that [protocol.Settings.StackStores] names.
	OpenOther func(ctx context.Context, url string) (diy.Backend, error)
	// OnFailure gets each error that is passed to [outcome.Reporter.NoteError], with its secrets masked, so that a host that runs
	// as a server can log and count them. It may get the same error more than once, and from several goroutines at a time.
	OnFailure func(error)
	// Log gets the debug log.
	Log *slog.Logger
}

// Session is the host's side of one `pulumi` process, or of one of plunge's own commands.
type Session struct {
	// Report collects what the user is to be told.
	Report *outcome.Reporter
	// Store opens and lists the stacks in [Options.Backend] that the session may open.
	Store *stacks.Store
	// Stacks has the commands that need only the store, such as creating, exporting or removing a stack.
	Stacks *stackops.Commands
	// Objects has the commands that call providers without running the program: `plunge audit`, `plunge claim` and
	// `plunge release`. An object is the thing in the cloud that a resource stands for.
	Objects *liveops.Commands
	// Runs starts each run, which is one preview, update, refresh, destroy or import. A run takes in the engine's journal
	// entries, decides whether each step may start, and stores its result.
	Runs *run.Runner
	// Interceptor answers the engine's calls to providers, and passes them on to the real providers as it sees fit.
	Interceptor *intercept.Interceptor
	// Rights are what the session may do. The caller has to check each request's level against them.
	Rights access.Rights

	options Options
	// otherStores has the function that opens each store once, by its URL.
	otherStores parallel.Map[string, func() (diy.Backend, error)]
}

// New returns a session. It does not contact the store or the job.
func New(options Options) *Session {
	options.Rights = cmp.Or(options.Rights, &access.Everything)
	if mayNotWrite := func() error { return options.Rights.Check(access.Update, "changing a stack") }; mayNotWrite() != nil {
		// No request that the level allows should write. This makes sure of it.
		options.Backend = readOnly(options.Backend, mayNotWrite)
	}
	if options.OnFailure == nil {
		options.OnFailure = func(error) {}
	}
	log := cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	report := outcome.New(options.Job, options.OnFailure, log)
	store := stacks.NewStore(options.Backend, stacks.Options{
		Job: options.Job, Settings: options.Settings, Report: report, Log: log, Check: options.checkStack, ReadsOutputs: options.readsOutputsHere,
	})
	providers := provider.NewSet(report, log, options.Settings.NoListers)
	interceptor := intercept.New(store, providers)
	return &Session{
		Report: report, Store: store, Interceptor: interceptor, Rights: *options.Rights, options: options,
		Stacks:  stackops.New(store),
		Objects: liveops.New(store, providers, options.Plugins),
		Runs:    &run.Runner{Store: store, Providers: providers, Interceptor: interceptor, History: options.History, Interrupt: options.Interrupt},
	}
}

// Close completes the latest run as interrupted, if `pulumi` ended without completing it. It returns the session's outcome: what
// the job is to tell the user, and what it is to save.
func (s *Session) Close(ctx context.Context) protocol.Outcome {
	s.Runs.Close(ctx)
	return s.Report.Outcome()
}
