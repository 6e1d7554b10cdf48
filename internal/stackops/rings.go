package stackops

import (
	"slices"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// checkNoRing refuses to take states to another stack if their records refer to each other in a ring. That can be so while a replaced
// object awaits deletion, if its replacement has turned a dependency around. No record of a ring can be written first, so a kill would leave
// the stack closed and with a dangling reference. refused is the error to complete.
func checkNoRing(stack *stacks.Stack, states []*records.State, refused *refusal.Error) error {
	needs := map[records.Reference][]records.Reference{}
	for _, state := range states {
		own := records.Reference(state.URN)
		needs[own] = append(needs[own], slices.DeleteFunc(state.Needs(), func(need records.Reference) bool { return need == own })...)
	}
	for _, state := range states {
		if state.Delete && leadsBack(needs, records.Reference(state.URN)) {
			refused.About(string(state.URN), "cause", "its old object awaits deletion, and depends on a resource that now depends on it")
		}
	}
	if len(refused.Items) == 0 {
		return nil
	}
	return refused.WithFix("Nothing was changed. Let an update finish the replacement first: %s", stack.Advice().Command("up"))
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
