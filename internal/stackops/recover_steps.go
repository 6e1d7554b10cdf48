package stackops

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/sameobject"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// This file recovers the creates, updates and deletes that a provider finished, but whose results never reached the
// side of plunge that has the store. For each, it makes up the journal entry in which Pulumi's engine would have
// reported the result, and replays those entries on the stack's present state.

// isAbout reports whether a state is of the step's resource. It is if it has the same URN or, unless the step is a
// delete, one of the resource's aliases.
func isAbout(s protocol.FinishedStep, state *records.State) bool {
	return state.URN == s.State.URN || s.Type != apitype.OperationTypeDeleting && slices.Contains(s.State.Aliases, state.URN)
}

// startedFrom reports whether a state is still the one that the step started from, and so has not been replaced or
// updated since. Its time of modification may be earlier than the step knew: the run's refresh may have advanced that
// time, and a change to it alone is not stored.
func startedFrom(s protocol.FinishedStep, state *records.State) bool {
	created, modified := timeOf(state.Created), timeOf(state.Modified)
	return created.Equal(timeOf(s.OldCreated)) && !modified.After(timeOf(s.OldModified))
}

func timeOf(t *time.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return *t
}

// entryFor returns the journal entry that the engine would have sent for a step, if the stack had had these states. The
// entry refers to them by index. Both results are nil if the records have no need of the step. If the step is a create
// that conflicts with one of the states, there is no entry, and inTheWay is that state.
func entryFor(s protocol.FinishedStep, states []*records.State) (entry *journal.Entry, inTheWay *records.State) {
	find := func(match func(*records.State) bool) (*int64, *records.State) {
		if i := slices.IndexFunc(states, match); i >= 0 {
			return new(int64(i)), states[i]
		}
		return nil, nil
	}
	entry = &journal.Entry{JournalEntry: apitype.JournalEntry{Version: 1, Kind: apitype.JournalEntryKindSuccess}, State: s.State}
	if s.Type != apitype.OperationTypeCreating {
		at, old := find(func(state *records.State) bool {
			return isAbout(s, state) && state.CanonicalID() == s.State.CanonicalID() && state.Delete == s.State.Delete && startedFrom(s, state)
		})
		if old == nil {
			// The result is stored already, or a later run has dealt with the object.
			return nil, nil
		}
		entry.RemoveOld = at
		if s.Type == apitype.OperationTypeDeleting {
			entry.State = nil
			if !old.Delete && isNeeded(old, states) {
				// Other resources still refer to it, so it was deleted ahead of its replacement. Its state stays, as pending
				// replacement.
				entry.RemoveOld, entry.PendingReplacementOld = nil, at
			}
		}
		return entry, nil
	}

	// The step is a create. live is the resource's current state, own is a state of the resource that may be of the new
	// object, and other is a state of any resource that certainly is.
	at, live := find(func(state *records.State) bool { return isAbout(s, state) && !state.Delete })
	hasObject := func(state *records.State) bool {
		return state.Provider == s.State.Provider && state.Manages() && !state.PendingReplacement
	}
	_, own := find(func(state *records.State) bool {
		return hasObject(state) && isAbout(s, state) && sameobject.Possibly(state, s.State)
	})
	// A state that was created before the new object cannot be of that object, however alike they are.
	_, other := find(func(state *records.State) bool {
		return hasObject(state) && !timeOf(state.Created).Before(timeOf(s.State.Created)) && sameobject.Certainly(state, s.State)
	})
	switch {
	case live != nil && !live.PendingReplacement && s.OldCreated != nil && startedFrom(s, live):
		// The step replaced the current state, so the old object is marked for deletion. But an object that was gone and
		// has been created again can have its old ID, and then only the old state is dropped, since a delete would hit the
		// new object.
		if hasObject(live) && sameobject.Certainly(live, s.State) {
			entry.RemoveOld = at
		} else {
			entry.DeleteOld = at
		}
	case own != nil:
		// The result is stored already, or a later run has found the object.
		return nil, nil
	case live != nil && !live.PendingReplacement:
		// Another run has given the resource a different object.
		return nil, live
	case other != nil:
		// The object has been imported under another name.
		return nil, other
	default:
		// The resource is new and at is nil, or its old object was deleted ahead of this replacement.
		entry.RemoveOld = at
	}
	return entry, nil
}

// namesake returns the live state of a different resource, if the entry would give a second one its URN. That happens if the step has renamed
// its resource, and another run has since created one under the new URN.
func namesake(entry *journal.Entry, states []*records.State) *records.State {
	if entry == nil || entry.State == nil || entry.State.Delete {
		return nil
	}
	old := cmp.Or(entry.RemoveOld, entry.DeleteOld)
	for i, state := range states {
		if state.URN == entry.State.URN && !state.Delete && (old == nil || *old != int64(i)) {
			return state
		}
	}
	return nil
}

// isNeeded reports whether any of the states refers to needed, for example as its parent or as a dependency.
func isNeeded(needed *records.State, states []*records.State) bool {
	return slices.ContainsFunc(states, func(state *records.State) bool {
		return slices.Contains(state.Needs(), records.Reference(needed.URN))
	})
}

// stageSteps stages the steps' results on top of what is staged. It refuses them all if another run has given one of
// the resources a different object, or has recorded one of the new objects under another URN. program is the version of
// the program that made the steps, or nil.
func stageSteps(ctx context.Context, stack *stacks.Stack, steps []protocol.FinishedStep, program *records.Program) error {
	if len(steps) == 0 {
		return nil
	}
	base, err := stack.Ledger.StagedSnapshot()
	if err != nil {
		return err
	}
	var entries []*journal.Entry
	refused, decrypt := claims.ChangedSinceSaved(stack.Name), stack.Keys.Decrypter(ctx)
	for i, step := range steps {
		stack.Keys.RevealMarkers(ctx, step.State)
		entry, inTheWay := entryFor(step, base.Resources)
		if inTheWay = cmp.Or(inTheWay, namesake(entry, base.Resources)); inTheWay != nil {
			refused.About(string(step.State.URN), protocol.EntryLabel, step.KeyIn(stack.Name),
				"in file", "id "+secrecy.ShownID(step.State, decrypt), "in store", "id "+secrecy.ShownID(inTheWay, decrypt))
		}
		if entry == nil {
			continue
		}
		entry.OperationID = int64(i + 1)
		entries = append(entries, entry)
		// Each result settles one pending operation. If the resource has a second, that is another run's, and stays since
		// it may have made an object too.
		if open := slices.IndexFunc(base.Pending, func(operation records.Operation) bool {
			return operation.Type == step.Type && operation.Resource.URN == step.State.URN
		}); open >= 0 {
			base.Pending = slices.Delete(base.Pending, open, open+1)
		}
	}
	if len(refused.Items) > 0 {
		return refused
	}
	replay := journal.New(base)
	for _, entry := range entries {
		if err := replay.Add(entry); err != nil {
			return err
		}
	}
	changed := replay.Changes().Resources
	stack.AddAbsent(changed)
	stack.StageResources(changed, stacks.Origin{LastRecord: stack.Record, Program: program})
	return stack.Ledger.CheckStagedWhole()
}
