// Package guards decides whether plunge's flags --no-replace and --max-deletes allow what an update is about to do.
//
// [CheckPreview] judges the whole plan at the end of a preview. The preview may be skipped, and the update may do more than it
// showed, so [Tally.Admit] judges again each time that Pulumi's engine begins to delete or replace something.
//
// A state here is one entry in the stack's list of resources, and an object is the thing in the cloud that a state stands for.
// Only the objects that the stack manages count, so components, providers and resources that are only read do not.
// docs/operating.md lists what each flag counts.
//
// The rules that `plunge protect` stores with a stack are judged in the same two places, and by [Protected] for other commands.
//
// The package decides from the values that it is given. It must not know the store that holds the stack, any provider, or the
// markers (the tags that say which stack owns an object).
package guards

import (
	"cmp"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/advice"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// Preview holds what a preview has said that the update would delete and replace. The caller leaves out the states whose objects
// a refresh has found gone and the update would create again, since nothing is lost with those.
type Preview struct {
	// Deleted are the states that would be deleted, and Replaced are the old states of the resources that would be replaced.
	// A replacement deletes its old object, so a state may be in both. It counts once.
	Deleted, Replaced []*records.State
	// Doubtful holds the objects that the preview shows as replaced only because an input is unknown. Once the update has the
	// input's value, it may well leave them alone.
	Doubtful map[recorded.Key]bool
	// Protected has the stack's stored rules, and Start its states from before the run.
	Protected Protected
	Start     []*records.State
}

// CheckPreview returns a refusal if the limits do not allow what a preview is sure to delete and replace. sure is the tally of
// those objects, for [Tally.ForUpdate] and [Steps.Previewed].
//
// A doubtful replacement is left for the update to judge, since false alarms would lead users to turn the guard off. If the
// limits would be broken were all the doubtful replacements real, mayStop lists them all, so that the caller can warn of them.
func CheckPreview(limits protocol.Guards, preview Preview, current CurrentURN) (sure *Tally, mayStop []resource.URN, _ error) {
	planned := NewTally(current)
	planned.add(preview.Deleted, false)
	planned.add(preview.Replaced, true)
	isDoubtful := func(r *removal) bool { return preview.Doubtful[recorded.KeyOf(r.state)] }
	sure = planned.copyMatching(func(r *removal) bool { return !isDoubtful(r) }, current)
	if err := cmp.Or(sure.judgeProtected(preview.Protected, preview.Start), sure.judge(limits)); err != nil {
		return sure, nil, err
	}
	if planned.judge(limits) != nil || planned.judgeProtected(preview.Protected, preview.Start) != nil {
		for _, r := range planned.matching(isDoubtful) {
			mayStop = append(mayStop, r.state.URN)
		}
	}
	return sure, mayStop, nil
}

// Steps describes one batch of operations that the engine is about to begin in an update. As for a [Preview], the caller leaves
// out the states whose objects are gone and are being created again.
type Steps struct {
	// Deletes are the states whose deletes begin now. ToFollow are those that the caller expects the engine to delete after them.
	// They count already, so that an update that would delete too much is refused before its first delete. The two may overlap.
	Deletes, ToFollow []*records.State
	// Replaced are the old states of the resources whose replacements are about to be created or imported.
	Replaced []*records.State
	// IsReplacement is set if Deletes and ToFollow are the first half of a delete-before-replace.
	IsReplacement bool
	// IsDestroy is set for `destroy`, whose deletes are never taken for replacements. They can look like them, because
	// `destroy --run-program` calls the provider's Check for each resource, as `up` does.
	IsDestroy bool
	// AwaitingResult lists the resources for which the engine has called the provider's Check, and whose step has not yet
	// finished. Only --no-replace needs it.
	AwaitingResult []resource.URN
	// Unwrapped are those of Deletes whose provider was started without plunge in front of it, as under PULUMI_DEBUG_PROVIDERS,
	// so that plunge does not see the engine's calls to it. Only --no-replace needs them.
	Unwrapped []*records.State
	// Previewed is the tally that [CheckPreview] returned for this update's preview, or nil if there was none. It tells which of
	// Unwrapped are not part of a replacement.
	Previewed *Tally
	// Protected has the stack's stored rules, and Start its states from before the run.
	Protected Protected
	Start     []*records.State
}

// Admit adds to the tally all that the steps delete or replace. It returns a refusal if the limits do not allow that together with
// what the tally held before, and then none of the steps may begin. Refused steps stay in the tally.
func (t *Tally) Admit(limits protocol.Guards, steps Steps) error {
	forbidsReplacing := limits.NoReplace && !steps.IsDestroy
	t.add(slices.Concat(steps.Deletes, steps.ToFollow), steps.IsReplacement && !steps.IsDestroy)
	t.add(steps.Replaced, true)
	if forbidsReplacing {
		// The engine leaves ordinary deletes until the program's other steps have finished. So a delete that begins while a resource
		// of the same type awaits its result is taken for the first half of a delete-before-replace. Types are compared, and not
		// URNs, because an alias may be renaming the resource, and Check is told only the new URN.
		t.add(slices.DeleteFunc(slices.Clone(steps.Deletes), func(state *records.State) bool {
			return !slices.ContainsFunc(steps.AwaitingResult, func(urn resource.URN) bool { return urn.Type() == state.Type })
		}), true)
	}
	if err := cmp.Or(t.judgeProtected(steps.Protected, steps.Start), t.judge(limits)); err != nil {
		return err
	}
	if forbidsReplacing {
		if err := checkUnwrapped(steps); err != nil {
			return err
		}
	}
	for _, state := range steps.Deletes {
		if r := t.find(state); r != nil {
			r.begun = true
		}
	}
	return nil
}

// checkUnwrapped refuses those of steps.Unwrapped that may be the first half of a delete-before-replace. plunge tells that from an
// ordinary delete by the engine's calls to the provider, which it does not see for these. So the delete of an object that is in use
// is allowed only if the preview has shown it as an ordinary one.
func checkUnwrapped(steps Steps) error {
	refused := refusal.New(refusal.GuardRefused, "--no-replace is set, and a provider that was started without plunge has a delete that may begin a replacement")
	for _, state := range steps.Unwrapped {
		if recorded.IsLive(state) && !steps.Previewed.hasPlainDelete(state) {
			refused.About(string(state.URN), "id", string(state.ID), "provider", state.Provider)
		}
	}
	if len(refused.Items) == 0 {
		return nil
	}
	return refused.WithFix("None of these was deleted. Run the command again with its preview, which tells the two apart; or with: --no-replace=false")
}

// judge returns a refusal if the limits do not allow all that is in the tally. The old object of a replacement counts as deleted.
// An object with retainOnDelete does not, since it stays in the cloud, but --no-replace still forbids replacing it.
func (t *Tally) judge(limits protocol.Guards) error {
	if limits.NoReplace {
		if replaced := t.matching(func(r *removal) bool { return r.replaced }); len(replaced) > 0 {
			return refuse(replaced, "this run would replace %s, and --no-replace is set", advice.CountOfObjects(len(replaced))).
				WithFix("None of these was replaced. Change the program. To see why it would replace them, run: plunge preview --diff\n" +
					"If the replacement is meant, run the command again with: --no-replace=false")
		}
	}
	if limits.MaxDeletes == nil || len(t.all) <= *limits.MaxDeletes {
		return nil
	}
	deleted := t.matching(func(r *removal) bool { return !r.state.RetainOnDelete })
	count := countObjects(deleted)
	if count <= *limits.MaxDeletes {
		return nil
	}
	soFar := "None of these was deleted."
	if slices.ContainsFunc(deleted, func(r *removal) bool { return r.begun }) {
		soFar = "Those that are marked as begun went before the rest was known. None of the others was deleted."
	}
	return refuse(deleted, "this run would delete %s, and --max-deletes is %d", advice.CountOfObjects(count), *limits.MaxDeletes).
		WithFix("%s If that many deletes are meant, run the command again with: --max-deletes %d", soFar, count)
}

// refuse returns a refusal whose cause is the formatted text, and which lists each removal with its ID and its kind of step.
func refuse(removals []*removal, format string, args ...any) *refusal.Error {
	refused := refusal.New(refusal.GuardRefused, format, args...)
	for _, r := range removals {
		step := "delete"
		if r.replaced {
			step = "replace"
		} else if r.state.Delete {
			step = "delete what an earlier run replaced"
		}
		if r.begun {
			step += " (begun)"
		}
		refused.About(string(r.state.URN), "id", string(r.state.ID), "step", step)
	}
	return refused
}
