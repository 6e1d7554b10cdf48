package host

import (
	"log/slog"

	"github.com/plunge-iac/plunge/internal/access"
	"github.com/plunge-iac/plunge/internal/backend"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/records"
)

// Overseer says what the job on one link may do, and is told what happens on it. The plunged daemon has one for each link, which feeds
// its log and metrics. The methods may be called from several goroutines at once.
type Overseer interface {
	// Rights returns what the job may do with stacks, and CheckStore refuses the URL of a store that it may not use.
	Rights() access.Rights
	CheckStore(url string) error
	// Failed is told of each refusal and each other error, perhaps more than once.
	Failed(error)
	// Greeted is told who runs the job, before the store is opened. Apart from the identity, that is the job's own word.
	Greeted(records.Runner)
	// Changed is told of each step on a resource, and each command on a whole stack, that has changed something or tried to.
	Changed(backend.Change)
	// Log returns a logger that gets the debug log, whether or not the job has asked for that too.
	Log() *slog.Logger
	// Ended comes last, when the link has closed and its updates have been ended. It is called even if Greeted was not.
	Ended(protocol.Outcome)
}

// Unwatched is the [Overseer] that allows everything and records nothing. plunge uses it when it is its own host.
type Unwatched struct{}

func (Unwatched) Rights() access.Rights   { return access.Everything }
func (Unwatched) CheckStore(string) error { return nil }
func (Unwatched) Failed(error)            {}
func (Unwatched) Log() *slog.Logger       { return slog.New(slog.DiscardHandler) }
func (Unwatched) Greeted(records.Runner)  {}
func (Unwatched) Changed(backend.Change)  {}
func (Unwatched) Ended(protocol.Outcome)  {}
