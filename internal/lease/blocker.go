package lease

import (
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// Blocker describes a run for a refusal.
func Blocker(stack records.Stack, id string, runner records.Runner) *refusal.Blocker {
	return &refusal.Blocker{Project: stack.Project, Stack: stack.Name, Run: id, Runner: runner.String()}
}

// WithBlocker completes a conflict. blocker is nil if the other run is not known.
func WithBlocker(refused *refusal.Error, blocker *refusal.Blocker) *refusal.Error {
	if blocker != nil {
		refused.Blockers = append(refused.Blockers, *blocker)
		last := &refused.Items[len(refused.Items)-1]
		last.Facts = append(last.Facts, refusal.Fact{Label: "other run", Value: blocker.Runner})
	}
	return refused.WithFix("Run the command again when the other run has ended, or have plunge do that: --wait 10m")
}
