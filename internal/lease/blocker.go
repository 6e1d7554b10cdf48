package lease

import (
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// Blocker describes a run that is in this one's way. A refusal, which is the error that the user is shown, carries it so
// that --wait can pass it to [AwaitEnd]. runner says who started that run, where and when.
func Blocker(stack records.Stack, id string, runner records.Runner) *refusal.Blocker {
	return &refusal.Blocker{Project: stack.Project, Stack: stack.Name, Run: id, Runner: runner.String()}
}

// WithBlocker adds to a conflict the run that caused it, and the advice to wait for that run. It names the run under
// the refusal's last item, so [refusal.Error.About] must have added one. A nil blocker means that the other run is not
// known: then only the advice is added, and no item is needed.
func WithBlocker(refused *refusal.Error, blocker *refusal.Blocker) *refusal.Error {
	if blocker != nil {
		refused.Blockers = append(refused.Blockers, *blocker)
		last := &refused.Items[len(refused.Items)-1]
		last.Facts = append(last.Facts, refusal.Fact{Label: "other run", Value: blocker.String()})
	}
	return refused.WithFix("Run the command again when the other run has ended, or have plunge do that: --wait 10m")
}
