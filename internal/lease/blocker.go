package lease

import (
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// Blocker describes another run in the form that a refusal carries, and that [AwaitEnd] takes.
func Blocker(stack records.Stack, id string, runner records.Runner) *refusal.Blocker {
	return &refusal.Blocker{Project: stack.Project, Stack: stack.Name, Run: id, Runner: runner.String()}
}

// WithBlocker adds to a conflict the run that caused it, and the advice to wait for that run. The refusal must have an
// item, unless blocker is nil, which means that the other run is not known.
func WithBlocker(refused *refusal.Error, blocker *refusal.Blocker) *refusal.Error {
	if blocker != nil {
		refused.Blockers = append(refused.Blockers, *blocker)
		last := &refused.Items[len(refused.Items)-1]
		last.Facts = append(last.Facts, refusal.Fact{Label: "other run", Value: blocker.Runner})
	}
	return refused.WithFix("Run the command again when the other run has ended, or have plunge do that: --wait 10m")
}
