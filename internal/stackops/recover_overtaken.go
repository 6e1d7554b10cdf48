package stackops

import (
	"context"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/sameobject"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// Other pipelines go on while saved results wait on one machine. They bind the objects that the failed run created, and may
// then update, replace or delete them. Such results are overtaken: to leave them out loses no object. This file finds them.

// runsSearched bounds how far back in the stack's log an object is looked for.
const runsSearched = 200

// recordedSince returns a function that reports whether a later run has recorded the object that a saved state was created
// with, under the same URN. The object may be in the records now, or in one that the log has kept. If the log cannot be read,
// the answer for the latter is no, and the recovery is refused as it would be without a log.
func (c *Commands) recordedSince(ctx context.Context, stack *stacks.Stack) func(saved *records.State) bool {
	replaced := sync.OnceValue(func() []*records.Record {
		found, _ := c.store.RunLog(stack.Name).LatelyReplaced(ctx, runsSearched)
		return found
	})
	return func(saved *records.State) bool {
		hasIt := func(record *records.Record) bool {
			return record != nil && record.URN == saved.URN && slices.ContainsFunc(record.States, func(state *records.State) bool {
				// An earlier object of the resource can have had the same ID, so the time of creation counts too.
				return recorded.HasObject(state) && sameobject.Possibly(state, saved) && !timeOf(state.Created).Before(timeOf(saved.Created))
			})
		}
		return hasIt(stack.Ledger.Stored(stack.ResourceKey(saved.URN))) || slices.ContainsFunc(replaced(), hasIt)
	}
}

// withoutOvertakenCreates leaves out the creates whose objects a later run has recorded, and returns their URNs too. Overtaken
// updates and deletes need no such care, since [entryFor] passes over them in any case.
func withoutOvertakenCreates(steps []protocol.FinishedStep, recordedSince func(*records.State) bool) (rest []protocol.FinishedStep, overtaken []string) {
	for _, step := range steps {
		if step.Type == apitype.OperationTypeCreating && recordedSince(step.State) {
			overtaken = append(overtaken, string(step.State.URN))
		} else {
			rest = append(rest, step)
		}
	}
	return rest, overtaken
}
