package backend

import (
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/run"
	"github.com/plunge-iac/plunge/records"
)

// Change describes one step on a resource, or one command on a whole stack, for the daemon's log and metrics. It holds
// no property's value and no resource ID, since either may be a secret.
type Change struct {
	Stack records.Stack
	// Operation is "create", "update", "delete" or "import" for a step, and such as "stack rm" for a whole stack.
	// plunge's own commands add others, such as "claim".
	Operation string
	// URN is empty for a command on a whole stack.
	URN    resource.URN
	Result Result
}

// Result is how a change ended.
type Result string

// The ways in which a change can end.
const (
	Succeeded Result = "succeeded"
	Failed    Result = "failed"
	// Unknown is for a step that had begun, and had no readable result when the CLI ended. It may have taken effect.
	Unknown Result = "unknown"
)

// StackChange describes a command on a whole stack, such as "rm", which has failed unless err is nil.
func StackChange(stack records.Stack, command string, err error) Change {
	change := Change{Stack: stack, Operation: "stack " + command, Result: Succeeded}
	if err != nil {
		change.Result = Failed
	}
	return change
}

var (
	// changingOperations gives the [Change.Operation] for each kind of step that is reported. A read is not.
	changingOperations = map[apitype.OperationType]string{
		apitype.OperationTypeCreating: "create", apitype.OperationTypeUpdating: "update", apitype.OperationTypeDeleting: "delete", recorded.Importing: "import",
	}
	// stepResults has the kinds of journal entry that end such a step.
	stepResults = map[apitype.JournalEntryKind]Result{apitype.JournalEntryKindSuccess: Succeeded, apitype.JournalEntryKindFailure: Failed}
)

// stepTracker turns the journal into changes. It pairs the entry that begins a step with the one that ends it, and
// reports the step once, even if the CLI sends a batch again because it lost the reply.
type stepTracker struct {
	report func(Change)

	mu sync.Mutex
	// open has the steps that have begun and have no result yet.
	open map[stepID]Change
}

// stepID identifies a step. The engine numbers the operations of each update anew.
type stepID struct {
	update    string
	operation int64
}

// track notes the steps that a batch begins, and reports those that it ends. acknowledged says that the reply to the
// batch is not an error. If it is one, the engine does not start the batch's steps, so they are left out. Results count
// either way, since they tell of what a provider has done already.
func (s *stepTracker) track(u *run.Run, entries []*journal.Entry, acknowledged bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, entry := range entries {
		if journal.Check(entry) != nil {
			continue
		}
		id := stepID{u.ID(), entry.OperationID}
		if change, begun := s.open[id]; begun && stepResults[entry.Kind] != "" {
			delete(s.open, id)
			change.Result = stepResults[entry.Kind]
			s.report(change)
		} else if acknowledged && entry.Begins() && changingOperations[entry.Operation.Type] != "" {
			s.open[id] = Change{u.Stack(), changingOperations[entry.Operation.Type], entry.Operation.Resource.URN, Unknown}
		}
	}
}

// reportUnfinished reports each step that has no result as [Unknown], and forgets it.
func (s *stepTracker) reportUnfinished() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, change := range s.open {
		s.report(change)
	}
	clear(s.open)
}
