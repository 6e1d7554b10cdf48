// Package guards decides whether --no-replace and --max-deletes allow what an update is about to do.
//
// It works on values alone. It must not know the store, any provider or markers.
package guards

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/advice"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// Preview is what a preview would do. It has no state whose object is already gone, since nothing is lost with those.
type Preview struct {
	// Deleted has the old states of replacements too.
	Deleted, Replaced []*records.State
	// Doubtful holds the objects that are replaced only for an input which the preview cannot know.
	Doubtful map[recorded.Key]bool
}

// CheckPreview refuses a preview that the limits do not allow, and returns the removals that it is sure of. A doubtful replacement is
// left to the update, since refusing it here would have users turn the guard off. mayStop lists those that would be refused.
func CheckPreview(limits protocol.Guards, preview Preview, current Renames) (sure *Tally, mayStop []resource.URN, _ error) {
	planned := NewTally(current)
	planned.add(preview.Deleted, false)
	planned.add(preview.Replaced, true)
	isDoubtful := func(r *removal) bool { return preview.Doubtful[recorded.KeyOf(r.state)] }
	sure = planned.only(func(r *removal) bool { return !isDoubtful(r) }, current)
	if err := sure.judge(limits); err != nil {
		return sure, nil, err
	}
	if planned.judge(limits) != nil {
		for _, r := range planned.those(isDoubtful) {
			mayStop = append(mayStop, r.state.URN)
		}
	}
	return sure, mayStop, nil
}

// Steps are the operations that an update is about to begin. They too have no state whose object is already gone.
type Steps struct {
	// Deletes are beginning, and ToFollow will be deleted after them.
	Deletes, ToFollow []*records.State
	// Replaced are the states whose replacements are being created.
	Replaced []*records.State
	// IsReplacement is set if the deletes are the first half of a replacement.
	IsReplacement bool
	// IsDestroy is set for `destroy`. One that runs the program checks its resources too, but replaces none.
	IsDestroy bool
	// AwaitingResult lists the resources that the engine has checked, and that have no result yet.
	AwaitingResult []resource.URN
	// Unwrapped are those of the deletes whose provider runs without plunge.
	Unwrapped []*records.State
	// Previewed is what the update's preview was sure of, or nil.
	Previewed *Tally
}

// Admit adds what some steps lead to, and refuses them if the limits do not allow the whole.
func (t *Tally) Admit(limits protocol.Guards, steps Steps) error {
	forbidsReplacing := limits.NoReplace && !steps.IsDestroy
	t.add(slices.Concat(steps.Deletes, steps.ToFollow), steps.IsReplacement && !steps.IsDestroy)
	t.add(steps.Replaced, true)
	if forbidsReplacing {
		// The engine begins no ordinary delete until each checked resource has its result. So while one of a state's type has none,
		// that state's delete is the first half of a replacement under a new name.
		t.add(slices.DeleteFunc(slices.Clone(steps.Deletes), func(state *records.State) bool {
			return !slices.ContainsFunc(steps.AwaitingResult, func(urn resource.URN) bool { return urn.Type() == state.Type })
		}), true)
	}
	if err := t.judge(limits); err != nil {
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

// checkUnwrapped refuses the deletes that may be the first half of a replacement. Only a provider's calls tell the two apart,
// so where plunge does not see those, only a preview can.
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

// judge returns nil if the limits allow all of the removals.
func (t *Tally) judge(limits protocol.Guards) error {
	if limits.NoReplace {
		if replaced := t.those(func(r *removal) bool { return r.replaced }); len(replaced) > 0 {
			return refuse(replaced, "this run would replace %s, and --no-replace is set", advice.CountOfObjects(len(replaced))).
				WithFix("None of these was replaced. Change the program. To see why it would replace them, run: plunge preview --diff\n" +
					"If the replacement is meant, run the command again with: --no-replace=false")
		}
	}
	if limits.MaxDeletes == nil || len(t.all) <= *limits.MaxDeletes {
		return nil
	}
	deleted := t.those(func(r *removal) bool { return !r.state.RetainOnDelete })
	if len(deleted) <= *limits.MaxDeletes {
		return nil
	}
	soFar := "None of these was deleted."
	if slices.ContainsFunc(deleted, func(r *removal) bool { return r.begun }) {
		soFar = "Those that are marked as begun went before the rest was known. None of the others was deleted."
	}
	return refuse(deleted, "this run would delete %s, and --max-deletes is %d", advice.CountOfObjects(len(deleted)), *limits.MaxDeletes).
		WithFix("%s If that many deletes are meant, run the command again with: --max-deletes %d", soFar, len(deleted))
}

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
