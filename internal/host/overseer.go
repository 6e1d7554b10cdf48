package host

import (
	"log/slog"

	"github.com/plunge-iac/plunge/internal/backend"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/records"
)

// Overseer limits and watches one link, for a host that is not the job's own.
type Overseer interface {
	// Serves reports whether the job may read or change a stack.
	Serves(records.Stack) bool
	// Failed is told of each refusal and each other error, perhaps more than once.
	Failed(error)
	// Greeted comes before the store is opened.
	Greeted(records.Runner)
	Changed(backend.Change)
	// Log is where the debug log goes, besides to a job that asks for it.
	Log() *slog.Logger
	// Ended comes last, when the link's claims are free.
	Ended(protocol.Outcome)
}

// Unwatched is the [Overseer] of a job's own host.
type Unwatched struct{}

func (Unwatched) Serves(records.Stack) bool { return true }
func (Unwatched) Failed(error)              {}
func (Unwatched) Log() *slog.Logger         { return slog.New(slog.DiscardHandler) }
func (Unwatched) Greeted(records.Runner)    {}
func (Unwatched) Changed(backend.Change)    {}
func (Unwatched) Ended(protocol.Outcome)    {}
