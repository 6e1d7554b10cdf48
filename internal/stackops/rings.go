package stackops

import (
	"context"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// This file is about records that refer to each other in a ring. That can be so while a replaced object awaits deletion, if its replacement has
// turned a dependency around. No record of a ring can be the first to be written or removed, since a kill would then leave a dangling reference.

// checkNoRing refuses to take states to another stack if their records form a ring. refused is the error to complete.
func checkNoRing(stack *stacks.Stack, states []*records.State, refused *refusal.Error) error {
	for _, state := range oldStatesInRings(states) {
		refused.About(string(state.URN), "cause", "its old object awaits deletion, and depends on a resource that now depends on it")
	}
	if len(refused.Items) == 0 {
		return nil
	}
	return refused.WithFix("Nothing was changed. Let an update finish the replacement first: %s", stack.Advice().Command("up"))
}

// openRings lets a stack's records be given another state one by one. For each ring that this would remove or add, it takes the dependencies off the
// state that awaits deletion: at once in the store, or else in changed. It adds to final what those of changed are to have in the end.
func openRings(ctx context.Context, stack *stacks.Stack, snapshot *records.Snapshot, changed, final map[resource.URN]journal.Resource) error {
	stored, wanted := oldStatesInRings(stack.StoredStates()), oldStatesInRings(snapshot.Resources)
	for _, state := range wanted {
		if now := changed[state.URN]; !hasOldState(stored, state) {
			if _, isKept := final[state.URN]; !isKept {
				// The first write says where the resource has come from.
				final[state.URN] = journal.Resource{States: now.States, Pending: now.Pending}
			}
			now.States = withOldStatesDetached(now.States)
			changed[state.URN] = now
		}
	}
	going := slices.DeleteFunc(stored, func(state *records.State) bool { return hasOldState(wanted, state) })
	if len(going) == 0 {
		return nil
	}
	for _, state := range going {
		if record := stack.Record(state.URN); record != nil {
			opened := *record
			opened.States = withOldStatesDetached(record.States)
			stack.Ledger.Stage(stack.ResourceKey(state.URN), &opened)
		}
	}
	return stack.Ledger.Commit(ctx)
}

func hasOldState(states []*records.State, old *records.State) bool {
	return slices.ContainsFunc(states, func(state *records.State) bool { return state.URN == old.URN && state.ID == old.ID })
}

// withOldStatesDetached returns a copy of a resource's states in which those that await deletion have no dependencies.
func withOldStatesDetached(states []*records.State) []*records.State {
	states = slices.Clone(states)
	for i, state := range states {
		if state.Delete {
			detached := *state
			detached.Dependencies, detached.PropertyDependencies, detached.DeletedWith, detached.ReplaceWith = nil, nil, "", nil
			states[i] = &detached
		}
	}
	return states
}

// oldStatesInRings returns the states that await deletion, and whose records are part of a ring.
func oldStatesInRings(states []*records.State) (found []*records.State) {
	if !slices.ContainsFunc(states, func(state *records.State) bool { return state.Delete }) {
		return nil
	}
	needs := map[records.Reference][]records.Reference{}
	for _, state := range states {
		own := records.Reference(state.URN)
		needs[own] = append(needs[own], slices.DeleteFunc(state.Needs(), func(need records.Reference) bool { return need == own })...)
	}
	for _, state := range states {
		if state.Delete && leadsBack(needs, records.Reference(state.URN)) {
			found = append(found, state)
		}
	}
	return found
}

// leadsBack reports whether a chain of references leads from a resource to itself.
func leadsBack(needs map[records.Reference][]records.Reference, start records.Reference) bool {
	seen := map[records.Reference]bool{}
	for queue := slices.Clone(needs[start]); len(queue) > 0 && !seen[start]; queue = queue[1:] {
		if !seen[queue[0]] {
			seen[queue[0]], queue = true, append(queue, needs[queue[0]]...)
		}
	}
	return seen[start]
}
