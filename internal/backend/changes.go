package backend

import (
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/run"
	"github.com/plunge-iac/plunge/records"
)

// Change is one step on a resource, or one command on a whole stack. It holds no value and no ID, since
// either may be a secret.
type Change struct {
	Stack     records.Stack
	Operation string
	// URN is empty for a whole stack.
	URN    resource.URN
	Result Result
}

// Result is how a change ended.
type Result string

// The results.
const (
	Succeeded Result = "succeeded"
	Failed    Result = "failed"
	// Unknown is a step that was in flight when its job ended.
	Unknown Result = "unknown"
)

// StackChange is a command on a whole stack that has ended with err.
func StackChange(stack records.Stack, command string, err error) Change {
	change := Change{Stack: stack, Operation: "stack " + command, Result: Succeeded}
	if err != nil {
		change.Result = Failed
	}
	return change
}

var (
	changingOperations = map[apitype.OperationType]string{
		apitype.OperationTypeCreating: "create", apitype.OperationTypeUpdating: "update", apitype.OperationTypeDeleting: "delete", "importing": "import",
	}
	stepResults = map[apitype.JournalEntryKind]Result{apitype.JournalEntryKindSuccess: Succeeded, apitype.JournalEntryKindFailure: Failed}
)

// steps pairs the entries that begin and end each step, and reports it once however often they are sent.
type steps struct {
	report func(Change)

	mu   sync.Mutex
	open map[stepID]Change
}

type stepID struct {
	update    string
	operation int64
}

// follow takes a batch. Unless it was acknowledged, its steps will not start.
func (s *steps) follow(u *run.Run, entries []*journal.Entry, acknowledged bool) {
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

// abandon reports the steps that have not ended.
func (s *steps) abandon() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, change := range s.open {
		s.report(change)
	}
	clear(s.open)
}
