package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// This file checks P4: the result of a create, an update or a delete is in the store before the engine goes on. All of it needs the
// world's mutex.

// trail is what the checks remember of one process.
type trail struct {
	// versions are those that it has read or written.
	versions map[stores.Version]bool
	// readAt is when it had read the state that it acts on.
	readAt time.Time
	// writes counts all its writes, and leaseWrites those of leases.
	writes, leaseWrites int
	// changed has the IDs of the objects for which it has called the provider.
	changed map[string]bool
	// begun has its operations, by their IDs. results are those of its steps, and stored are the facts that its writes have made true.
	begun    map[int64]records.Operation
	results  []fact
	stored   map[fact]bool
	hasEnded bool
}

func newTrail() trail {
	return trail{versions: map[stores.Version]bool{}, changed: map[string]bool{}, begun: map[int64]records.Operation{}, stored: map[fact]bool{}}
}

// fact is that the store has a state with some values, or that it no longer has a state. A state is known by its object's ID and its time
// of creation, which a rename does not change, and which tells apart two objects that have had one name.
type fact struct {
	id        string
	created   int64
	isRemoval bool
	// values are the inputs and outputs that a step can change, and the time of the last step, which may have changed only markers.
	values [5]any
}

func (f fact) String() string {
	if f.isRemoval {
		return "the delete of " + f.id
	}
	return fmt.Sprintf("the state of %s with %v", f.id, f.values)
}

func removalOf(state *records.State) fact {
	f := fact{id: string(state.ID), isRemoval: true}
	if state.Created != nil {
		f.created = state.Created.UnixNano()
	}
	return f
}

func factOf(state *records.State) fact {
	f := removalOf(state)
	modified := cmp.Or(state.Modified, &time.Time{}).UnixNano()
	f.isRemoval, f.values = false, [...]any{state.Inputs["value"], state.Inputs["source"], state.Outputs["value"], state.Outputs["source"], modified}
	return f
}

// beginsRun is called when a preview or an update has its state. An update goes on with that of its preview.
func (p *process) beginsRun(isPreview bool) {
	if isPreview || !p.previews {
		p.trail.readAt = time.Now()
	}
}

// resultsIn returns the facts that a batch reports, and remembers them.
func (t *trail) resultsIn(batch []*journal.Entry) (results []fact) {
	for _, entry := range batch {
		operation, hasBegun := t.begun[entry.OperationID]
		switch {
		case entry.Begins() && entry.Operation.Resource.Manages():
			t.begun[entry.OperationID] = *entry.Operation
		case !hasBegun || entry.Kind != apitype.JournalEntryKindSuccess:
		case operation.Type != apitype.OperationTypeDeleting:
			results = append(results, factOf(entry.State))
		case entry.PendingReplacementOld == nil || t.changed[string(operation.Resource.ID)]:
			// A delete before a replacement that has called no provider has nothing to store. Its object was gone already.
			results = append(results, removalOf(operation.Resource))
		}
	}
	t.results = append(t.results, results...)
	return results
}

// checkDurable wants each result to be true of the store now, or to have been made true by one of the process's own writes. Another run
// may have taken over since.
func (p *process) checkDurable(results []fact, when string) {
	m := p.world.mirrorOf(p.at)
	for _, result := range results {
		// Two states are then alike, and one stays when the other is dropped. docs/concurrency.md has this among what is not promised.
		if result.isRemoval && m.isHalfImported[result.id] {
			continue
		}
		isStored := slices.ContainsFunc(m.holders(result.id), func(state *records.State) bool { return factOf(state) == result || removalOf(state) == result })
		if isStored == result.isRemoval && !p.trail.stored[result] {
			p.breaks("P4", "%s is not stored, and "+when, result)
		}
	}
}
